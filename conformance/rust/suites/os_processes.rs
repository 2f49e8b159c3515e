//! What holds for an OS process, however many of the job's processes live in it.

use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use lpf::ErrorKind;

use crate::check::{mentions, nprocs_and_pid, return_from_main, ring};

//@ on: processes mixed
//@ procs: 3 7
pub fn only_one_thread_at_a_time_gets_into_run() {
    let (p, last_own_pid) = nprocs_and_pid();
    // The last OS process then gets its second call while it still waits for the section to start.
    if last_own_pid < p - 1 {
        thread::sleep(Duration::from_millis(100));
    }
    let refusal = OnceLock::new();
    let compete = || {
        let after_the_refusal = |cx: &mut lpf::Context| {
            refusal.wait();
            ring(cx)
        };
        lpf::run(after_the_refusal).unwrap_or_else(|error| refusal.set(error).unwrap());
    };
    thread::scope(|scope| {
        scope.spawn(compete);
        compete();
    });
    mentions(refusal.wait(), "running already");
}

//@ on: mixed
//@ procs: 7
pub fn one_with_several_threads_returns_from_main_first() {
    let (p, last_own_pid) = nprocs_and_pid();
    if last_own_pid < p - 1 {
        let error = lpf::run(ring).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Startup, "{error}");
        mentions(error, "has ended");
    }
    return_from_main();
}
