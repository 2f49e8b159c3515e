//! The end of a program: the profile, and the leave of a Rust program whose job has several OS processes.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::Once;

use super::{Processes, profile};

/// Runs after the program's exit handlers and destructors, which may still start sections.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_THE_END: extern "C" fn() = profile::end;

unsafe extern "C" {
    /// glibc's `atexit` that passes the exit status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Has this process take leave of the others when it exits.
pub(super) fn part_at_exit(processes: &'static Processes) {
    extern "C" fn part(status: c_int, processes: *mut c_void) {
        if status != 0 {
            // The job is about to be ended.
            profile::report_now();
        }
        // SAFETY: the argument is the static reference below.
        unsafe { &*processes.cast::<Processes>() }.part(status);
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: handler and argument live as long as the process. Should memory for the entry be lacking,
    // the launcher sees an exit without leave, and reports it.
    REGISTERED.call_once(|| _ = unsafe { on_exit(part, std::ptr::from_ref(processes).cast_mut().cast()) });
}
