//! Telling an OS process from its forks, without a system call.
#![allow(unsafe_code)]

use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The forks that lie between this OS process and the first that took an [`Owner`].
static FORKS: AtomicU32 = AtomicU32::new(0);

/// The OS process that made something. A fork inherits the thing, but must leave it alone.
#[derive(Clone, Copy, Debug)]
pub struct Owner(u32);

impl Owner {
    /// The calling OS process.
    pub fn caller() -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        static COUNTING: Once = Once::new();
        COUNTING.call_once(|| {
            // SAFETY: the handler only changes an atomic, and the C library forgets it if its object is unloaded.
            let code = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
            assert_eq!(code, 0, "no memory for a fork handler");
        });
        Self(FORKS.load(Relaxed))
    }

    /// Whether the caller is that OS process, and no fork of it.
    #[inline]
    pub fn is_caller(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}
