//! Random programs, and the strategies that make them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// Each process has memory of its own and memory from `lpf_alloc`.
pub const ARENAS: usize = 2;
/// Each arena is registered whole, and again from a few bytes further on.
const AREAS: usize = 2 * ARENAS;
const MOST_SHIFT: usize = 8;

/// The arena of an area, and where in it the area starts on process `pid`.
pub fn locate(area: usize, pid: usize) -> (usize, usize) {
    (area % ARENAS, if area < ARENAS { 0 } else { 1 + pid % MOST_SHIFT })
}

/// How a request names its own side. The retiring slots, which only puts use, are gone before the sync.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    Global,
    Local,
    RetiringGlobal,
    RetiringMalloc,
    RetiringAlloc,
}

/// Where the requests of a run lie on one process.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub area: usize,
    pub offset: usize,
    pub stride: usize,
}

/// `count` requests of equal size, issued one after the other.
#[derive(Clone, Debug)]
pub struct Run {
    pub is_put: bool,
    pub issuer: usize,
    pub peer: usize,
    pub side: Side,
    pub size: usize,
    pub count: usize,
    pub here: Place,
    pub there: Place,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub arena_size: usize,
    pub supersteps: Vec<Vec<Run>>,
}

/// The sizes around which an engine may change its way of moving bytes.
pub fn threshold_sizes() -> Vec<usize> {
    let mut sizes: Vec<usize> = (3..=20).map(|power| 1 << power).chain([48]).collect();
    sizes.sort_unstable();
    sizes.into_iter().flat_map(|size| [size - 1, size, size + 1]).collect()
}

/// Programs in whose every superstep a request of `size` bytes meets others of up to that size.
pub fn around(size: usize, p: usize) -> BoxedStrategy<Program> {
    let smaller: Vec<usize> = threshold_sizes().into_iter().filter(|&other| other <= size).collect();
    let sizes = prop_oneof![2 => Just(size), 2 => select(smaller), 1 => 1..=size];
    let room = 3 * size + 64;
    programs(room, runs(p, room, Just(size), 1..=2usize), runs(p, room, sizes, 1..=4usize), 2 * p + 2, 2)
}

/// Programs with so little memory that nearly all their requests overlap.
pub fn crowded(p: usize) -> BoxedStrategy<Program> {
    let run = runs(p, 200, 1..=64usize, prop_oneof![2 => Just(1), 1 => 2..=12usize]);
    programs(200, run.clone(), run, 4 * p, 4)
}

/// Programs whose requests are few and seldom overlap, as in most real supersteps.
pub fn sparse(p: usize) -> BoxedStrategy<Program> {
    let run = runs(p, 1 << 16, prop_oneof![1..=48usize, 1..=5000usize], 1..=3usize);
    programs(1 << 16, run.clone(), run, p, 4)
}

/// Programs in which small requests add up to more than a mailbox holds.
pub fn flooding(p: usize) -> BoxedStrategy<Program> {
    const TOTAL: usize = 1_100_000;
    let room = 2 * TOTAL;
    let flood = select(&[24, 48, 100, 255][..])
        .prop_flat_map(move |size| runs(p, room, Just(size), Just(TOTAL / size)));
    let other = prop_oneof![flood.clone(), runs(p, room, select(threshold_sizes()), 1..=2usize)];
    programs(room, flood.boxed(), other.boxed(), 3, 1)
}

/// Up to `most_steps` supersteps, each of one `sure` run among up to `most_others`, within `room` bytes.
fn programs(
    room: usize,
    sure: BoxedStrategy<Run>,
    other: BoxedStrategy<Run>,
    most_others: usize,
    most_steps: usize,
) -> BoxedStrategy<Program> {
    let superstep = (sure, vec(other, 0..=most_others), 0..=most_others).prop_map(|(sure, mut runs, at)| {
        runs.insert(at.min(runs.len()), sure);
        runs
    });
    let arena_size = (room + MOST_SHIFT).next_multiple_of(8);
    vec(superstep, 1..=most_steps).prop_map(move |supersteps| Program { arena_size, supersteps }).boxed()
}

fn runs(
    p: usize,
    room: usize,
    sizes: impl Strategy<Value = usize> + 'static,
    counts: impl Strategy<Value = usize> + 'static,
) -> BoxedStrategy<Run> {
    use Side::*;
    let kinds = prop_oneof![
        3 => (any::<bool>(), select(&[Global, Local][..])),
        1 => (Just(true), select(&[RetiringGlobal, RetiringMalloc, RetiringAlloc][..])),
    ];
    let spacings = prop_oneof![
        3 => Just(Spacing::Adjacent),
        2 => (1..8usize).prop_map(Spacing::Gap),
        1 => Just(Spacing::Half),
    ];
    let place = (0..AREAS, spacings, 0..=room, any::<bool>());
    (kinds, 0..p, 0..p, sizes, counts, place.clone(), place)
        .prop_map(move |((is_put, side), issuer, peer, size, count, here, there)| {
            let count = count.min(1 + (room - size) / (size + 8));
            let fit = |(area, spacing, offset, is_on_grid): (usize, Spacing, usize, bool)| {
                let stride = match spacing {
                    Spacing::Adjacent => size,
                    Spacing::Gap(gap) => size + gap,
                    Spacing::Half => size / 2,
                };
                let offset = offset % (room - size - (count - 1) * stride + 1);
                // On the grid, separate requests often coincide or touch.
                Place { area, offset: if is_on_grid { offset / size * size } else { offset }, stride }
            };
            Run { is_put, issuer, peer, side, size, count, here: fit(here), there: fit(there) }
        })
        .boxed()
}

/// How each request of a run lies to the one before.
#[derive(Clone, Copy, Debug)]
enum Spacing {
    Adjacent,
    Gap(usize),
    Half,
}
