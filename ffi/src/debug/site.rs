//! Where in the program a call stands, and the reports that name that place.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char, c_int};
use std::fmt::{self, Display};

use lpf_core::{Context, print_line};
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

use crate::sections::ABORTED;
use crate::startup::flush_output;

/// A call in the program's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site<'a> {
    file: &'a str,
    line: c_int,
    pub call: &'a str,
}

const UNKNOWN: Site = Site { file: "??", line: 0, call: "a call compiled without -llpf_debug" };

thread_local! {
    /// The call that this thread is in.
    static CURRENT: Cell<Site<'static>> = const { Cell::new(UNKNOWN) };
}

/// A lasting copy of `text`, since a site may outlive the shared library that holds its strings.
///
/// # Safety
/// `text` is `NULL` or a C string.
unsafe fn intern(text: *const c_char) -> &'static str {
    static TEXTS: RwLock<BTreeSet<&str>> = RwLock::new(BTreeSet::new());
    if text.is_null() {
        return UNKNOWN.file;
    }
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) }.to_string_lossy();
    if let Some(known) = TEXTS.read().get(&*text) {
        return known;
    }
    let mut texts = TEXTS.write();
    texts.get(&*text).copied().unwrap_or_else(|| {
        let copy = &*text.into_owned().leak();
        texts.insert(copy);
        copy
    })
}

impl Site<'static> {
    /// # Safety
    /// `file` is `NULL` or a C string.
    pub unsafe fn new(file: *const c_char, line: c_int, call: &'static str) -> Self {
        // SAFETY: the caller's promise.
        Self { file: unsafe { intern(file) }, line, call }
    }

    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Puts what the core does during `work` down to this site.
    pub fn around<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(self);
        let result = work();
        CURRENT.set(outer);
        result
    }
}

impl Site<'_> {
    /// Prints a line about this call. `who` names the process.
    pub fn say(self, who: impl Display, text: impl Display) {
        print_line(format_args!("{}:{}: {who}: {}: {text}", self.file, self.line, self.call));
    }

    /// Reports a violation, and ends the job as `lpf_abort` does.
    pub fn violation(self, cx: &Context, text: impl Display) -> ! {
        flush_output();
        self.say(format_args!("process {}, superstep {}", cx.pid(), cx.superstep()), text);
        cx.abort(ABORTED)
    }

    /// Reports a violation that has no context to abort with, and raises `SIGABRT`.
    pub fn crash(self, who: impl Display, text: impl Display) -> ! {
        flush_output();
        self.say(who, text);
        std::process::abort()
    }
}

impl Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}:{}", self.call, self.file, self.line)
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_debug_enter(file: *const c_char, line: c_int, call: *const c_char) {
    // SAFETY: the header's macros pass string literals.
    CURRENT.set(unsafe { Site::new(file, line, intern(call)) });
}

#[unsafe(no_mangle)]
pub extern "C" fn lpf_debug_leave(result: c_int) -> c_int {
    CURRENT.set(UNKNOWN);
    result
}
