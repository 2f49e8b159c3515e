//! The engine `ibverbs`: InfiniBand and RoCE, on reliable connections.
//!
//! Letters and flags are written into the receiver's mailboxes, and loans are read out of their owner's
//! memory. MPI starts the teams and carries the addresses. The device, the mailboxes and the
//! connections belong to the process, so a team creates none that an earlier one has made.
//!
//! Without the feature `ibverbs` this crate is empty. It is internal to `lpf`, and may change in any release.
#![cfg(feature = "ibverbs")]

mod address;
mod endpoint;
mod link;
mod mailboxes;
mod port;
mod regions;
mod sys;
mod team;
mod world;

pub use world::VerbsWorld;

type Result<T = ()> = std::result::Result<T, lpf_core::TransportError>;
