//! Owning wrappers of the classic verbs. Each object keeps its parents alive, which orders the teardown.
#![allow(unsafe_code)]

mod device;
mod pair;
mod queues;

use std::ffi::{CStr, c_char, c_int};
use std::io;
use std::ptr::NonNull;

pub use device::{Access, Device, DeviceList, Gid, PortFacts, Region};
pub use pair::{Operation, Path, QueuePair, Work};
pub use queues::{Completion, Event, Queues};

use crate::Result;

/// A verbs object, which is destroyed when this value is dropped.
struct Owned<T> {
    raw: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: libibverbs is thread-safe, unless an object is put in a thread domain, which none here is.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Takes the result of `call`, which sets `errno` if that is null.
    ///
    /// # Safety
    /// `destroy` suits `raw`, and the objects that `raw` was made from outlive the result.
    unsafe fn new(call: &str, raw: *mut T, destroy: unsafe extern "C" fn(*mut T) -> c_int) -> Result<Self> {
        Ok(Self { raw: NonNull::new(raw).ok_or_else(|| last_error(call))?, destroy })
    }

    fn ptr(&self) -> *mut T {
        self.raw.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the promise given to `new`. It fails only on a device that has gone, with its objects.
        unsafe { (self.destroy)(self.ptr()) };
    }
}

fn last_error(call: &str) -> lpf_core::TransportError {
    format!("{call}: {}", io::Error::last_os_error()).into()
}

/// For the calls that return an error number, or -1 with `errno`.
fn check(call: &str, status: c_int) -> Result {
    match status {
        0 => Ok(()),
        ..0 => Err(last_error(call)),
        _ => Err(format!("{call}: {}", io::Error::from_raw_os_error(status)).into()),
    }
}

/// # Safety
/// It is a C string.
unsafe fn text(string: *const c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned()
}
