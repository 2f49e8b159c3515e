//! How a violation ends the job, and the functions that `liblpf_debug` calls.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;

use lpf_core::{Access, Context, Span};
use lpf_debug::Site;

use crate::sections::ABORTED;
use crate::startup::flush_output;

/// Reports a violation, and ends the job as `lpf_abort` does.
pub fn violation(cx: &Context, site: Site, text: String) -> ! {
    flush_output();
    site.say(format_args!("process {}, superstep {}", cx.pid(), cx.superstep()), text);
    cx.abort(ABORTED)
}

/// Reports a violation that has no context to abort with, and raises `SIGABRT`.
pub fn crash(site: Site, who: impl Display, text: impl Display) -> ! {
    flush_output();
    site.say(who, text);
    std::process::abort()
}

/// Whether [`lpf_debug_check_release`] could find anything.
#[unsafe(no_mangle)]
pub extern "C" fn lpf_debug_is_watching() -> bool {
    lpf_debug::is_watching()
}

/// Ends the job if a queued request covers any of the memory that `function` is about to release.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_debug_check_release(function: *const c_char, start: *const c_void, size: usize) {
    let Err((pid, Access { span, writes, by })) = lpf_debug::check_release(Span::new(start, size)) else {
        return;
    };
    // SAFETY: `liblpf_debug` passes a string literal.
    let function = unsafe { CStr::from_ptr(function) }.to_string_lossy();
    let (verb, Span { addr, len }) = (if writes { "write" } else { "read" }, span);
    flush_output();
    by.say(
        format_args!("process {pid}"),
        format_args!(
            "{function}({start:p}) releases memory before the sync that will {verb} {len} bytes at {addr:#x}"
        ),
    );
    // The context may be another thread's, so its engine cannot be asked to abort.
    lpf_core::exit_now(ABORTED)
}
