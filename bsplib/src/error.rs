//! What a BSPlib call can report.

use std::collections::TryReserveError;

use lpf_core::ErrorKind;
use serde::{Deserialize, Serialize};

/// The result of a BSPlib call.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// An error of BSPlib, numbered as in `lpf/bsplib.h`. It is no fault of the context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("out of memory")]
    OutOfMemory = 1,
    #[error("the address is not registered; a registration holds from the sync after its push")]
    NotRegistered,
    #[error("the processes have pushed different numbers of registrations")]
    PushMismatch,
    #[error("the processes have popped different registrations")]
    PopMismatch,
    #[error("the processes have set different tag sizes")]
    TagSizeMismatch,
    #[error("a pointer is NULL")]
    NullPointer,
    #[error("the pid is out of range")]
    PidOutOfRange,
    #[error("the range passes the end of the area that the remote process registered")]
    AccessOutOfRange,
    #[error("the message queue is empty")]
    EmptyQueue,
    #[error("one process ended while another synchronised, or the section has failed")]
    Fatal,
}

/// For a request that the core has refused.
impl From<lpf_core::Error> for Error {
    #[cold]
    #[inline(never)]
    fn from(error: lpf_core::Error) -> Self {
        match error.kind() {
            ErrorKind::OutOfMemory => Self::OutOfMemory,
            ErrorKind::Pid => Self::PidOutOfRange,
            ErrorKind::Range => Self::AccessOutOfRange,
            _ => Self::Fatal,
        }
    }
}

impl From<TryReserveError> for Error {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}
