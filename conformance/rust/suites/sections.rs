//! Starting, nesting and ending sections, and the machine that they run on.

use std::process::exit;

use lpf::{Context, Error, ErrorKind, Result};

use crate::check::{
    expect_panic, expect_status, is_last, mentions, next, nprocs_and_pid, option, previous, return_from_main,
    ring, scaled,
};

pub fn the_job_is_what_lpfrun_was_asked_for(cx: &mut Context) -> Result {
    assert_eq!(Some(cx.engine().to_owned()), option("--engine="));
    assert_eq!(Some(cx.nprocs().to_string()), option("--procs="));
    cx.send(&[cx.pid()], 0)?;
    cx.sync()?;
    assert!(cx.pid() != 0 || cx.inbox::<usize>()?.iter().map(|(_, pid)| pid[0]).eq(0..cx.nprocs()));
    Ok(())
}

pub fn hosts_are_numbered_by_their_lowest_pids(cx: &mut Context) -> Result {
    let nodes = (0..cx.nprocs()).map(|pid| cx.node_of(pid)).collect::<Result<Vec<_>>>()?;
    let mut count = 0;
    for &node in &nodes {
        assert!(node <= count, "{nodes:?}");
        count = count.max(node + 1);
    }
    assert!(count == 1 || !["pthread", "shm"].contains(&cx.engine()));
    cx.send(&nodes, next(cx))?;
    cx.sync()?;
    assert_eq!(cx.inbox()?.get(0), Some((previous(cx), &nodes[..])));
    assert_eq!(cx.nested(|inner| inner.node_of(inner.pid()))?, nodes[cx.pid()]);
    Ok(())
}

pub fn run_starts_afresh_each_time() {
    for _ in 0..scaled(200, 5) {
        lpf::run(|cx| {
            assert!(cx.superstep() == 0 && cx.inbox::<u8>()?.is_empty());
            cx.send(b"never taken", next(cx))?;
            ring(cx)?;
            assert_eq!(cx.superstep(), 1);
            cx.send(b"never delivered", next(cx))
        })
        .unwrap();
    }
}

pub fn a_nested_section_leaves_the_queue_alone(cx: &mut Context) -> Result {
    let (s, p) = (cx.pid(), cx.nprocs());
    let (mine, left) = (cx.local(vec![s; 50_000]), cx.buffer(vec![p; 50_000]));
    cx.hpput(mine.at(..), next(cx), left.at(..))?;
    let seen = cx.nested(|inner| {
        drop(mine);
        ring(inner)?;
        inner.nested(ring)?;
        Ok((inner.pid(), inner.nprocs(), inner.superstep(), inner.engine()))
    })?;
    assert_eq!((seen, cx.superstep(), left.view(cx)[0]), ((s, p, 1, cx.engine()), 0, p));
    cx.sync()?;
    assert!(left.view(cx) == vec![previous(cx); 50_000]);
    Ok(())
}

pub fn a_nested_failure_stays_inside(cx: &mut Context) -> Result {
    type Failure = fn(&Context) -> Result;
    let failures: [(ErrorKind, Failure); 3] = [
        (ErrorKind::Other, |_| Err(Error::other("no luck"))),
        (ErrorKind::Pid, |inner| inner.send(&[0u8], inner.nprocs())),
        (ErrorKind::Panic, |_| {
            expect_panic();
            panic!("no luck")
        }),
    ];
    for (kind, failure) in failures {
        let error =
            cx.nested(|inner| if is_last(inner) { failure(inner) } else { inner.sync() }).unwrap_err();
        assert_eq!((error.kind(), error.pid()), (kind, Some(cx.nprocs() - 1)));
        ring(cx)?;
    }
    Ok(())
}

pub fn run_threads_works_inside_any_section(cx: &mut Context) -> Result {
    let inner = lpf::run_threads(3, |inner| ring(inner).map(|()| (inner.pid(), inner.engine())))?;
    assert_eq!(inner, [(0, "pthread"), (1, "pthread"), (2, "pthread")]);
    for nprocs in [0, 4097, usize::MAX] {
        assert_eq!(lpf::run_threads(nprocs, |_| Ok(())).unwrap_err().kind(), ErrorKind::Startup);
    }
    ring(cx)
}

//@ on: processes
//@ procs: 2 3 7
pub fn run_inside_run_is_refused(cx: &mut Context) -> Result {
    mentions(lpf::run(|_| Ok(())).unwrap_err(), "running already");
    ring(cx)
}

/// The OS process of `leaver` ends well, while the others call `run` again.
fn run_without(leaver: usize, end: fn()) {
    let (_, s) = nprocs_and_pid();
    if s == leaver {
        return end();
    }
    for _ in 0..2 {
        let error = lpf::run(ring).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Startup, "{error}");
        mentions(error, &format!("process {leaver}*has ended"));
    }
    return_from_main();
}

//@ on: processes
//@ procs: 2 3 7
pub fn process_0_returns_from_main_first() {
    run_without(0, return_from_main);
}

//@ on: processes
//@ procs: 2 3 7
pub fn another_process_returns_from_main_first() {
    run_without(1, return_from_main);
}

//@ on: shm
//@ procs: 3
//@ lpfrun: -trace /dev/null
pub fn another_process_returns_first_from_a_traced_job() {
    run_without(1, return_from_main);
}

//@ on: processes
//@ procs: 2 3 7
pub fn a_process_exits_with_0_between_sections() {
    run_without(1, || exit(0));
}

//@ on: processes
//@ procs: 2 3 7
pub fn a_process_exits_with_3_between_sections() {
    expect_status(3);
    if nprocs_and_pid().1 == 1 {
        exit(3);
    }
    lpf::run(ring).unwrap_err();
    return_from_main();
}

pub fn a_process_exits_inside_a_section(cx: &mut Context) -> Result {
    expect_status(5);
    cx.sync()?;
    if is_last(cx) {
        exit(5);
    }
    cx.sync()
}
