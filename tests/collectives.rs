//! What collectives allocate. Their results are checked on every engine, in `conformance/rust`.

use lpf::{Context, Result};

fn small_collectives(cx: &mut Context, all: &mut [u64]) -> Result {
    let mut row = [1u64; 4];
    cx.broadcast(0, 1u64)?;
    cx.reduce(0, 1u64, u64::max)?;
    cx.allreduce(1u64, u64::max)?;
    cx.scan(1u64, u64::max)?;
    cx.allreduce_slice(&mut row, u64::max)?;
    cx.allgather_slice(&row[..1], all)
}

#[test]
fn small_collectives_allocate_nothing_after_the_first() -> Result {
    lpf::run_threads(3, |cx| {
        let mut all = vec![0; cx.nprocs()];
        let mut allocations =
            || allocation_counter::measure(|| small_collectives(cx, &mut all).unwrap()).count_total;
        assert!(allocations() > 0);
        assert_eq!(allocations(), 0);
        Ok(())
    })
    .map(drop)
}
