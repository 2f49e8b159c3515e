//! The layout of a team's shared memory. It holds no pointers and starts as all zeros, so that every
//! process may map it anywhere.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;

use lpf_core::{Limits, Pid, Span};

use crate::cache::LINE;
use crate::sync::{AtomicU32, AtomicU64};
use crate::waiting::Bell;

/// Letters of up to this many bytes ride in the line that carries the flags.
pub(crate) const INLINE: usize = 48;
/// How many exchanges pass before a pair uses a line again: two for the same reason as with an arena, and two in
/// which the sender takes the line back.
pub(crate) const RING: usize = 4;
/// Each exchange's line is there this many times.
pub(crate) const COPIES: usize = 2;

/// A letter is half a core's second-level cache at most, so that pieces of a long one stay there.
pub(crate) const LIMITS: Limits = if cfg!(loom) {
    Limits { letter: 64, total: 128, release: true }
} else {
    Limits { letter: 256 << 10, total: 512 << 10, release: true }
};

/// How the processes of a team find each other's flags and letters.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shape {
    /// A line for each ordered pair: one cache miss from any peer, but p lines to write.
    Pairs,
    /// A combining tree with this many children a node, and a list of letters for each receiver.
    Tree(usize),
}

impl Shape {
    pub fn for_team(nprocs: Pid) -> Self {
        if nprocs <= 8 { Self::Pairs } else { Self::Tree(8) }
    }
}

/// What one process tells another in one exchange. Processors fetch lines in aligned pairs, hence the size.
#[repr(C, align(128))]
pub(crate) struct Line {
    /// The exchange's number, the flags' bits and the letter's length. It is written last.
    pub stamp: AtomicU64,
    pub digest: AtomicU64,
    /// The letter, or its offset among the arenas.
    pub payload: UnsafeCell<[u8; INLINE]>,
}

impl Default for Line {
    fn default() -> Self {
        Self { stamp: AtomicU64::new(0), digest: AtomicU64::new(0), payload: UnsafeCell::new([0; INLINE]) }
    }
}

/// Collects the flags of its children, of which the last to arrive carries them upwards.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct Node {
    pub arrived: AtomicU32,
    pub bits: AtomicU32,
    pub digest: AtomicU64,
}

/// For each parity of exchange, the end of the latest envelope for one receiver, or 0.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct Heads(pub [AtomicU64; 2]);

/// Precedes a letter in its sender's arena, and links it to the receiver's other letters.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Envelope {
    pub next: u64,
    pub sender: Pid,
    pub len: u32,
}

/// A view of a team's memory. Its references are valid as long as the mapping, which its holder keeps.
#[derive(Clone, Copy)]
pub(crate) struct Board {
    pub bell: &'static Bell,
    /// For pairs, by sender, receiver, place in the ring and copy. For a tree, only its result.
    pub lines: &'static [Line],
    /// Level by level from the leaves.
    pub nodes: &'static [Node],
    pub heads: &'static [Heads],
    /// Two for each sender, used in turn, for the letters that do not ride in a line.
    pub arenas: Span,
    pub arena_len: usize,
}

/// The numbers of lines, nodes and heads.
fn counts(nprocs: Pid, shape: Shape) -> [usize; 3] {
    let p = nprocs as usize;
    match shape {
        Shape::Pairs => [p * p * RING * COPIES, 0, 0],
        Shape::Tree(fan_in) => {
            let levels = std::iter::successors(Some(p), |&width| (width > 1).then(|| width.div_ceil(fan_in)));
            [1, levels.skip(1).sum(), p]
        }
    }
}

/// Room for the most bytes, with an envelope and padding for every peer. Pages are used only when touched.
fn arena_len(nprocs: Pid) -> usize {
    (LIMITS.total + nprocs as usize * (size_of::<Envelope>() + LINE)).next_multiple_of(4096)
}

impl Board {
    /// The size of a team's memory.
    pub fn len(nprocs: Pid, shape: Shape) -> usize {
        let [lines, nodes, heads] = counts(nprocs, shape);
        let control = size_of::<Bell>()
            + lines * size_of::<Line>()
            + nodes * size_of::<Node>()
            + heads * size_of::<Heads>();
        control + 2 * nprocs as usize * arena_len(nprocs)
    }

    /// # Safety
    /// `memory` is aligned to 128 bytes and at least [`Board::len`] long. It was all zeros before the team
    /// began, only the team uses it, and it outlives every use of the board.
    pub unsafe fn at(mut memory: Span, nprocs: Pid, shape: Shape) -> Self {
        /// # Safety
        /// As above, for `count` values at the front.
        unsafe fn carve<T: Default>(memory: &mut Span, count: usize) -> &'static [T] {
            let first = memory.take(count * size_of::<T>()).ptr().cast::<T>();
            // SAFETY: the caller's promise. Zeros are a valid `T`, except under loom, which builds a
            // board only once for all processes.
            unsafe {
                if cfg!(loom) {
                    (0..count).for_each(|index| first.add(index).write(T::default()));
                }
                std::slice::from_raw_parts(first, count)
            }
        }
        assert!(memory.len >= Self::len(nprocs, shape));
        let [lines, nodes, heads] = counts(nprocs, shape);
        // SAFETY: the caller's promise; every size is a multiple of the alignment.
        unsafe {
            Self {
                bell: &carve(&mut memory, 1)[0],
                lines: carve(&mut memory, lines),
                nodes: carve(&mut memory, nodes),
                heads: carve(&mut memory, heads),
                arenas: memory,
                arena_len: arena_len(nprocs),
            }
        }
    }
}
