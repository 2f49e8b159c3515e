//! The memory that the queued requests of this OS process cover, for `liblpf_debug` to ask about.
//!
//! Any thread may ask, from inside an allocator too. So nothing allocates or frees while it holds the lock,
//! and the lock is the standard library's, which waits without memory or thread-local storage.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Once, PoisonError, RwLock};

use lpf_core::{Access, Pid, Span};

use super::intervals::{Intervals, Key, Node};
use super::site::Site;
use crate::sections::ABORTED;
use crate::startup::flush_output;

#[derive(Clone, Copy)]
struct Request {
    pid: Pid,
    writes: bool,
    site: Site<'static>,
}

static COVERED: RwLock<Intervals<Request>> = RwLock::new(Intervals::EMPTY);
/// Spares `free` the lock while nothing is queued.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
/// A fork's memory is its own, and the thread that held the lock is not there to release it.
static IS_FORK: AtomicBool = AtomicBool::new(false);

/// A request's local side, which must not be released until this is dropped.
pub struct Watched {
    pub access: Access<Site<'static>>,
    serial: u64,
}

impl Watched {
    pub fn new(pid: Pid, access: Access<Site<'static>>) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        static AT_FORK: Once = Once::new();
        // SAFETY: the handler only stores to atomics, and the library is never unloaded.
        AT_FORK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(stop_watching)) });

        let watched = Self { access, serial: SERIALS.fetch_add(1, Relaxed) };
        let node = Node::new(watched.key(), Request { pid, writes: access.writes, site: access.by });
        change(|covered| covered.insert(node));
        watched
    }

    fn key(&self) -> Key {
        // A length that passes the end of the address space must not wrap.
        let Span { addr, len } = self.access.span;
        Key { span: Span { addr, len: len.min(usize::MAX - addr) }, serial: self.serial }
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        drop(change(|covered| covered.remove(self.key())));
    }
}

fn change<T>(work: impl FnOnce(&mut Intervals<Request>) -> T) -> Option<T> {
    if IS_FORK.load(Relaxed) {
        return None;
    }
    let mut covered = COVERED.write().unwrap_or_else(PoisonError::into_inner);
    let result = work(&mut covered);
    IS_WATCHING.store(!covered.is_empty(), Relaxed);
    Some(result)
}

extern "C" fn stop_watching() {
    IS_FORK.store(true, Relaxed);
    IS_WATCHING.store(false, Relaxed);
}

/// Whether [`lpf_debug_check_release`] could find anything.
#[unsafe(no_mangle)]
pub extern "C" fn lpf_debug_is_watching() -> bool {
    IS_WATCHING.load(Relaxed)
}

/// Ends the job if a queued request covers any of the memory that `function` is about to release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_debug_check_release(function: *const c_char, start: *const c_void, size: usize) {
    let released = Span::new(start, size.min(usize::MAX - start.addr()));
    let covered = COVERED.read().unwrap_or_else(PoisonError::into_inner);
    let Some((span, &Request { pid, writes, site })) = covered.overlapping(released) else { return };
    drop(covered);

    // SAFETY: `liblpf_debug` passes a string literal.
    let function = unsafe { CStr::from_ptr(function) }.to_string_lossy();
    let (verb, Span { addr, len }) = (if writes { "write" } else { "read" }, span);
    flush_output();
    site.say(
        format_args!("process {pid}"),
        format_args!(
            "{function}({start:p}) releases memory before the sync that will {verb} {len} bytes at {addr:#x}"
        ),
    );
    // The context may be another thread's, so its engine cannot be asked to abort.
    lpf_core::exit_now(ABORTED)
}
