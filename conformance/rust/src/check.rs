//! What cases share: talking to the harness, expecting failures, and test data.

use std::cell::Cell;
use std::fmt::Display;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use lpf::{Context, Error, ErrorKind, Result};

thread_local!(static EXPECTS_PANIC: Cell<bool> = const { Cell::new(false) });
static LAST_SECTION_IS_OVER: AtomicBool = AtomicBool::new(false);

/// The rest of the argument that starts with `prefix`.
pub fn option(prefix: &str) -> Option<String> {
    std::env::args().find_map(|argument| Some(argument.strip_prefix(prefix)?.to_owned()))
}

/// Whether the job runs under valgrind.
pub fn is_light() -> bool {
    option("--light").is_some()
}

pub fn scaled(full: usize, light: usize) -> usize {
    if is_light() { light } else { full }
}

/// One write, on a line of its own even if somebody left theirs unfinished.
pub fn tell_harness(verb: &str, text: impl Display) {
    let line = format!("\n@@ {verb} {}\n", text.to_string().replace('\n', " "));
    std::io::stderr().write_all(line.as_bytes()).expect("the log takes a line");
}

/// The library catches panics, so a failed assertion could otherwise hide behind an expected error.
pub fn fail_on_unexpected_panics() {
    panic::set_hook(Box::new(|panic| {
        if !EXPECTS_PANIC.replace(false) {
            tell_harness("failed", panic);
            std::process::abort();
        }
    }));
}

/// Lets this thread's next panic through.
pub fn expect_panic() {
    EXPECTS_PANIC.set(true);
}

/// Checks that `call` panics with a message that contains `words`.
#[track_caller]
pub fn panics(words: &str, call: impl FnOnce()) {
    expect_panic();
    let caught = panic::catch_unwind(AssertUnwindSafe(call));
    EXPECTS_PANIC.set(false);
    mentions(Error::from_panic(&*caught.expect_err("the call should panic")), words);
}

/// Says that the case ends the job with this status.
pub fn expect_status(status: i32) {
    tell_harness("status", status);
}

/// Says that the case has let some OS process go, so that this one is to return from `main`.
pub fn return_from_main() {
    expect_status(0);
    LAST_SECTION_IS_OVER.store(true, Relaxed);
}

pub fn is_last_section_over() -> bool {
    LAST_SECTION_IS_OVER.load(Relaxed)
}

/// Checks that `text` contains every part of `words` between two `*`.
#[track_caller]
pub fn mentions(text: impl Display, words: &str) {
    let text = text.to_string();
    assert!(words.split('*').all(|part| text.contains(part)), "`{text}` does not mention `{words}`");
}

/// Checks that a section of `body` fails as described, alike in all OS processes, and that the next works.
#[track_caller]
pub fn fails(kind: ErrorKind, words: &str, body: impl Fn(&mut Context) -> Result + Sync) -> Error {
    let error = lpf::run(body).expect_err("the section should fail");
    assert_eq!(error.kind(), kind, "{error}");
    mentions(&error, words);
    let text = error.to_string();
    lpf::run(|cx| {
        cx.send(text.as_bytes(), next(cx))?;
        cx.sync()?;
        let inbox = cx.inbox()?;
        assert_eq!(inbox.get(0).map(|(_, theirs)| String::from_utf8_lossy(theirs)).as_deref(), Some(&*text));
        ring(cx)
    })
    .unwrap();
    error
}

/// Checks that data goes round.
pub fn ring(cx: &mut Context) -> Result {
    let left = cx.buffer(vec![usize::MAX]);
    cx.put(&[cx.pid()], next(cx), left.at(0))?;
    cx.sync()?;
    assert_eq!(left.view(cx), [previous(cx)]);
    Ok(())
}

pub fn next(cx: &Context) -> usize {
    (cx.pid() + 1) % cx.nprocs()
}

pub fn previous(cx: &Context) -> usize {
    (cx.pid() + cx.nprocs() - 1) % cx.nprocs()
}

pub fn is_last(cx: &Context) -> bool {
    cx.pid() + 1 == cx.nprocs()
}

/// For a case in `main`: the number of processes, and the highest pid in this OS process.
pub fn nprocs_and_pid() -> (usize, usize) {
    let (nprocs, pid) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let note = |cx: &mut Context| {
        nprocs.store(cx.nprocs(), Relaxed);
        pid.fetch_max(cx.pid(), Relaxed);
        Ok(())
    };
    lpf::run(note).unwrap();
    (nprocs.into_inner(), pid.into_inner())
}

/// `len` words that differ from those of any other `id`.
pub fn pattern(id: usize, len: usize) -> Vec<u64> {
    (0..len as u64).map(|at| (((id as u64 + 1) << 36) + at).wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
}
