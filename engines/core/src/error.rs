//! The one error type, which travels between processes.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Pid;

/// The result of anything in `lpf` that can fail.
///
/// ```
/// # use lpf_core as lpf;
/// fn half(n: u32) -> lpf::Result<u32> {
///     if n % 2 == 0 { Ok(n / 2) } else { Err(lpf::Error::other("odd")) }
/// }
/// assert_eq!(half(4), Ok(2));
/// ```
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// The class of an [`Error`].
///
/// ```
/// # use lpf_core as lpf;
/// assert_eq!(lpf::Error::other("no input").kind(), lpf::ErrorKind::Other);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Memory could not be allocated.
    OutOfMemory,
    /// A process number is not in the section.
    Pid,
    /// A buffer or slot is unknown, gone, of another context, or local where a peer must name it.
    Slot,
    /// A range passes the end of its buffer or slot.
    Range,
    /// Another argument is not valid.
    Argument,
    /// The processes differ in something that is collective.
    Disagreement,
    /// A process left the section while another synchronised.
    Left,
    /// A byte is both read and written in one superstep, and that check is on.
    Conflict,
    /// A process panicked, or threw a C++ exception.
    Panic,
    /// The processes could not be started as the settings ask.
    Startup,
    /// The program's own error.
    Other,
}

/// What went wrong, and on which process in which superstep.
///
/// It converts from I/O errors and boxed errors, so `?` works on them inside a section.
///
/// ```
/// # use lpf_core as lpf;
/// fn read() -> lpf::Result<Vec<u8>> {
///     Ok(std::fs::read("/no/such/file")?)
/// }
/// assert!(read().unwrap_err().to_string().contains("No such file"));
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    place: Option<(Pid, u64)>,
    message: String,
}

impl Error {
    /// An error of the program's own.
    ///
    /// ```
    /// # use lpf_core as lpf;
    /// assert_eq!(lpf::Error::other("the matrix is singular").to_string(), "the matrix is singular");
    /// ```
    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Other, message)
    }

    /// The class of the error.
    ///
    /// ```
    /// # use lpf_core as lpf;
    /// assert_ne!(lpf::Error::other("mine").kind(), lpf::ErrorKind::Range);
    /// ```
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The process on which it was found, once it has failed a section.
    ///
    /// ```
    /// # use lpf_core as lpf;
    /// assert_eq!(lpf::Error::other("not yet in a section").pid(), None);
    /// ```
    pub fn pid(&self) -> Option<usize> {
        self.0.place.map(|(pid, _)| pid as usize)
    }

    /// The number of syncs that the process had completed, once it has failed a section.
    ///
    /// ```
    /// # use lpf_core as lpf;
    /// assert_eq!(lpf::Error::other("not yet in a section").superstep(), None);
    /// ```
    pub fn superstep(&self) -> Option<u64> {
        self.0.place.map(|(_, superstep)| superstep)
    }

    #[doc(hidden)]
    #[cold]
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, place: None, message: message.to_string() }))
    }

    #[doc(hidden)]
    #[cold]
    pub fn out_of_memory(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::OutOfMemory, format_args!("out of memory for {what}"))
    }

    #[doc(hidden)]
    #[cold]
    pub fn malformed(from: Pid) -> Self {
        Self::other(format_args!("process {from} sent a malformed letter"))
    }

    /// The error for a caught panic.
    #[doc(hidden)]
    pub fn from_panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Self::new(
            ErrorKind::Panic,
            format_args!("panicked: {}", text.unwrap_or("with a value that is no text")),
        )
    }

    /// Puts `context` in front of the message.
    #[cold]
    pub(crate) fn within(mut self, context: impl fmt::Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Says where the error was found, unless that is known: an echo keeps the place of its cause.
    pub(crate) fn found_at(self, pid: Pid, superstep: u64, call: &str) -> Self {
        if self.0.place.is_some() {
            return self;
        }
        let mut placed = if call.is_empty() { self } else { self.within(call) };
        placed.0.place = Some((pid, superstep));
        placed
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((pid, superstep)) = self.0.place {
            write!(f, "process {pid}, superstep {superstep}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

// `main` and `unwrap` print this form, so it is the sentence too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::other(error)
    }
}

impl<E: std::error::Error + ?Sized> From<Box<E>> for Error {
    fn from(error: Box<E>) -> Self {
        Self::other(error)
    }
}
