//! What is counted. Each pattern starts in a fresh context, and checks its result.
#![allow(unsafe_code)]

use lpf::{Context, Error, Result};
use lpf_bsplib::{Bsplib, Options};
use lpf_core::Span;

use crate::meter::{Counts, count};

/// The words in 256 KiB.
const LONG: usize = 32 << 10;

type Pattern<C> = (&'static str, fn(&mut C) -> Result<Counts>);

pub const IN_RUST: &[Pattern<Context>] = &[
    ("empty sync", |cx| count(|| cx.sync())),
    ("registration", |cx| count(|| cx.zeroed::<u64>(1).and_then(|_buffer| cx.sync()))),
    ("ring", |cx| puts(cx, |from, p| (from + 1) % p..(from + 1) % p + 1)),
    ("all to one", |cx| puts(cx, |_, _| 0..1)),
    ("all to all", |cx| puts(cx, |_, p| 0..p)),
    ("broadcast, 8 B", |cx| broadcast(cx, 1)),
    ("broadcast, 256 KiB", |cx| broadcast(cx, LONG)),
    ("allreduce, 8 B", |cx| allreduce(cx, 1)),
    ("allreduce, 256 KiB", |cx| allreduce(cx, LONG)),
    ("allgather, 8 B each", |cx| allgather(cx, 1)),
    ("allgather, 256 KiB in all", |cx| allgather(cx, LONG / cx.nprocs())),
];

pub const IN_THE_CORE: &[Pattern<lpf_core::Context>] = &[
    ("bsp_sync", |cx| bsplib(cx, None)),
    ("bsp_push_reg, one size", |cx| bsplib(cx, Some(8))),
    ("bsp_push_reg, sizes differ", |cx| bsplib(cx, Some(1 + cx.pid() as usize))),
];

/// Each process puts a word to those that `targets` names for its pid and the section's size.
fn puts(cx: &mut Context, targets: fn(usize, usize) -> std::ops::Range<usize>) -> Result<Counts> {
    let (s, p) = (cx.pid(), cx.nprocs());
    let heard = cx.zeroed::<u64>(p)?;
    cx.sync()?;
    let counts = count(|| {
        targets(s, p).try_for_each(|to| cx.put(&[1], to, heard.at(s..s + 1)))?;
        cx.sync()
    })?;
    assert!((0..p).map(|from| u64::from(targets(from, p).contains(&s))).eq(heard.view(cx).iter().copied()));
    Ok(counts)
}

fn broadcast(cx: &mut Context, len: usize) -> Result<Counts> {
    let mut data = vec![cx.pid() as u64; len];
    let counts = count(|| cx.broadcast_slice(1, &mut data[..]))?;
    assert!(data.iter().all(|&word| word == 1));
    Ok(counts)
}

fn allreduce(cx: &mut Context, len: usize) -> Result<Counts> {
    let mut data = vec![1; len];
    let counts = count(|| cx.allreduce_slice(&mut data[..], |a, b| a + b))?;
    assert!(data.iter().all(|&sum: &usize| sum == cx.nprocs()));
    Ok(counts)
}

fn allgather(cx: &mut Context, len: usize) -> Result<Counts> {
    let (own, mut all) = (vec![cx.pid(); len], vec![0; len * cx.nprocs()]);
    let counts = count(|| cx.allgather_slice(&own[..], &mut all[..]))?;
    assert!(all.iter().enumerate().all(|(index, &pid)| pid == index / len));
    Ok(counts)
}

/// A sync in safe mode, after a push of so many bytes.
fn bsplib(cx: &mut lpf_core::Context, pushed: Option<usize>) -> Result<Counts> {
    let mut area = vec![0u8; pushed.unwrap_or(0)];
    let mut work = || {
        let mut bsp = Bsplib::create(cx, Options { is_safe: true, max_unbuffered: 0 })?;
        let counts = count(|| {
            // SAFETY: no request names the area, and it outlives the object.
            pushed.map_or(Ok(()), |_| unsafe { bsp.push_reg(Span::of_mut(&mut area)) })?;
            bsp.sync(cx)
        })?;
        bsp.destroy(cx).map(|()| counts)
    };
    work().map_err(Error::other)
}
