//! Buffers, regions, puts and gets.

use bytemuck::{Pod, Zeroable};
use lpf::{Context, ErrorKind, Result};

use crate::check::{next, panics, pattern, previous, scaled};

/// In words: on both sides of a flag line, an inline put, a page of gets and a mailbox.
fn lengths() -> [usize; 11] {
    [0, 1, 6, 7, 128, 129, 511, 512, 513, 8193, scaled(300_001, 20_001)]
}

pub fn every_request_moves_every_length(cx: &mut Context) -> Result {
    for len in lengths() {
        let mine = cx.buffer(pattern(cx.pid(), len));
        let (put, hpput, hpget) = (cx.zeroed(len)?, cx.buffer(vec![0; len]), cx.local(vec![0; len]));
        cx.put(mine.view(cx), next(cx), put.at(..))?;
        cx.hpput(mine.at(..), next(cx), hpput.at(..len))?;
        cx.hpget(previous(cx), mine.at(..), hpget.at(..))?;
        let get = cx.get(previous(cx), mine.at(..))?;
        cx.sync()?;
        for arrived in [put.view(cx), hpput.view(cx), hpget.view(cx), get.view(cx)?] {
            assert!(arrived == pattern(previous(cx), len), "{len} words");
        }
        assert_eq!((mine.len(), mine.is_empty()), (len, len == 0));
    }
    Ok(())
}

pub fn put_reads_at_the_call_and_hpput_at_the_sync(cx: &mut Context) -> Result {
    for len in lengths() {
        let (mut source, early, late) = (cx.local(vec![1u64; len]), cx.zeroed(len)?, cx.zeroed(len)?);
        cx.put(source.view(cx), next(cx), early.at(..))?;
        cx.hpput(source.at(..), next(cx), late.at(..))?;
        source.view_mut(cx).fill(2);
        assert!(early.view(cx) == vec![0; len] && late.view(cx) == vec![0; len]);
        cx.sync()?;
        assert!(early.view(cx) == vec![1; len] && late.view(cx) == vec![2; len], "{len} words");
    }
    Ok(())
}

pub fn a_buffer_rotates_in_place(cx: &mut Context) -> Result {
    for len in lengths() {
        let row = cx.buffer(pattern(cx.pid(), len));
        cx.hpput(row.at(..), next(cx), row.at(..))?;
        let before = cx.get(next(cx), row.at(..))?;
        cx.sync()?;
        assert!(row.view(cx) == pattern(previous(cx), len), "{len} words");
        assert!(before.view(cx)? == pattern(next(cx), len), "{len} words");
    }
    Ok(())
}

pub fn the_last_put_of_the_highest_pid_wins(cx: &mut Context) -> Result {
    let (cell, other) = (cx.buffer(vec![0]), cx.buffer(vec![usize::MAX]));
    for peer in 0..cx.nprocs() {
        cx.put(&[1000 + cx.pid()], peer, cell.at(0))?;
        cx.put(&[cx.pid()], peer, cell.at(0))?;
    }
    cx.hpget(next(cx), other.at(0), cell.at(0))?;
    cx.sync()?;
    assert_eq!(cell.view(cx), [cx.nprocs() - 1]);
    Ok(())
}

pub fn every_form_of_range_names_its_elements(cx: &mut Context) -> Result {
    let row = cx.buffer((0..6).collect::<Vec<u16>>());
    let regions = [
        row.at(2),
        row.at(1..3),
        row.at(1..=3),
        row.at(4..),
        row.at(..2),
        row.at(..=2),
        row.at(..),
        row.at(6..),
    ];
    let expected: [&[u16]; 8] =
        [&[2], &[1, 2], &[1, 2, 3], &[4, 5], &[0, 1], &[0, 1, 2], &[0, 1, 2, 3, 4, 5], &[]];
    let fetches = regions.map(|region| cx.get(next(cx), region));
    cx.sync()?;
    for ((region, fetch), expected) in regions.into_iter().zip(fetches).zip(expected) {
        assert_eq!(fetch?.view(cx)?, expected);
        assert_eq!((region.len(), region.is_empty()), (expected.len(), expected.is_empty()));
    }
    Ok(())
}

pub fn lengths_may_differ_between_processes(cx: &mut Context) -> Result {
    let (s, p) = (cx.pid(), cx.nprocs());
    let table = cx.zeroed(if s == 0 { 2 * p } else { 0 })?;
    cx.put(&[s, s], 0, table.at(2 * s..))?;
    cx.sync()?;
    let (whole, tail) = (cx.get(0, table.at(..2 * p))?, cx.local(vec![0]));
    cx.hpget(0, table.at(2 * p - 1..), tail.at(..))?;
    cx.sync()?;
    assert!(whole.view(cx)?.iter().copied().eq((0..2 * p).map(|at| at / 2)));
    assert_eq!(tail.view(cx), [p - 1]);
    Ok(())
}

pub fn local_buffers_are_not_collective(cx: &mut Context) -> Result {
    let locals: Vec<_> = (0..=cx.pid()).map(|n| cx.local(vec![n])).collect();
    let left = cx.buffer(vec![0]);
    cx.hpput(locals[cx.pid()].at(0), next(cx), left.at(0))?;
    cx.sync()?;
    assert_eq!(left.view(cx), [previous(cx)]);
    Ok(())
}

pub fn strided_transfers_leave_the_gaps(cx: &mut Context) -> Result {
    for rows in [1, 2, scaled(5000, 300)] {
        let mine = cx.buffer(pattern(cx.pid(), 3 * rows));
        let matrix = cx.buffer(vec![7; 5 * rows]);
        let column = |index| matrix.at(index..).step_by(5);
        cx.put(&mine.view(cx)[..rows], next(cx), column(0))?;
        cx.hpput(mine.at(1..).step_by(3), next(cx), column(1))?;
        cx.hpget(previous(cx), mine.at(2..).step_by(3), column(3))?;
        let packed = cx.get(previous(cx), mine.at(..).step_by(3))?;
        cx.sync()?;
        let theirs = pattern(previous(cx), 3 * rows);
        for (at, row) in matrix.view(cx).chunks(5).enumerate() {
            assert_eq!(row, [theirs[at], theirs[3 * at + 1], 7, theirs[3 * at + 2], 7]);
        }
        assert!(packed.view(cx)?.iter().eq(theirs.iter().step_by(3)));
    }
    Ok(())
}

pub fn steps_multiply_and_are_never_zero(cx: &mut Context) -> Result {
    let row = cx.buffer((0..20u8).collect());
    let sixths = cx.get(next(cx), row.at(1..).step_by(2).step_by(3))?;
    let first = cx.get(next(cx), row.at(4..).step_by(usize::MAX).step_by(2))?;
    cx.sync()?;
    assert_eq!((sixths.view(cx)?, first.view(cx)?), (&[1, 7, 13, 19][..], &[4][..]));
    panics("at least 1", || _ = row.at(..).step_by(0));
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u64; 8]);

pub fn odd_and_over_aligned_elements_arrive_aligned(cx: &mut Context) -> Result {
    let line = |pid: usize| Line([pid as u64; 8]);
    for len in [0, 1, 3, 17, 2000] {
        let (odd, lines) = (cx.buffer(vec![[cx.pid() as u8; 3]]), cx.buffer(vec![line(cx.pid()); len]));
        let zeroed = cx.zeroed::<Line>(len)?;
        let (short, fetched) = (cx.get(previous(cx), odd.at(0))?, cx.get(previous(cx), lines.at(..))?);
        cx.hpput(lines.at(..), next(cx), zeroed.at(..))?;
        cx.send(&[line(9)], next(cx))?;
        cx.hpsend(lines.at(..), next(cx))?;
        cx.sync()?;
        let inbox = cx.inbox::<Line>()?;
        for arrived in [fetched.view(cx)?, zeroed.view(cx), inbox.get(1).unwrap().1] {
            assert!(arrived.as_ptr().is_aligned() && arrived == vec![line(previous(cx)); len]);
        }
        assert_eq!(short.view(cx)?, [[previous(cx) as u8; 3]]);
    }
    Ok(())
}

pub fn fetches_keep_their_elements_over_later_gets(cx: &mut Context) -> Result {
    let len = scaled(3000, 700);
    let mut row = cx.buffer(pattern(cx.pid(), len));
    let mut fetches = Vec::new();
    for at in 0..len {
        fetches.push(cx.get(next(cx), row.at(at))?);
        if at % 100 == 99 {
            cx.sync()?;
            row.view_mut(cx)[..at].fill(0);
        }
    }
    for (fetch, expected) in fetches.iter().zip(pattern(next(cx), len)) {
        assert_eq!(fetch.view(cx)?, [expected]);
    }
    Ok(())
}

pub fn an_early_look_at_a_fetch_is_no_fault(cx: &mut Context) -> Result {
    let cell = cx.buffer(vec![5]);
    let fetch = cx.get(next(cx), cell.at(0))?;
    assert_eq!(fetch.view(cx).unwrap_err().kind(), ErrorKind::Argument);
    cx.nested(Context::sync)?;
    assert_eq!(fetch.view(cx).unwrap_err().kind(), ErrorKind::Argument);
    cx.sync()?;
    assert_eq!(fetch.view(cx)?, [5]);
    Ok(())
}

pub fn a_hundred_thousand_requests_need_no_reserving(cx: &mut Context) -> Result {
    let len = scaled(100_000, 5000);
    let (mine, put, got) = (cx.buffer(pattern(cx.pid(), len)), cx.zeroed(len)?, cx.local(vec![0; len]));
    for at in (0..len).map(|request| request * 7919 % len) {
        cx.hpput(mine.at(at), next(cx), put.at(at))?;
        cx.hpget(previous(cx), mine.at(at), got.at(at))?;
    }
    drop(mine);
    cx.sync()?;
    assert!(put.view(cx) == pattern(previous(cx), len) && got.view(cx) == put.view(cx));
    Ok(())
}
