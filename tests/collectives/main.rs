//! The collectives of the Rust API, on whole contexts and on groups.
//!
//! `cargo test` runs them on threads. For another engine, start this program under `lpfrun` with
//! `--test-threads=1`.

mod cases;
mod faults;
mod groups;
mod memory;
mod whole;

use lpf::{Context, ErrorKind, Result};

/// Runs `body` as a section at each process count from `least` on, and on the job's processes if there are
/// enough.
fn at_each_count(least: usize, body: impl Fn(&mut Context) -> Result + Sync) {
    lpf::run(|cx| if cx.nprocs() >= least { body(cx) } else { Ok(()) }).unwrap();
    for nprocs in [1, 2, 3, 5, 8].into_iter().filter(|&nprocs| nprocs >= least) {
        lpf::run_threads(nprocs, &body).unwrap_or_else(|error| panic!("with {nprocs} processes: {error}"));
    }
}

/// Checks that `body` fails its section for the given reason even if it ignores the error, and that no
/// process gets past one more sync.
#[track_caller]
fn refused<R>(cx: &mut Context, kind: ErrorKind, text: &str, body: impl FnOnce(&mut Context) -> R) {
    // A failed assertion inside would hide behind the section's first cause.
    let mut stopped = false;
    let outcome = cx.nested(|cx| {
        body(cx);
        stopped = cx.sync().is_err();
        Ok(())
    });
    let error = outcome.expect_err("the section must fail");
    assert!(error.kind() == kind && error.to_string().contains(text), "{:?}: {error}", error.kind());
    assert!(stopped, "a process panicked or went on after: {error}");
}
