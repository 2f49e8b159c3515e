//! The same promises under MPI's launchers, on one host and on two.

use std::{
    cell::RefCell,
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use libtest_mimic::Trial;
use rustix::process::{Pid, Signal, kill_process};

use crate::{
    LPFRUN,
    common::{run, start},
    endings, job, job_within, ready, sorted, streams,
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

thread_local! {
    /// The words that start `lpfrun` in this trial, if its `shm` stands for an MPI engine.
    pub static STAND_IN: RefCell<Option<Vec<PathBuf>>> = const { RefCell::new(None) };
}

macro_rules! named {
    ($($test:path,)*) => { [$((stringify!($test), $test as fn())),*] };
}

pub fn trials() -> Vec<Trial> {
    let anywhere = named![
        crate::every_process_learns_its_place,
        endings::an_orderly_job_is_waited_for,
        endings::an_unfinished_process_ends_the_job,
        endings::a_process_that_never_joins_ends_the_job,
        endings::a_crash_after_finishing_ends_the_job,
        endings::signals_end_the_job,
        endings::killing_the_keeper_or_both_leaves_nothing,
        endings::a_timeout_says_who_waited_for_whom,
        streams::input_goes_to_process_0,
        streams::output_survives_a_crash,
        arguments_and_variables_reach_every_rank,
        a_missing_program_gets_one_line,
        hybrid_splits_its_processes_over_ranks,
    ];
    let on_one_host = named![
        crate::a_members_child_is_no_member,
        crate::pinning_stays_within_our_cpus,
        endings::a_death_under_a_wrapper_ends_the_job,
        endings::a_job_runs_under_wrappers,
        endings::killing_lpfrun_leaves_nothing,
        streams::a_terminal_gives_input_and_ctrl_c,
        streams::tags_go_on_whole_lines,
        streams::a_closed_or_full_output_ends_the_job,
        streams::a_stalled_reader_does_not_stall_supervision,
        the_program_is_found_on_our_own_path,
        ranks_are_bound_only_on_request,
        the_launcher_may_complain,
        a_signal_to_an_agent_ends_the_job,
    ];
    let on_two_hosts = named![rank_0_may_be_on_another_host,];

    let mut trials = Vec::new();
    for mpi in env::var("LPF_TEST_MPIS").unwrap_or("openmpi mpich".into()).split(' ') {
        let name = mpi.to_owned();
        let lpfrun: &_ = Box::leak(Box::new(LazyLock::new(move || install(&name))));
        for (hosts, own) in [("one-host", &on_one_host[..]), ("two-hosts", &on_two_hosts)] {
            trials.extend(anywhere.iter().chain(own).map(|&(name, test)| {
                Trial::test(format!("{mpi}/{hosts}/{name}"), move || {
                    let before =
                        (hosts == "two-hosts").then(|| Path::new(ROOT).join("conformance/support/two-hosts"));
                    STAND_IN.set(Some(before.into_iter().chain([PathBuf::clone(lpfrun)]).collect()));
                    test();
                    Ok(())
                })
            }));
        }
    }
    trials
}

/// As much of an installation as `lpfrun` needs. The members call no MPI.
fn install(mpi: &str) -> PathBuf {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("lpfrun-{mpi}"));
    let script = r#"mkdir -p "$1"/{bin,lib/lpf}; ln -f "$0" "$1/bin"
        { "$2/scripts/describe-mpi" && printf 'engine %s\n' mpirma hybrid; } >"$1/lib/lpf/mpi""#;
    run(Command::new("bash")
        .args(["-ec", script, LPFRUN])
        .arg(&prefix)
        .arg(ROOT)
        .env("MPICC", format!("mpicc.{mpi}")))
    .ok();
    prefix.join("bin/lpfrun")
}

fn is_open_mpi() -> bool {
    run(&mut crate::lpfrun(&[], "-help")).ok().contains("Open MPI")
}

fn arguments_and_variables_reach_every_rank() {
    let long = "x ".repeat(30_000);
    let words = [":", "", "two words", "it's \"quoted\"", "--mca", "-n", "$HOME *", "new\nline", &long];
    let sum = r#"printf '<%s>' "$@" "$A" "$B" "$LPF_OWN" "$LPF_PROFILE" "$LPF_TRACE" | cksum"#;
    let variables =
        [("A", "1=2"), ("B", "3"), ("LPF_OWN", "a b"), ("LPF_PROFILE", "1"), ("LPF_TRACE", "/trace")];
    let expected = run(Command::new("sh").args(["-c", sum, "sh"]).args(words).envs(variables)).ok();
    let options = "-engine shm -n 3 -mpirun,-genv -mpirun,A=1=2 -mpirun,-genv -mpirun,B -mpirun,3 -profile -trace trace";
    let mut command = crate::lpfrun(&[], options);
    command.args(["sh", "-c", sum, "sh"]).args(words).env("LPF_OWN", "a b").current_dir("/");
    let outcome = run(&mut command);
    outcome.is(0, "");
    assert_eq!(outcome.stdout, expected.repeat(3));
}

fn a_missing_program_gets_one_line() {
    run(&mut crate::lpfrun(&[], "-engine shm -n 3 no-such-program"))
        .is(127, "lpfrun: cannot run \"no-such-program\": No such file or directory (os error 2)\n");
}

fn the_program_is_found_on_our_own_path() {
    let directory = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", directory.path().join("false")).unwrap();
    let path = format!("PATH={}:{}", directory.path().display(), env::var("PATH").unwrap());
    run(&mut crate::lpfrun(&[&path], "-engine shm -n 2 false -c true")).is(0, "");
}

fn hybrid_splits_its_processes_over_ranks() {
    for (options, ranks) in [("-n 5", 1), ("-n 5 -N 2", 2), ("-n 3 -process-per 8", 3)] {
        let output =
            run(&mut crate::lpfrun(&[], &format!("-engine hybrid {options} printenv LPF_MAX_PROCS"))).ok();
        assert_eq!(output, format!("{}\n", &options[3..4]).repeat(ranks), "{options}");
    }
    run(&mut job("-engine hybrid -n 5 -N 2", &["meet hang", "meet exit=3"]))
        .is(3, "lpfrun: rank 1 (processes 3-4) exited with status 3 before it had finished\n");
}

fn ranks_are_bound_only_on_request() {
    let (cpus, cores) = (crate::member::cpus(), lpf_job::usable_cores());
    for options in ["-engine shm -n 1", "-engine hybrid -n 4"] {
        assert_eq!(run(&mut job(options, &["pin"])).ok(), format!("{cpus:?} of {cores}\n"));
    }
    let bound = |count: usize, to| {
        run(&mut job(&format!("-engine shm -n {count} -mpirun,-bind-to -mpirun,{to}"), &["pin"])).ok()
    };
    assert_eq!(bound(1, "hwthread"), format!("[{}] of 1\n", cpus[0]));
    for to in ["hwthread:2", "socket"] {
        assert_eq!(bound(cpus.len() + 1, to).lines().count(), cpus.len() + 1);
    }
}

fn the_launcher_may_complain() {
    let outcome = run(&mut crate::lpfrun(&[], "-engine shm -n 1 -mpirun,--frobnicate true"));
    assert!(outcome.status != 0 && outcome.stderr.contains("frobnicate"), "{outcome:?}");
    let shown = run(&mut crate::lpfrun(&[], "-engine shm -n 3 -show printenv LPF_ENGINE")).ok();
    assert_eq!(run(Command::new("sh").args(["-c", &shown])).ok(), "mpirma\n".repeat(3));
}

fn a_signal_to_an_agent_ends_the_job() {
    for signal in [Signal::TERM, Signal::KILL] {
        let job = start(&mut job_within(&[], "-engine shm -n 2", &[], &["meet ready hang"]));
        let status = fs::read_to_string(format!("/proc/{}/status", ready(&job, 2)[0].as_raw_pid())).unwrap();
        let agent = status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok());
        kill_process(agent.and_then(Pid::from_raw).unwrap(), signal).unwrap();
        assert_ne!(job.finish().status, 0);
    }
}

fn rank_0_may_be_on_another_host() {
    let hosts = if is_open_mpi() { "-host" } else { "-hosts" };
    let options = format!("-engine shm -n 2 -tag-output -mpirun,{hosts} -mpirun,second");
    let mut command = crate::lpfrun(&["sh", "-c", r#"echo text | "$@""#, "sh"], &options);
    let outcome = run(command.args(["sh", "-c", "echo $(hostname) $(cat)"]));
    outcome.is(0, "");
    assert_eq!(sorted(&outcome.stdout), ["[0] second text", "[1] second"]);
}
