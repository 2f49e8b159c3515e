//! Safe programs that try to break memory with odd arguments and odd implementations of traits. Those that
//! depend on an engine are in `conformance/rust/suites/lifetimes.rs`.

use std::cell::Cell;

use itertools::iproduct;
use lpf::{Context, ErrorKind, Group, Indices, Region, Result};

const LEN: usize = 8;

/// Any bounds at all, which no range of the standard library need give.
#[derive(Clone, Copy)]
struct Bounds(usize, Option<usize>);

impl Indices for Bounds {
    fn bounds(self) -> (usize, Option<usize>) {
        (self.0, self.1)
    }
}

#[test]
fn no_region_reaches_past_its_buffer() {
    // Those that wrap to small numbers when they are added, or multiplied by a step or by 8 bytes.
    let edges = [0, 1, LEN, LEN + 1, 1 << 61, (1 << 61) + 1, 1 << 63, usize::MAX];
    let calls: [fn(&mut Context, Region<u64>) -> Result; 7] = [
        |cx, region| cx.put(&vec![0; region.len().min(2 * LEN)], 0, region),
        |cx, region| cx.hpput(region, 0, region),
        |cx, region| cx.hpget(0, region, region),
        |cx, region| cx.get(0, region).map(drop),
        |cx, region| cx.hpsend(region, 0),
        |cx, region| cx.allreduce_slice(region, |a, _| a),
        |cx, region| cx.allgather_var(region).map(drop),
    ];
    let ends = edges.map(Some).into_iter().chain([None]);
    lpf::run_threads(1, |cx| {
        for (start, end, &step, call) in iproduct!(edges, ends.clone(), &edges[1..], calls) {
            let outcome = cx.nested(|cx| {
                let buffer = cx.buffer(vec![0; LEN]);
                let region = buffer.at(Bounds(start, end)).step_by(step);
                call(cx, region).and_then(|()| cx.sync()).map(|()| region.len())
            });
            match outcome {
                Ok(0) => {}
                Ok(len) => assert!(start as u128 + (len as u128 - 1) * (step as u128) < LEN as u128),
                Err(error) => assert_ne!(error.kind(), ErrorKind::Panic, "{error}"),
            }
        }
        Ok(())
    })
    .unwrap();
}

/// Longer each time that it is asked.
struct Growing(Cell<usize>, [u64; LEN]);

impl AsRef<[u64]> for Growing {
    fn as_ref(&self) -> &[u64] {
        &self.1[..self.0.replace(LEN)]
    }
}

impl AsMut<[u64]> for Growing {
    fn as_mut(&mut self) -> &mut [u64] {
        &mut self.1[..self.0.replace(LEN)]
    }
}

#[test]
fn an_operand_cannot_grow_after_its_check() {
    let outcomes = lpf::run_threads(2, |cx| {
        let (source, mut into) = (Growing(1.into(), [7; LEN]), Growing(2.into(), [0; LEN]));
        cx.allgather_slice(&source, &mut into).map(|()| into.1)
    });
    assert_eq!(outcomes.unwrap(), [[7, 7, 0, 0, 0, 0, 0, 0]; 2]);
}

#[test]
fn an_iterator_cannot_free_the_parts_that_it_has_named() {
    let outcome = lpf::run_threads(2, |cx| {
        let buffers = [(); 2].map(|()| cx.local(vec![1u8; 1 << 16]));
        cx.alltoall_var(buffers.into_iter().map(|buffer| buffer.at(..))).map(drop)
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Slot);
}

#[test]
fn a_forgotten_group_writes_to_no_dead_operand() {
    let outcome = lpf::run_threads(3, |cx| {
        let everyone = Group::new(0..3)?;
        std::mem::forget(cx.on(&everyone));
        // The processes disagree on the length, so the call returns with its requests made.
        let mut short_lived = vec![1u64; (cx.pid() + 1) << 12];
        let _ = cx.allreduce_slice(&mut short_lived, |a, b| a + b);
        short_lived.fill(0);
        assert!(cx.sync().is_err() && short_lived.iter().all(|&element| element == 0));
        Ok(())
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Disagreement);
}
