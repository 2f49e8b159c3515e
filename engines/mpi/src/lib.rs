//! The engines `mpirma` and `mpimsg`. They differ only in how loans move.
//!
//! A job or a hook owns one private communicator and at most one window. Its teams are lists of ranks and a
//! tag, so a section creates nothing in MPI. A sync makes no collective call, and never blocks inside MPI.
//!
//! Without the feature `mpi` this crate is empty. It is internal to `lpf`, and may change in any release.
#![cfg(feature = "mpi")]

mod census;
mod exchange;
mod fabric;
mod hook;
mod launcher;
mod loans;
mod peers;
mod summons;
mod sys;
mod tcp;
mod team;
mod tuning;
mod wait;
mod world;

pub use hook::hook;
pub use launcher::{launched_by_mpi, take_leave};
pub use mpi_sys::MPI_Comm;
pub use sys::{initialize, is_running};
pub use tcp::join_over_tcp;
pub use world::MpiWorld;

type Result<T = ()> = std::result::Result<T, lpf_core::TransportError>;
