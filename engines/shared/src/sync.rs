//! Swaps atomics and the futex for loom's, so that the code that ships is the code that is model-checked.

#[cfg(not(loom))]
pub use real::*;

#[cfg(loom)]
pub use modelled::*;

#[cfg(not(loom))]
mod real {
    pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};

    use rustix::thread::futex;

    /// A word to sleep on, which works between processes too. All zeros is a valid one.
    #[derive(Default)]
    #[repr(C)]
    pub struct Futex {
        pub word: AtomicU32,
    }

    impl Futex {
        /// Sleeps unless the word differs from `expected`. It may wake for no reason.
        pub fn wait(&self, expected: u32) {
            // EAGAIN and EINTR both mean: look again.
            let _ = futex::wait(&self.word, futex::Flags::empty(), expected, None);
        }

        pub fn wake_all(&self) {
            // It fails only for a bad address.
            let _ = futex::wake(&self.word, futex::Flags::empty(), i32::MAX as u32);
        }
    }
}

#[cfg(loom)]
mod modelled {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
    use loom::sync::{Condvar, Mutex};

    #[derive(Default)]
    pub struct Futex {
        pub word: AtomicU32,
        queue: Mutex<()>,
        woken: Condvar,
    }

    impl Futex {
        pub fn wait(&self, expected: u32) {
            let queue = self.queue.lock().unwrap();
            if self.word.load(Ordering::Relaxed) == expected {
                drop(self.woken.wait(queue));
            }
        }

        pub fn wake_all(&self) {
            let _queue = self.queue.lock().unwrap();
            self.woken.notify_all();
        }
    }
}
