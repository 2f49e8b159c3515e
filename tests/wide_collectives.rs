//! The collectives that change their ways on many processes, more than the conformance suite starts.

use lpf::{Context, Result};

/// It is neither commutative nor associative, so only a fold from the left in pid order gives the same.
fn mix(total: usize, next: usize) -> usize {
    total.wrapping_mul(31).wrapping_add(next)
}

fn short_collectives(cx: &mut Context) -> Result {
    let (s, p) = (cx.pid(), cx.nprocs());
    assert_eq!(cx.allreduce(s, mix)?, (0..p).fold(0, mix));
    assert_eq!(cx.superstep() as u32, (p - 1).ilog(32) + 1);
    assert_eq!(cx.scan(s, mix)?, (0..=s).fold(0, mix));
    assert_eq!(cx.broadcast(p - 2, s)?, p - 2);
    assert!(cx.allgather(s)?.into_iter().eq(0..p));
    Ok(())
}

#[test]
fn two_levels_give_the_results_of_one() -> Result {
    lpf::run_threads(70, |cx| {
        short_collectives(cx)?;
        let (s, p) = (cx.pid(), cx.nprocs());
        for len in [0, 3, 64, 65, 600] {
            let own = |pid| (0..len).map(move |index| 1000 * pid + index);
            let [mut folded, mut told] = [(); 2].map(|()| Vec::from_iter(own(s)));
            let mut all = vec![0; p * len];
            cx.allgather_slice(&told[..], &mut all[..])?;
            assert!(all.into_iter().eq((0..p).flat_map(own)));
            cx.allreduce_slice(&mut folded[..], mix)?;
            assert!(
                folded
                    .into_iter()
                    .eq((0..len).map(|index| (0..p).map(|pid| 1000 * pid + index).fold(0, mix)))
            );
            cx.broadcast_slice(len % p, &mut told[..])?;
            assert!(told.into_iter().eq(own(len % p)));
        }
        Ok(())
    })
    .map(drop)
}

#[test]
fn so_do_three() -> Result {
    lpf::run_threads(1060, short_collectives).map(drop)
}
