//! A tree over the processes, for what would otherwise pass between one of them and all others.

use std::ops::Range;

use crate::{Context, Pid, Result};

/// A level costs an exchange of log p messages, which a parent's messages should outweigh a few times.
const RADIX: usize = 32;

/// One level of a tree whose root is process 0. Every subtree has consecutive pids, and its root is the first.
#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// The size of a child's subtree.
    stride: usize,
    nprocs: usize,
}

impl Level {
    /// The levels, from the leaves up. There is at least one.
    pub fn all(nprocs: Pid) -> impl DoubleEndedIterator<Item = Self> {
        let (nprocs, top) = (nprocs as usize, (nprocs.max(2) - 1).ilog(RADIX as Pid));
        (0..=top).map(move |height| Self { stride: RADIX.pow(height), nprocs })
    }

    /// The parent of `pid`, if that is a child on this level.
    pub fn parent(self, pid: Pid) -> Option<Pid> {
        let offset = pid as usize % (self.stride * RADIX);
        (offset > 0 && offset.is_multiple_of(self.stride)).then(|| pid - offset as Pid)
    }

    /// The children that `pid` has on this level.
    pub fn children(self, pid: Pid) -> impl Iterator<Item = Pid> {
        let (pid, family) = (pid as usize, self.stride * RADIX);
        let end = if pid.is_multiple_of(family) { self.nprocs.min(pid + family) } else { 0 };
        (pid + self.stride..end).step_by(self.stride).map(|child| child as Pid)
    }

    /// A child of this level, and all below it.
    pub fn subtree(self, child: Pid) -> Range<usize> {
        child as usize..self.nprocs.min(child as usize + self.stride)
    }
}

impl Context {
    /// Returns the `bytes` of process 0 on every process. It is one [`Context::consult`] for each level.
    pub fn announce(&mut self, call: &'static str, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        for level in Level::all(self.nprocs()).rev() {
            let letters: Vec<_> = level.children(self.pid).map(|child| (child, &bytes[..])).collect();
            if let Some((_, letter)) = self.consult(call, &letters)?.pop() {
                bytes = letter;
            }
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtrees_gather_all_processes_in_order() {
        for (nprocs, levels) in [(1, 1), (2, 1), (32, 1), (33, 2), (1024, 2), (1025, 3), (10_000, 3)] {
            assert_eq!(Level::all(nprocs).count(), levels);
            let mut gathered: Vec<_> = (0..nprocs as usize).map(|pid| pid..pid + 1).collect();
            for level in Level::all(nprocs) {
                let mut children = 0;
                for (pid, child) in (0..nprocs).flat_map(|pid| level.children(pid).map(move |to| (pid, to))) {
                    let subtree = level.subtree(child);
                    assert_eq!((level.parent(child), &gathered[child as usize]), (Some(pid), &subtree));
                    assert_eq!(gathered[pid as usize].end, subtree.start);
                    gathered[pid as usize].end = subtree.end;
                    children += 1;
                }
                assert_eq!((0..nprocs).filter_map(|pid| level.parent(pid)).count(), children);
            }
            assert_eq!(gathered[0], 0..nprocs as usize);
        }
    }
}
