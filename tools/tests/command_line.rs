//! What `lpfrun` makes of its command line.

mod common;

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, process::Command};

use common::run;

fn lpfrun(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lpfrun"));
    command.args(words.split_whitespace());
    command
}

#[test]
fn bad_input_gets_one_line_and_starts_nothing() {
    for (words, status, complaint) in [
        ("", 1, "no program given"),
        ("-n 2", 1, "no program given"),
        ("no-such-program", 127, r#"cannot run "no-such-program": No such file"#),
        ("-engine shm -n 40 -tag-output ./no-such-program", 127, "No such file"),
        ("/dev/null", 126, "Permission denied"),
        ("-n", 1, "-n needs a value"),
        ("-n 0 echo", 1, r#"-n takes a number of processes, at least 1, not "0""#),
        ("-np abc echo", 1, r#"-np takes a number of processes, at least 1, not "abc""#),
        ("-n -1 echo", 1, r#"not "-1""#),
        ("-n 4097 echo", 1, "from 1 to 4096 on pthread"),
        ("-n 1025 -engine shm echo", 1, "from 1 to 1024 on shm"),
        ("-n 99999999999999999999 -engine shm echo", 1, "from 1 to 1024 on shm"),
        ("-engine", 1, "-engine needs a value"),
        (
            "-engine tcp echo",
            1,
            r#"-engine takes one of pthread, shm, mpirma, mpimsg, ibverbs, hybrid, not "tcp""#,
        ),
        ("-engine ibverbs echo", 1, "the engine ibverbs is not built; this build has pthread, shm"),
        ("-frobnicate echo", 1, r#"unknown option "-frobnicate""#),
        ("-timeout 0 echo", 1, "-timeout takes"),
        ("-timeout nan echo", 1, "-timeout takes"),
        ("-probe -1 echo", 1, "-probe takes"),
        ("-bsplib quick echo", 1, "-bsplib takes"),
        ("-bsplib safe:some echo", 1, "-bsplib takes"),
        ("-bsplib safe: echo", 1, "-bsplib takes"),
        ("-pinning tight echo", 1, "-pinning takes"),
        ("-spinlock busy echo", 1, "-spinlock takes"),
        ("-log loud echo", 1, "-log takes"),
        ("-N 0 echo", 1, "-N takes"),
        ("-process-per rack echo", 1, "-process-per takes"),
        ("-a2amode best echo", 1, "-a2amode takes"),
        ("-tiny-msg-size 1:x echo", 1, "-tiny-msg-size takes"),
        ("-write-conflict-block-size 1000 echo", 1, "-write-conflict-block-size takes"),
        ("-max-mpi-msg-size 0 echo", 1, "-max-mpi-msg-size takes"),
        ("-ibverbs-mtu 1500 echo", 1, "-ibverbs-mtu takes"),
    ] {
        let outcome = run(&mut lpfrun(words));
        assert_eq!(
            (outcome.status, &*outcome.stdout, outcome.stderr.lines().count()),
            (status, "", 1),
            "{words}"
        );
        assert!(outcome.stderr.starts_with("lpfrun: ") && outcome.stderr.contains(complaint), "{outcome:?}");
    }
}

#[test]
fn options_are_exported() {
    let options = "-npes 3 -probe 0.5 -bsplib fast:9 -no-auto-init -log 2 -spinlock cond -a2amode dense \
        -tiny-msg-size 8:64 -write-conflict-block-size 512 -max-mpi-msg-size 100 -ibverbs-mtu 1024 env";
    let environment = run(&mut lpfrun(options)).ok();
    for entry in [
        "LPF_ENGINE=pthread",
        "LPF_MAX_PROCS=3",
        "LPF_MAX_SECONDS_FOR_PROBE=0.5",
        "LPF_BSPLIB_SAFETY_MODE=0",
        "LPF_BSPLIB_MAX_HP_REGS=9",
        "LPF_LOG_LEVEL=2",
        "LPF_SPIN_MODE=COND",
        "LPF_A2A_MODE=DENSE",
        "LPF_TINY_MSG_SIZE=8 64",
        "LPF_WRITE_CONFLICT_BLOCK_SIZE=512",
        "LPF_MPI_MAX_MSG_SIZE=100",
        "LPF_INFINIBAND_MTU_SIZE=1024",
    ] {
        assert_eq!(environment.lines().filter(|line| *line == entry).count(), 1, "{entry}");
    }
}

#[test]
fn the_environment_gives_defaults_that_options_override() {
    let with_defaults = |words| run(lpfrun(words).env("LPF_ENGINE", "shm").env("LPF_MAX_PROCS", "3")).ok();
    assert_eq!(with_defaults("printenv LPF_ENGINE"), "shm\nshm\nshm\n");
    assert_eq!(with_defaults("-engine pthread -n 4096 printenv LPF_MAX_PROCS"), "4096\n");
    run(lpfrun("echo").env("LPF_LOG_LEVEL", "x"))
        .is(1, "lpfrun: LPF_LOG_LEVEL must be a level from 0, not \"x\"\n");
}

#[test]
fn shm_starts_a_process_per_usable_core() {
    assert_eq!(run(&mut lpfrun("-engine shm echo")).ok().len(), lpf_job::usable_cores() as usize);
}

#[test]
fn the_library_path_gains_no_empty_entry() {
    let path_after = |before| run(lpfrun("printenv LD_LIBRARY_PATH").env("LD_LIBRARY_PATH", before)).ok();
    assert!(path_after("").ends_with("/lib\n"));
    assert!(path_after("/other").ends_with("/lib:/other\n"));
}

#[test]
fn arguments_reach_the_program_unchanged_also_through_show() {
    let words = ["two words", "", "it's \"quoted\"", "-n", "$HOME *", "new\nline"];
    let expected = words.map(|word| format!("<{word}>")).concat();
    assert_eq!(run(lpfrun("-engine shm -n 1 -- printf <%s>").args(words)).ok(), expected);
    let shown = run(lpfrun("-show printf <%s>").args(words)).ok();
    assert_eq!(run(Command::new("sh").args(["-c", &shown])).ok(), expected);
    let dump = ["printf %s \"$0\" | od -An -tx1".as_ref(), OsStr::from_bytes(b"\xff\xfe")];
    assert_eq!(run(lpfrun("sh -c").args(dump)).ok(), " ff fe\n");
}

#[test]
fn options_for_other_engines_get_a_notice() {
    let notice = "lpfrun: the pthread engine ignores -mpirun,-bind-to -mpirun,core -N\n";
    run(&mut lpfrun("-mpirun,-bind-to -mpirun,core -N 2 true")).is(0, notice);
    let outcome = run(&mut lpfrun("-tag-output echo plain"));
    assert!(outcome.stdout == "plain\n" && outcome.stderr.contains("ignores -tag-output"), "{outcome:?}");
}

#[test]
fn help_and_verbose_describe_the_job() {
    for flag in ["-h", "-help", "--help"] {
        let help = run(Command::new(env!("CARGO_BIN_EXE_bsprun")).arg(flag)).ok();
        assert!(help.starts_with("Usage: bsprun") && help.contains("has no effect"), "{help}");
    }
    let outcome = run(&mut lpfrun("-verbose -n 5 echo ran"));
    assert!(outcome.stdout == "ran\n" && outcome.stderr.contains("on pthread with p = 5"), "{outcome:?}");
}
