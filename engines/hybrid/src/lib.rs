//! The engine `hybrid`: threads within each OS process, and one exchange between the processes for all
//! their threads, over any other transport.
//!
//! Threads of one process reach each other as on `pthread`. For anything else they bring an errand to their
//! leader, the first of them, and wait while it makes one call of the inner transport for all.
//!
//! This crate is internal to `lpf`, and its interface may change in any release.

mod bundles;
mod crew;
mod leader;
mod lending;
mod roster;
mod seat;

pub use crew::Crew;

type Result<T = ()> = std::result::Result<T, lpf_core::TransportError>;
