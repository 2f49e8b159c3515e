//! Short collectives on many processes, where a message to every peer would cost more than all the bytes.
//!
//! They take a superstep for each [`Level`] of the tree, and a few dozen messages a process in each.

use std::ops::Range;

use lpf_core::{Area, Context, Level, Pid, Result, Source};

use crate::{OwnBlock, Team};

/// Up to here, a further superstep takes about as many messages as it would save.
const DIRECT_UP_TO: usize = 64;
/// A transfer of this many bytes is worth a message of its own.
const LONG: usize = 4 << 10;
/// A relayed broadcast sends a message for each pair of processes, which shorter shares cannot pay for.
const SHORTEST_SHARE: usize = 128;

impl Team<'_> {
    #[inline(always)]
    pub(crate) fn is_wide(self) -> bool {
        self.sources() > DIRECT_UP_TO && self.is_whole()
    }

    #[inline(always)]
    pub(crate) fn prefers_tree(self, len: usize) -> bool {
        self.is_wide() && len / self.sources() < SHORTEST_SHARE
    }

    /// Like [`Team::broadcast`], for a caller that lets it sync at any length.
    #[inline(always)]
    pub fn broadcast_freely(self, cx: &mut Context, root: Pid, src: Area, dst: Area) -> Result {
        if self.prefers_tree(src.len()) {
            self.check_root(root)?;
            return broadcast(cx, root, src, dst);
        }
        self.broadcast(cx, root, src, dst)
    }

    /// Like [`Team::allgather`] with the own block, for a caller that lets it sync.
    #[inline(always)]
    pub fn allgather_freely(self, cx: &mut Context, src: Area, dst: Area) -> Result {
        if self.is_wide() && src.len() < LONG {
            return allgather(cx, src, dst);
        }
        self.allgather(cx, src, dst, OwnBlock::Copied)
    }
}

/// A process passes the data to all its children at once, so the root reads `src` in the first superstep alone.
#[inline(never)]
pub(crate) fn broadcast(cx: &mut Context, root: Pid, src: Area, dst: Area) -> Result {
    let nprocs = cx.nprocs();
    let (place, pid_at) = ((cx.pid() + nprocs - root) % nprocs, |place| (place + root) % nprocs);
    let parent_of = |&place: &Pid| Level::all(nprocs).find_map(|level| level.parent(place));
    let depth = std::iter::successors(parent_of(&place), parent_of).count();
    for step in 0..Level::all(nprocs).count() {
        if step > 0 {
            cx.sync()?;
        }
        if step == depth {
            let data = Source::Later(if place == 0 { src } else { dst });
            let mut children = Level::all(nprocs).flat_map(|level| level.children(place));
            children.try_for_each(|child| cx.post(data, pid_at(child)))?;
        } else if let Some(parent) = parent_of(&place).filter(|_| step + 1 == depth) {
            cx.expect(pid_at(parent), dst)?;
        }
    }
    Ok(())
}

/// Every process is the root of a tree of its own, round the ring of pids, and gathers that tree's blocks.
/// So it receives each block once.
#[inline(never)]
pub(crate) fn allgather(cx: &mut Context, src: Area, dst: Area) -> Result {
    let (me, nprocs) = (cx.pid() as usize, cx.nprocs() as usize);
    let blocks = |pids: Range<usize>| dst.part(pids.start * src.len()..pids.end * src.len());
    // The blocks of `count` processes from `first` on, before and after the end of the ring.
    let arc = |first: usize, count: usize| {
        [blocks(first..nprocs.min(first + count)), blocks(0..(first + count).saturating_sub(nprocs))]
    };
    cx.post(Source::Later(src), me as Pid)?;
    cx.expect(me as Pid, blocks(me..me + 1))?;
    for (height, level) in Level::all(nprocs as Pid).enumerate() {
        if height > 0 {
            cx.sync()?;
        }
        for subtree in level.children(0).map(|child| level.subtree(child)) {
            let (to, from) = ((me + nprocs - subtree.start) % nprocs, (me + subtree.start) % nprocs);
            let own = if height == 0 { [src, src.part(0..0)] } else { arc(me, subtree.len()) };
            own.into_iter().try_for_each(|part| cx.post(Source::Later(part), to as Pid))?;
            arc(from, subtree.len()).into_iter().try_for_each(|part| cx.expect(from as Pid, part))?;
        }
    }
    Ok(())
}
