//! Mistakes in a collective of the whole context: each fails the section with its cause, and none hangs.

use lpf::ErrorKind::{Argument, Disagreement, Left, Panic, Pid, Range, Slot};
use lpf::{Context, Result};

use crate::check::panics;
use crate::trials::{self, Trial, refused};

//@ procs: 2 3 5 8
pub fn processes_must_agree(cx: &mut Context) -> Result {
    let odd = cx.pid() == cx.nprocs() - 1;
    refused(cx, Disagreement, "called scan", |cx| {
        if odd { cx.scan(1, i32::max) } else { cx.allreduce(1, i32::max) }
    });
    refused(cx, Disagreement, "called none", |cx| if odd { cx.sync() } else { cx.broadcast(0, 1).map(drop) });
    refused(cx, Disagreement, "root 1", |cx| cx.broadcast(odd.into(), 1));
    refused(cx, Disagreement, "root 1", |cx| cx.gather_var(odd.into(), b"text"));
    // The two lengths take different numbers of supersteps.
    let mut data = vec![0u8; if odd { 3 << 20 } else { 1 }];
    refused(cx, Disagreement, "3145728 bytes", |cx| cx.allreduce_slice(&mut data, u8::max));
    refused(cx, Disagreement, "element sizes", |cx| match odd {
        true => cx.allgather_var(&[0u8; 3]).map(drop),
        false => cx.allgather_var(&[0u16]).map(drop),
    });
    Ok(())
}

//@ procs: 2 3 5 8
pub fn a_process_that_leaves_fails_the_others(cx: &mut Context) -> Result {
    let outcome = cx.nested(|cx| if cx.pid() == 1 { Ok(0) } else { cx.allreduce(1, i32::max) });
    assert_eq!(outcome.unwrap_err().kind(), Left);
    Ok(())
}

//@ procs: 1 2 3 5 8
pub fn a_root_must_be_a_process(cx: &mut Context) -> Result {
    let (rank, pids) = (cx.pid(), &(0..cx.nprocs()).collect::<Vec<_>>());
    for case in trials::ALL.iter().filter(|case| case.has_root) {
        for root in [pids.len(), 1 << 32] {
            refused(cx, Pid, "out of range", |cx| (case.check)(cx, &Trial { pids, rank, root, len: 2 }));
        }
    }
    Ok(())
}

//@ procs: 2 3 5 8
pub fn lengths_must_fit(cx: &mut Context) -> Result {
    let p = cx.nprocs();
    let (one, mut short, mut long) = ([0u8], vec![0u8; p - 1], vec![0u8; p + 1]);
    let source = format!("the source has {} elements, not 1 for each of {p} processes", p + 1);
    refused(cx, Argument, &source, |cx| cx.scatter(0, &long));
    refused(cx, Argument, &source, |cx| cx.alltoall(&long));
    refused(cx, Argument, &source, |cx| cx.scatter_slice(1, &long, &mut [0]));
    refused(cx, Argument, &source, |cx| cx.alltoall_slice(&long, &mut long.clone()));
    refused(cx, Argument, "destination", |cx| cx.alltoall_slice(&long[..p], &mut short));
    refused(cx, Argument, "destination", |cx| cx.gather_slice(1, &one, &mut short));
    refused(cx, Argument, "destination", |cx| cx.allgather_slice(&one, &mut long));
    refused(cx, Argument, "too few parts", |cx| cx.scatter_var(0, [&one]));
    refused(cx, Argument, "too many parts", |cx| cx.alltoall_var(std::iter::repeat(&one)));
    Ok(())
}

//@ procs: 1 2 3 5 8
pub fn regions_must_exist(cx: &mut Context) -> Result {
    let foreign = cx.local(vec![0u32; 4]);
    refused(cx, Slot, "another context", |cx| cx.broadcast_slice(0, foreign.at(..)));
    for (end, step) in [(5, 1), (5, 2), (usize::MAX / 8, 2), (usize::MAX, 1)] {
        refused(cx, Range, "out of range", |cx| {
            let row = cx.local(vec![0u32; 4]);
            cx.allreduce_slice(row.at(..end).step_by(step), u32::max)
        });
    }
    Ok(())
}

/// A dropped global buffer goes in the collective's first sync, before the result is written.
//@ procs: 1 2 3 5 8
pub fn a_buffer_that_goes_halfway_is_not_touched(cx: &mut Context) -> Result {
    for (len, step) in [(2, 1), (4, 2), (1 << 19, 1)] {
        refused(cx, Slot, "dropped", |cx| {
            let region = cx.zeroed::<u64>(1 << 19)?.at(..len).step_by(step);
            cx.allreduce_slice(region, u64::max)
        });
    }
    Ok(())
}

/// On a group, requests that name the call's own stack are queued before the lengths are checked.
//@ procs: 2 3 5 8
pub fn a_call_that_stops_halfway_leaves_nothing_to_carry_out(cx: &mut Context) -> Result {
    let all = lpf::Group::new(0..cx.nprocs())?;
    refused(cx, Argument, "destination", |cx| cx.on(&all).allgather_slice(&[1u8], &mut []));
    Ok(())
}

//@ procs: 2 3 5 8
pub fn a_panicking_reducer_fails_the_section_even_if_it_is_caught(cx: &mut Context) -> Result {
    for len in [1, 5000, 300_000] {
        let culprit = cx.pid() == 1;
        refused(cx, Panic, "allreduce_slice: panicked: no sum", |cx| {
            let op = |a: u64, b| if culprit { panic!("no sum") } else { a + b };
            let mut call = || drop(cx.allreduce_slice(&mut vec![1; len], op));
            if culprit { panics("no sum", call) } else { call() }
        });
    }
    Ok(())
}
