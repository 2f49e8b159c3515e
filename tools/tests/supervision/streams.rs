//! A job's input and output.

use std::{fs::File, io::Write, process::Stdio};

use rustix::{
    process::{Pid, Signal, kill_process},
    pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt},
};

use crate::{
    common::{eventually, run, start, text},
    job, job_within, lpfrun, ready, sorted,
};

const TAGGED: &str = "-engine shm -n 3 -tag-output";

pub fn input_goes_to_process_0() {
    let mut job = start(job("-engine shm -n 2", &["sleep=100 read", "read"]).stdin(Stdio::piped()));
    job.child.stdin.take().unwrap().write_all(b"text\n").unwrap();
    assert_eq!(sorted(&job.finish().ok()), [r#"0 read Some("text")"#, "1 read None"]);
}

pub fn a_terminal_gives_input_and_ctrl_c() {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut keyboard = File::from(openpt(flags).unwrap());
    unlockpt(&keyboard).unwrap();
    let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
    let session = ["--default-signal", "setsid", "--ctty"];
    let job = start(job_within(&session, "-engine shm -n 2", &[], &["meet read ready hang"]).stdin(terminal));
    keyboard.write_all(b"typed\n").unwrap();
    ready(&job, 2);
    keyboard.write_all(b"\x03").unwrap();
    let outcome = job.finish();
    outcome.is(130, "");
    assert!(outcome.stdout.contains(r#"0 read Some("typed")"#), "{outcome:?}");
}

pub fn tags_go_on_whole_lines() {
    let output = run(&mut job(TAGGED, &["meet chatter=500 finish"])).ok();
    assert_eq!(output.lines().count(), 1500);
    for pid in 0..3 {
        let own = output.lines().filter(|line| line.starts_with(&format!("[{pid}] ")));
        assert!(own.eq((0..500).map(|line| format!("[{pid}] line {line} of {pid}"))));
    }

    let shell = |script| run(lpfrun(&[], "-engine shm -n 1 -tag-output sh -c").arg(script));
    let both = shell(r"printf 'a\n\nunterminated'; echo error >&2");
    both.is(0, "[0] error\n");
    assert_eq!(both.stdout, "[0] a\n[0] \n[0] unterminated\n");
    let long = shell(r"head -c 3000000 /dev/zero | tr '\0' x").ok();
    let pieces: Vec<_> = long.lines().map(|line| line.strip_prefix("[0] ").unwrap().len()).collect();
    assert_eq!((pieces.len(), pieces.iter().sum()), (3, 3_000_000));
}

pub fn output_survives_a_crash() {
    for options in ["-engine shm -n 3", TAGGED] {
        let outcome = run(&mut job(options, &["say=first meet hang", "meet chatter=5000 kill", "meet hang"]));
        assert_eq!((outcome.status, outcome.stdout.lines().count()), (137, 5001));
    }
}

pub fn a_closed_or_full_output_ends_the_job() {
    let shell =
        |script, program| run(lpfrun(&["bash", "-o", "pipefail", "-c", script, "bash"], TAGGED).arg(program));
    shell(r#""$@" | head -1"#, "yes").is(141, "");
    let full = shell(r#""$@" >/dev/full"#, "echo");
    assert!(full.status == 1 && full.stderr.contains("cannot write the job's output: No space"), "{full:?}");
}

pub fn a_stalled_reader_does_not_stall_supervision() {
    // The job's standard output is the reading end of our pipe, reopened for writing, and nobody reads it.
    let stalled = ["sh", "-c", r#"exec "$0" "$@" >/proc/self/fd/0"#];
    let flood = ["sh", "-c", r#"echo started >>"$LPF_TEST_MARK"; exec yes"#];
    for (signal, status) in [(Signal::TERM, 143), (Signal::KILL, -9)] {
        let job =
            start(job_within(&stalled, &format!("{TAGGED} -timeout 5"), &flood, &[]).stdin(Stdio::piped()));
        eventually("the job has started", || !text(job.marked_file.as_file()).is_empty());
        eventually("only lpfrun is left", || job.processes().len() == 2);
        kill_process(Pid::from_child(&job.child), signal).unwrap();
        assert_eq!(job.finish().status, status);
    }
}
