//! Engine choice and the start of sections, shared with the C library. It may change in any release.

pub mod costs;
mod exit;
mod facts;
mod gathering;
mod job;
mod placement;
mod processes;
pub mod profile;
mod rank;
mod spread;
mod threads;
mod watch;

pub use gathering::join_threads;
pub use job::{Job, Section};
pub use lpf_job::Share;
pub use processes::Processes;
pub use rank::claim_rank;
pub use threads::alone;
pub(crate) use threads::on_threads;
pub use watch::open_hook;
pub(crate) use watch::own_threads;

use crate::{Context, Error, ErrorKind, Result};

/// Runs one process's part of a section through the Rust API, and leaves it.
pub fn in_rust<T>(core: lpf_core::Context, body: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
    Context::section(core, body, lpf_core::Context::leave)
}

fn startup_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Startup, cause)
}
