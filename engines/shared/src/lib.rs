//! The engines of one host: `pthread` for threads and `shm` for processes. Both exchange letters through
//! the same mailboxes in memory, and wait in the same way.
//!
//! This crate is internal to `lpf`, and its interface may change in any release.
// Under loom only the mailboxes are built, on its atomics.
#![cfg_attr(loom, allow(dead_code))]

mod backoff;
mod board;
mod cache;
mod mailbox;
#[cfg(all(loom, test))]
mod model_check;
#[cfg(not(loom))]
mod shm;
mod sync;
#[cfg(not(loom))]
mod threads;
mod waiting;

pub use backoff::{Backoff, spin_for, spin_if};
#[cfg(not(loom))]
pub use shm::ShmWorld;
#[cfg(not(loom))]
pub use threads::ThreadTeam;
