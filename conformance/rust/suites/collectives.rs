//! Collectives on a whole context.

use std::cell::Cell;

use bytemuck::{Pod, Zeroable};
use lpf::{Context, Result};

use crate::trials::{self, Case, LARGE, Map, Trial, UNTOUCHED, compose, folded, lengths, map, maps};

fn everyone(cx: &Context) -> Vec<usize> {
    (0..cx.nprocs()).collect()
}

/// Returns the number of supersteps that it took.
fn check(cx: &mut Context, case: &Case, root: usize, len: usize) -> Result<u64> {
    let (start, trial) = (cx.superstep(), Trial { pids: &everyone(cx), rank: cx.pid(), root, len });
    (case.check)(cx, &trial)?;
    Ok(cx.superstep() - start)
}

//@ procs: 1 2 3 5 8
pub fn every_collective_at_every_root_and_length(cx: &mut Context) -> Result {
    // None of them may read and write the same bytes in a superstep.
    cx.check_conflicts(true);
    for case in trials::ALL {
        for root in 0..if case.has_root { cx.nprocs() } else { 1 } {
            for len in lengths(cx.nprocs()).into_iter().take(if case.has_len { 5 } else { 1 }) {
                let supersteps = check(cx, case, root, len)?;
                assert_eq!(supersteps, if len == LARGE { case.supersteps } else { 1 });
            }
        }
    }
    Ok(())
}

//@ procs: 1 2 3 5 8
//@ on: native
pub fn a_long_broadcast_is_relayed(cx: &mut Context) -> Result {
    for root in 0..cx.nprocs() {
        assert_eq!(check(cx, &trials::BROADCAST_SLICE, root, 22_003)?, if cx.nprocs() > 3 { 2 } else { 1 });
    }
    Ok(())
}

/// The last round has a single element, so most of its shares are empty.
//@ procs: 1 2 3 5 8
//@ on: native
pub fn a_very_long_reduction_goes_in_rounds(cx: &mut Context) -> Result {
    cx.check_conflicts(true);
    let round = (1 << 20) / cx.nprocs() / size_of::<Map>() * cx.nprocs();
    for case in [trials::REDUCE_SLICE, trials::ALLREDUCE_SLICE, trials::SCAN_SLICE] {
        assert_eq!(check(cx, &case, cx.nprocs() / 2, 2 * round + 1)?, 4);
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Wide([Map; 1024]);

//@ procs: 1 2 3 5 8
pub fn wide_aligned_elements_may_be_fewer_than_the_processes(cx: &mut Context) -> Result {
    let wide = |maps: Vec<Map>| Wide(maps.try_into().unwrap());
    let op = |a: Wide, b: Wide| Wide(std::array::from_fn(|index| compose(a.0[index], b.0[index])));
    let (s, all) = (cx.pid(), everyone(cx));
    let (mine, total) = (wide(maps(s, 0..1024)), wide(folded(&all, 1024)));
    assert!(cx.allreduce(mine, op)? == total);
    let mut vectors = [[mine; 2]; 3];
    cx.allreduce_slice(&mut vectors[0], op)?;
    cx.scan_slice(&mut vectors[1], op)?;
    cx.reduce_slice(0, &mut vectors[2], op)?;
    let expected = [total, wide(folded(&all[..=s], 1024)), if s == 0 { total } else { mine }];
    assert!(vectors == expected.map(|element| [element; 2]));
    assert!(cx.allgather_var(&vectors[0][..s % 3])?.iter().eq(all.iter().map(|k| vec![total; k % 3])));
    Ok(())
}

//@ procs: 1 2 3 5 8
//@ on: native
pub fn float_sums_have_the_bits_of_a_left_fold_at_every_length(cx: &mut Context) -> Result {
    // The magnitudes differ so much that nearly every other order rounds differently.
    let term = |pid: usize, i: usize| [1e15, -1e15][pid % 2] / (1 + pid.pow(3)) as f64 + 0.1 * i as f64;
    let (s, p) = (cx.pid(), cx.nprocs());
    let bits = |last: usize, i| (1..=last).fold(term(0, i), |sum, pid| sum + term(pid, i)).to_bits();
    assert_eq!(cx.allreduce(term(s, 0), |a, b| a + b)?.to_bits(), bits(p - 1, 0));
    for len in [3, 2048 / p, 2048 / p + 1, 140_001] {
        let mut sums: Vec<_> = (0..len).map(|i| term(s, i)).collect();
        let mut prefixes = sums.clone();
        cx.allreduce_slice(&mut sums, |a, b| a + b)?;
        cx.scan_slice(&mut prefixes, |a, b| a + b)?;
        assert!((0..len).all(|i| sums[i].to_bits() == bits(p - 1, i) && prefixes[i].to_bits() == bits(s, i)));
    }
    Ok(())
}

/// `elements` at every `step`-th place from 1, with markers before, between and after them.
fn spread(elements: &[Map], step: usize) -> Vec<Map> {
    let mut all = vec![UNTOUCHED; elements.len() * step + 2];
    all[1..].iter_mut().step_by(step).zip(elements).for_each(|(place, element)| *place = *element);
    all
}

//@ procs: 1 2 3 5 8
pub fn regions_work_with_any_step_and_keep_their_gaps(cx: &mut Context) -> Result {
    let (s, p, all) = (cx.pid(), cx.nprocs(), everyone(cx));
    let root = p / 2;
    for (step, n) in [(1, 2), (1, LARGE), (3, 0), (3, 1), (3, p + 1), (2, LARGE)] {
        let mut check =
            |source: &[Map], before: &[Map], after: &[Map], call: &dyn Fn(&mut Context, _, _) -> _| {
                let (from, to) = (cx.local(spread(source, 3)), cx.local(spread(before, step)));
                let regions =
                    (from.at(1..1 + 3 * source.len()).step_by(3), to.at(1..1 + step * before.len()));
                let done: Result = call(cx, regions.0, regions.1.step_by(step));
                assert!(from.view(cx) == spread(source, 3) && to.view(cx) == spread(after, step), "{done:?}");
                done
            };
        let (one, many) = (&maps(s, 0..n), &maps(s, 0..p * n));
        let own_block_of = |pid| maps(pid, s * n..(s + 1) * n);
        let gathered = &all.iter().flat_map(|&pid| maps(pid, 0..n)).collect::<Vec<_>>();
        let transposed = &all.iter().flat_map(|&pid| own_block_of(pid)).collect::<Vec<_>>();
        let total = &folded(&all, n);

        check(&[], one, &maps(root, 0..n), &|cx, _, to| cx.broadcast_slice(root, to))?;
        check(many, one, &own_block_of(root), &|cx, from, to| cx.scatter_slice(root, from, to))?;
        check(one, many, if s == root { gathered } else { many }, &|cx, from, to| {
            cx.gather_slice(root, from, to)
        })?;
        check(one, many, gathered, &|cx, from, to| cx.allgather_slice(from, to))?;
        check(many, many, transposed, &|cx, from, to| cx.alltoall_slice(from, to))?;
        check(&[], many, transposed, &|cx, _, to| cx.alltoall_slice(to, to))?;
        check(&[], one, if s == root { total } else { one }, &|cx, _, to| {
            cx.reduce_slice(root, to, compose)
        })?;
        check(&[], one, total, &|cx, _, to| cx.allreduce_slice(to, compose))?;
        check(&[], one, &folded(&all[..=s], n), &|cx, _, to| cx.scan_slice(to, compose))?;
        check(one, one, one, &|cx, from, to| {
            assert!(&cx.alltoall_var([from, to].into_iter().cycle().take(p))?.concat() == gathered);
            Ok(())
        })?;
    }
    Ok(())
}

//@ procs: 1 2 3 5 8
pub fn a_buffer_is_gathered_in_place(cx: &mut Context) -> Result {
    for n in [2, LARGE] {
        let (s, p) = (cx.pid(), cx.nprocs());
        let table = cx.buffer(maps(s, 0..p * n));
        cx.allgather_slice(table.at(s * n..(s + 1) * n), table.at(..))?;
        assert!(table.view(cx).iter().copied().eq((0..p * n).map(|index| map(index / n, index))));
    }
    Ok(())
}

//@ procs: 1 2 3 5 8
pub fn requests_and_messages_survive_every_collective(cx: &mut Context) -> Result {
    let (s, p) = (cx.pid(), cx.nprocs());
    let (next, previous) = ((s + 1) % p, (s + p - 1) % p);
    let landed = cx.buffer(vec![usize::MAX]);
    for (turn, case) in trials::ALL.iter().enumerate() {
        cx.send(&[turn], next)?;
        cx.put(&[turn], next, landed.at(0))?;
        check(cx, case, 0, LARGE)?;
        assert_eq!(landed.view(cx), [turn]);
    }
    let heard: Vec<_> = cx.inbox::<usize>()?.iter().map(|(from, turn)| (from, turn[0])).collect();
    assert!(heard.into_iter().eq((0..trials::ALL.len()).map(|turn| (previous, turn))));
    Ok(())
}

/// A local buffer normally goes at once, and the later rounds would then not find it.
//@ procs: 2 3 5 8
pub fn a_reducer_may_drop_the_buffer_that_it_folds(cx: &mut Context) -> Result {
    let buffer = cx.local(vec![0u64; 300_000]);
    let (region, buffer) = (buffer.at(..), Cell::new(Some(buffer)));
    cx.allreduce_slice(region, |a, b| {
        buffer.take();
        a + b
    })?;
    assert!(buffer.take().is_none());
    Ok(())
}
