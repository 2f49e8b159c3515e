//! Engine choice and the start of sections, shared with the C library. It may change in any release.

mod exit;
mod job;
mod placement;
mod processes;
mod share;
mod threads;
mod watch;

pub use job::{Job, Section};
pub use processes::Processes;
pub use share::Share;
pub(crate) use threads::on_threads;

use crate::{Error, ErrorKind};

fn startup_error(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Startup, cause)
}
