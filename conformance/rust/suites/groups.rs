//! Collectives on groups, and between two.

use lpf::ErrorKind::{Argument, Disagreement, Pid};
use lpf::{Context, Group, Result};

use crate::trials::{self, LARGE, Trial, UNTOUCHED, compose, folded, lengths, map, maps, refused};

fn group(pids: &[usize]) -> Group {
    Group::new(pids.iter().copied()).unwrap()
}

/// Disjoint groups run every collective in the same supersteps, each with another root and length.
fn check_together(cx: &mut Context, groups: &[Vec<usize>]) -> Result {
    cx.check_conflicts(true);
    let me = cx.pid();
    let seat = (groups.iter().enumerate())
        .find_map(|(index, pids)| Some((index, pids, pids.iter().position(|&pid| pid == me)?)));
    // An outsider names no group, or one that it is not in.
    let own =
        seat.map(|(_, pids, _)| group(pids)).or_else(|| (me.is_multiple_of(2)).then(|| group(&groups[0])));
    let largest = groups.iter().map(Vec::len).max().unwrap();
    for case in trials::ALL {
        for root in 0..if case.has_root { largest } else { 1 } {
            for turn in 0..if case.has_len { 5 } else { 1 } {
                let (start, cx) = (cx.superstep(), &mut cx.on(own.as_ref()));
                if let Some((index, pids, rank)) = seat {
                    let (root, len) =
                        (pids[(root + index) % pids.len()], lengths(pids.len())[(turn + index) % 5]);
                    (case.check)(cx, &Trial { pids, rank, root, len })?;
                } else {
                    assert!((case.outsider)(cx)?);
                }
                assert_eq!(cx.superstep() - start, case.supersteps);
            }
        }
    }
    Ok(())
}

//@ procs: 1 2 3 5 8
pub fn all_processes_in_reverse(cx: &mut Context) -> Result {
    check_together(cx, &[(0..cx.nprocs()).rev().collect()])
}

//@ procs: 2 3 5 8
pub fn columns_of_a_grid(cx: &mut Context) -> Result {
    check_together(cx, &[0, 1].map(|first| (first..cx.nprocs()).step_by(2).collect()))
}

//@ procs: 8
pub fn unequal_unordered_groups_and_outsiders(cx: &mut Context) -> Result {
    check_together(cx, &[vec![5, 0, 7], vec![3], vec![6, 1]])
}

//@ procs: 2 3 5 8
pub fn a_group_ends_with_its_guard(cx: &mut Context) -> Result {
    let (p, alone, front) = (cx.nprocs(), group(&[cx.pid()]), group(&[0, 1]));
    let count = |cx: &mut Context| cx.allreduce(1, |a, b| a + b);
    let mut outer = cx.on(&alone);
    assert_eq!(if outer.pid() < 2 { 2 } else { 1 }, count(&mut outer.on(&front))?);
    assert_eq!(outer.nested(count)?, p);
    assert_eq!(count(&mut outer)?, 1);
    drop(outer);
    assert_eq!(count(cx)?, p);
    Ok(())
}

fn check_between(cx: &mut Context, a: &[usize], b: &[usize]) -> Result {
    cx.check_conflicts(true);
    let me = cx.pid();
    let others = if a.contains(&me) {
        b
    } else if b.contains(&me) {
        a
    } else {
        &[]
    };
    let cx = &mut if me.is_multiple_of(2) {
        cx.between(&group(a), &group(b))
    } else {
        cx.between(&group(b), &group(a))
    };
    let each = |len: &dyn Fn(usize) -> usize| {
        others.iter().flat_map(|&pid| maps(pid, 0..len(pid))).collect::<Vec<_>>()
    };
    let total = |len| if others.is_empty() { maps(me, 0..len) } else { folded(others, len) };

    assert_eq!(cx.allgather(map(me, 0))?, each(&|_| 1));
    assert_eq!(cx.allreduce(map(me, 0), compose)?, total(1)[0]);
    for len in [0, 1, a.len() - 1, b.len() + 1, LARGE] {
        for &root in a.iter().chain(b) {
            let hears = others.contains(&root);
            let mut data = maps(me, 0..len);
            assert!(cx.broadcast_var(root, &data)? == maps(root, 0..if hears { len } else { 0 }));
            cx.broadcast_slice(root, &mut data)?;
            assert!(data == maps(if hears { root } else { me }, 0..len));
            assert_eq!(cx.broadcast(root, me)?, if hears { root } else { me });
        }
        let block = |pid| if a.contains(&pid) { len } else { 2 * len + 1 };
        let mut all = vec![UNTOUCHED; each(&block).len()];
        cx.allgather_slice(&maps(me, 0..block(me)), &mut all)?;
        assert!(all == each(&block));
        assert!(cx.allgather_var(&maps(me, 0..me * len))?.concat() == each(&|pid| pid * len));

        let mut data = maps(me, 0..len);
        cx.allreduce_slice(&mut data, compose)?;
        assert!(data == total(len));
    }
    Ok(())
}

//@ procs: 2 3 5 8
pub fn between_one_process_and_the_rest(cx: &mut Context) -> Result {
    check_between(cx, &[0], &(1..cx.nprocs()).collect::<Vec<_>>())
}

//@ procs: 8
pub fn between_unequal_groups_with_outsiders(cx: &mut Context) -> Result {
    check_between(cx, &[6, 1], &[2, 7, 0, 4])
}

/// At this length the smaller group alone would choose one phase, and the larger one two.
//@ procs: 8
pub fn two_groups_choose_the_same_algorithm(cx: &mut Context) -> Result {
    let (a, b): (&[_], &[_]) = (&[0], &[1, 2, 3, 4, 5, 6, 7]);
    let mut data = maps(cx.pid(), 0..500);
    cx.between(&group(a), &group(b)).allreduce_slice(&mut data, compose)?;
    assert!(data == folded(if cx.pid() == 0 { b } else { a }, 500));
    Ok(())
}

//@ procs: 3
pub fn inconsistent_groups_fail_every_collective(cx: &mut Context) -> Result {
    let views: [[&[usize]; 3]; 4] = [
        [&[0, 1, 2], &[0, 1, 2], &[0, 2, 1]],
        [&[0, 1, 2], &[0, 1, 2], &[]],
        [&[0, 1], &[1, 2], &[2, 0]],
        [&[0, 1], &[1, 0], &[2]],
    ];
    for pids in views.map(|views| views[cx.pid()]) {
        let (own, mut data, len) = (group(pids), vec![1u8; 20_000], pids.len());
        let root = pids.first().copied().unwrap_or(0);
        refused(cx, Disagreement, "", |cx| cx.on(&own).broadcast(root, 1));
        refused(cx, Disagreement, "", |cx| cx.on(&own).allgather(1));
        refused(cx, Disagreement, "", |cx| cx.on(&own).allreduce_slice(&mut data, u8::max));
        refused(cx, Disagreement, "", |cx| cx.on(&own).scan_slice(&mut [0u8; 0], u8::max));
        refused(cx, Disagreement, "", |cx| cx.on(&own).alltoall_var(vec![&data; len]));
    }
    Ok(())
}

//@ procs: 2 3 5 8
pub fn members_must_agree(cx: &mut Context) -> Result {
    let (s, all) = (cx.pid(), Group::new(0..cx.nprocs())?);
    let (front, swapped) = (group(&[0, 1]), group(&[s.min(1), 1 - s.min(1)]));
    refused(cx, Disagreement, "disagree on the group", |cx| cx.on(&swapped).allreduce(1, i32::max));
    refused(cx, Disagreement, "disagree on the root", |cx| cx.on(&front).broadcast_slice(s, &mut [0u8; 0]));
    refused(cx, Disagreement, "bytes where", |cx| cx.on(&all).broadcast_slice(0, &mut vec![0u8; s + 1]));
    refused(cx, Disagreement, "size of an element", |cx| match s {
        0 => cx.on(&all).allgather_var(&[0u8; 3]).map(drop),
        _ => cx.on(&all).allgather_var(&[0u16]).map(drop),
    });
    refused(cx, Disagreement, "allgather on a group", |cx| match s {
        0 => cx.on(&all).allgather(1),
        _ => cx.allgather(1),
    });
    refused(cx, Disagreement, "called none", |cx| {
        if s == 0 { cx.sync() } else { cx.on(None).broadcast(0, 1).map(drop) }
    });
    Ok(())
}

//@ procs: 3 5 8
pub fn bad_groups_are_named(cx: &mut Context) -> Result {
    assert_eq!(Group::new([0, 1 << 40]).unwrap_err().kind(), Pid);
    assert_eq!(Group::new(std::iter::repeat(3)).unwrap_err().to_string(), "pid 3 is twice in a group");
    let (p, front, third) = (cx.nprocs(), group(&[0, 1]), group(&[2]));
    refused(cx, Pid, "out of range", |cx| cx.on(&group(&[0, p])).allgather(1));
    refused(cx, Pid, "root 2 is not the pid of a member", |cx| cx.on(&front).broadcast(2, 1));
    refused(cx, Argument, "pid 1 is in both", |cx| cx.between(&front, &group(&[1, 2])).allgather(1));
    refused(cx, Argument, "is empty", |cx| cx.between(&front, &group(&[])).allgather(1));
    refused(cx, Argument, "scan: between two groups", |cx| cx.between(&front, &third).scan(1, i32::max));
    Ok(())
}
