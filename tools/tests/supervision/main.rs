//! How `lpfrun` starts, watches and ends jobs. With `--member` this executable is the job's program.

#[path = "../common/mod.rs"]
mod common;
mod endings;
mod member;
mod on_mpi;
mod streams;

use std::{env, process::Command};

use common::{Running, eventually, run, text};
use libtest_mimic::{Arguments, Trial};
use rustix::process::Pid;

macro_rules! trials {
    ($($test:path,)*) => {
        vec![$(Trial::test(stringify!($test), || { on_mpi::STAND_IN.take(); $test(); Ok(()) })),*]
    };
}

fn main() {
    let words: Vec<_> = env::args().collect();
    if words.get(1).is_some_and(|word| word == "--member") {
        return member::main(&words[2..]);
    }
    let mut trials = trials![
        every_process_learns_its_place,
        the_memory_starts_empty_and_private,
        a_members_child_is_no_member,
        a_rank_runs_one_program_on_shm_and_many_on_threads,
        large_jobs_fit_the_usual_file_limit,
        the_job_inherits_our_limits_and_signals,
        pinning_stays_within_our_cpus,
        endings::threads_give_the_programs_status,
        endings::an_orderly_job_is_waited_for,
        endings::an_unfinished_process_ends_the_job,
        endings::a_process_that_never_joins_ends_the_job,
        endings::a_crash_after_finishing_ends_the_job,
        endings::a_death_under_a_wrapper_ends_the_job,
        endings::a_job_runs_under_wrappers,
        endings::a_killed_wrapper_ends_the_job,
        endings::stragglers_do_not_outlive_the_job,
        endings::signals_end_the_job,
        endings::a_job_that_ignores_signals_is_killed,
        endings::killing_lpfrun_leaves_nothing,
        endings::killing_the_keeper_or_both_leaves_nothing,
        endings::a_kill_at_any_moment_of_start_up_ends_the_job,
        endings::a_timeout_says_who_waited_for_whom,
        endings::a_timeout_covers_threads,
        streams::input_goes_to_process_0,
        streams::a_terminal_gives_input_and_ctrl_c,
        streams::tags_go_on_whole_lines,
        streams::output_survives_a_crash,
        streams::a_closed_or_full_output_ends_the_job,
        streams::a_stalled_reader_does_not_stall_supervision,
    ];
    trials.extend(on_mpi::trials());
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

const LPFRUN: &str = env!("CARGO_BIN_EXE_lpfrun");

/// `lpfrun`, started by the words of `outer`. In a trial of [`on_mpi`], `shm` stands for an MPI engine.
fn lpfrun(outer: &[&str], options: &str) -> Command {
    let mut command = Command::new("env");
    on_mpi::STAND_IN.with_borrow(|stand_in| match stand_in {
        Some(words) => {
            command.args(outer).args(words).args(options.replace("shm", "mpirma").split_whitespace())
        }
        None => command.args(outer).arg(LPFRUN).args(options.split_whitespace()),
    });
    command
}

/// The same, running members with these scripts under the words of `wrapper`.
fn job_within(outer: &[&str], options: &str, wrapper: &[&str], scripts: &[&str]) -> Command {
    let mut command = lpfrun(outer, options);
    command.args(wrapper);
    command.arg(env::current_exe().unwrap()).arg("--member").args(scripts);
    command
}

fn job(options: &str, scripts: &[&str]) -> Command {
    job_within(&[], options, &[], scripts)
}

/// Waits until `count` members have done the step `ready`, and gives their OS pids.
fn ready(job: &Running, count: usize) -> Vec<Pid> {
    let pids = || -> Vec<_> {
        text(&job.stdout)
            .lines()
            .filter_map(|line| Pid::from_raw(line.split_once("ready ")?.1.parse().ok()?))
            .collect()
    };
    eventually("the members are ready", || pids().len() == count);
    pids()
}

fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort();
    lines
}

fn every_process_learns_its_place() {
    let places = run(&mut job("-engine shm -n 3", &["place meet finish"])).ok();
    assert_eq!(sorted(&places), ["Some((0, 3))", "Some((1, 3))", "Some((2, 3))"]);
    assert_eq!(run(&mut job("-n 3", &["place timed"])).ok(), "Some((0, 1))\nfalse\n");
    assert!(lpf_job::link().unwrap().is_none());
}

fn the_memory_starts_empty_and_private() {
    assert_eq!(run(&mut job("-engine shm -n 1", &["memory finish"])).ok(), "0 600\n");
}

fn a_members_child_is_no_member() {
    assert_eq!(run(&mut job("-engine shm -n 2", &["meet child=place finish"])).ok(), "None\nNone\n");
}

fn a_rank_runs_one_program_on_shm_and_many_on_threads() {
    let twice = ["sh", "-c", r#""$0" --member finish; "$0" "$@""#];
    assert_eq!(run(&mut job_within(&[], "", &twice, &["place"])).ok(), "Some((0, 1))\n");
    let second = run(&mut job_within(&[], "-engine shm -n 1", &twice, &["place"])).ok();
    assert!(second.contains("process 0 has already run a program"), "{second}");
}

fn large_jobs_fit_the_usual_file_limit() {
    let within_limit =
        |options| run(&mut job_within(&["prlimit", "--nofile=1024"], options, &[], &["meet place finish"]));
    let expected: String = (0..144).map(|pid| format!("[{pid}] Some(({pid}, 144))\n")).collect();
    assert_eq!(sorted(&within_limit("-engine shm -n 144 -tag-output").ok()), sorted(&expected));
    let refusal = "lpfrun: 1024 processes need 2080 open files, and the limit (ulimit -Hn) is 1024\n";
    within_limit("-engine shm -n 1024").is(1, refusal);
}

fn the_job_inherits_our_limits_and_signals() {
    let state = |launcher: &[&str]| {
        let outer = ["--ignore-signal=HUP", "--block-signal=USR1", "prlimit", "--nofile=100:1000"];
        let grep = ["grep", "-hE", "^(SigBlk|SigIgn|Max open)", "/proc/self/status", "/proc/self/limits"];
        run(Command::new("env").args(outer).args(launcher).args(grep)).ok()
    };
    assert_eq!(state(&[LPFRUN]), state(&[]));
    run(&mut job_within(&["--ignore-signal=CHLD"], "", &[], &["exit=3"])).is(3, "");
}

fn pinning_stays_within_our_cpus() {
    let (cpus, cores) = (member::cpus(), lpf_job::usable_cores());
    assert_eq!(run(&mut job("-pinning none", &["pin"])).ok(), format!("{cpus:?} of {cores}\n"));
    let last = cpus.last().unwrap().to_string();
    for policy in ["compact", "scatter"] {
        let options = |count: usize| format!("-engine shm -n {count} -pinning {policy}");
        let one_each: String = cpus.iter().map(|cpu| format!("[{cpu}] of {cores}\n")).collect();
        assert_eq!(sorted(&run(&mut job(&options(cpus.len()), &["pin"])).ok()), sorted(&one_each));
        let confined = run(&mut job_within(&["taskset", "-c", &last], &options(3), &[], &["pin"])).ok();
        assert_eq!(confined, format!("[{last}] of 1\n").repeat(3));
    }
}
