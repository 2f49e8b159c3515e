//! The ways in which a job ends. Every run also checks that no process is left.

use std::{fs, process::Command, thread, time::Duration};

use rustix::process::{Pid, Signal, kill_process};

use crate::{
    LPFRUN,
    common::{Running, eventually, run, start},
    job, job_within, ready,
};

const SHM: &str = "-engine shm -n 3";
/// A shell that stays between `lpfrun` and the program.
const SHELL: &[&str] = &["sh", "-c", r#""$0" "$@"; exit $?"#];
const GDB: &[&str] = &["gdb", "-nx", "-batch", "--readnever", "-ex", "run", "--args"];
const VALGRIND: &[&str] = &["valgrind", "-q", "--tool=none"];

fn front(job: &Running) -> Pid {
    Pid::from_child(&job.child)
}

fn children(parent: Pid) -> Vec<Pid> {
    let list = fs::read_to_string(format!("/proc/{0}/task/{0}/children", parent.as_raw_pid())).unwrap();
    list.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap()).collect()
}

pub fn threads_give_the_programs_status() {
    run(&mut job("", &["meet"])).is(0, "");
    run(&mut job("", &["meet exit=7"])).is(7, "");
    run(&mut job("", &["meet abort"])).is(134, "lpfrun: the program was killed by signal 6 (SIGABRT)\n");
}

pub fn an_orderly_job_is_waited_for() {
    let late = run(&mut job(SHM, &["meet sleep=900 say=late finish exit=2", "meet finish exit=5"]));
    late.is(2, "");
    assert_eq!(late.stdout, "late\n");
    run(&mut job(SHM, &["meet finish", "meet finish exit=5", "meet finish"])).is(5, "");
}

pub fn an_unfinished_process_ends_the_job() {
    for (step, status, how) in [
        ("abort", 134, "was killed by signal 6 (SIGABRT)"),
        ("kill", 137, "was killed by signal 9 (SIGKILL)"),
        ("exit=3", 3, "exited with status 3"),
        ("exit=0", 1, "exited with status 0"),
    ] {
        run(&mut job(SHM, &["meet hang", &format!("meet {step}"), "meet hang"]))
            .is(status, &format!("lpfrun: process 1 {how} before it had finished\n"));
    }
}

pub fn a_process_that_never_joins_ends_the_job() {
    let message = "lpfrun: process 2 exited with status 0 without joining the job\n";
    run(&mut job(SHM, &["meet", "meet", "sleep=200"])).is(1, message);
    run(&mut job(SHM, &["sleep=200 meet", "sleep=200 meet", "exit=0"])).is(1, message);
    run(&mut job(SHM, &["hang", "hang", "exit=4"])).is(4, "lpfrun: process 2 exited with status 4\n");
    assert_eq!(run(&mut job(SHM, &["sleep=900 say=late", "exit=0"])).ok(), "late\n");
}

pub fn a_crash_after_finishing_ends_the_job() {
    run(&mut job(SHM, &["meet hang", "meet hang", "meet finish kill"]))
        .is(137, "lpfrun: process 2 was killed by signal 9 (SIGKILL)\n");
}

pub fn a_death_under_a_wrapper_ends_the_job() {
    let lingering: &[&str] = &["sh", "-c", r#""$0" "$@"; sleep 1000"#];
    let forgiving: &[&str] = &["sh", "-c", r#""$0" "$@"; true"#];
    // Only a recent kernel tells the status that a wrapper keeps to itself.
    for (wrapper, statuses) in
        [(SHELL, &[3][..]), (VALGRIND, &[3]), (GDB, &[3, 1]), (lingering, &[3, 1]), (forgiving, &[3, 1])]
    {
        let outcome = run(&mut job_within(&[], "-engine shm -n 2", wrapper, &["meet hang", "meet exit=3"]));
        assert!(statuses.contains(&outcome.status), "{wrapper:?}: {outcome:?}");
        assert!(outcome.stderr.contains("lpfrun: process 1 "), "{wrapper:?}: {outcome:?}");
    }
}

pub fn a_job_runs_under_wrappers() {
    for wrapper in [SHELL, GDB, VALGRIND] {
        let output = run(&mut job_within(&[], "-engine shm -n 2", wrapper, &["meet say=met finish"])).ok();
        assert_eq!(output.matches("met\n").count(), 2, "{wrapper:?}");
    }
}

pub fn a_killed_wrapper_ends_the_job() {
    let job = start(&mut job_within(&[], "-engine shm -n 2", SHELL, &["meet ready hang"]));
    ready(&job, 2);
    kill_process(children(children(front(&job))[0])[1], Signal::KILL).unwrap();
    let outcome = job.finish();
    assert_eq!(outcome.status, 137);
    assert!(outcome.stderr.contains("the wrapper of process 1 was killed by signal 9"), "{outcome:?}");
}

pub fn stragglers_do_not_outlive_the_job() {
    run(Command::new(LPFRUN).args(["sh", "-c", "(setsid sleep 1000 &); sleep 1000 &"])).is(0, "");
}

pub fn signals_end_the_job() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let job = start(&mut job_within(&["--default-signal"], SHM, &[], &["meet ready hang"]));
        ready(&job, 3);
        kill_process(front(&job), signal).unwrap();
        job.finish().is(128 + signal.as_raw(), "");
    }
}

pub fn a_job_that_ignores_signals_is_killed() {
    let script = "trap 'echo ready 1' USR1 TERM; echo ready $$; while :; do sleep 0.01; done";
    let job = start(Command::new(LPFRUN).args(["sh", "-c", script]));
    ready(&job, 1);
    kill_process(front(&job), Signal::USR1).unwrap();
    ready(&job, 2);
    kill_process(front(&job), Signal::TERM).unwrap();
    job.finish().is(143, "");
}

pub fn killing_lpfrun_leaves_nothing() {
    for wrapper in [&[], SHELL, GDB, VALGRIND] {
        let job =
            start(&mut job_within(&[], "-engine shm -n 2", wrapper, &["place ready hang", "ready hang"]));
        ready(&job, 2);
        kill_process(front(&job), Signal::KILL).unwrap();
        assert_eq!(job.finish().status, -9);
    }
}

pub fn killing_the_keeper_or_both_leaves_nothing() {
    let job = start(&mut job_within(&[], SHM, SHELL, &["ready hang"]));
    ready(&job, 3);
    kill_process(children(front(&job))[0], Signal::KILL).unwrap();
    job.finish().is(137, "lpfrun: the job's supervisor was killed by signal 9 (SIGKILL)\n");

    // Neither gets to clean up, so this rests on the members' lifelines.
    let job = start(&mut job_within(&[], SHM, SHELL, &["meet ready hang"]));
    ready(&job, 3);
    let keeper = children(front(&job))[0];
    kill_process(front(&job), Signal::STOP).unwrap();
    kill_process(keeper, Signal::KILL).unwrap();
    kill_process(front(&job), Signal::KILL).unwrap();
    assert_eq!(job.finish().status, -9);
}

pub fn a_kill_at_any_moment_of_start_up_ends_the_job() {
    for round in 0..40 {
        let job = start(&mut job("-engine shm -n 20", &["meet hang"]));
        let mut ranks = Vec::new();
        eventually("a process has started", || {
            thread::sleep(Duration::from_micros(round * 500));
            ranks = children(front(&job)).into_iter().flat_map(children).collect();
            !ranks.is_empty()
        });
        kill_process(ranks[round as usize % ranks.len()], Signal::KILL).unwrap();
        let outcome = job.finish();
        assert!(outcome.status == 137 && outcome.stderr.contains("SIGKILL"), "{outcome:?}");
    }
}

pub fn a_timeout_says_who_waited_for_whom() {
    let waits = "waiting=4 hang";
    run(&mut job(
        "-engine shm -n 6 -timeout 8",
        &[waits, waits, "computing=4 hang", waits, "waiting=3 hang", "hang"],
    ))
    .is(
        124,
        "lpfrun: the job did not end within 8 s\n\
         lpfrun: waiting in superstep 3: process 4\n\
         lpfrun: waiting in superstep 4: processes 0-1, 3\n\
         lpfrun: not arrived, still computing in superstep 4: process 2\n\
         lpfrun: not arrived in any superstep: process 5\n",
    );
}

pub fn a_timeout_covers_threads() {
    let threads = run(&mut job("-n 4096 -timeout 2", &["thread-waits=4095 hang"]));
    assert!(threads.stderr.contains("waiting in superstep 7: process 4095\n"), "{threads:?}");
    assert_eq!(run(&mut job("-timeout 1e15", &["timed"])).ok(), "true\n");
}
