//! Who takes part in a collective.

use std::ops::Range;

use lpf_core::{Context, Error, ErrorKind, Pid, Result};

/// Processes in the order of their ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Roster<'a> {
    All(Pid),
    List(&'a [Pid]),
}

impl Roster<'_> {
    #[inline(always)]
    pub fn len(self) -> usize {
        match self {
            Self::All(nprocs) => nprocs as usize,
            Self::List(pids) => pids.len(),
        }
    }

    /// Each rank with its pid.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, Pid)> {
        (0..self.len()).map(move |rank| match self {
            Self::All(_) => (rank, rank as Pid),
            Self::List(pids) => (rank, pids[rank]),
        })
    }

    /// The same without `pid`.
    #[inline(always)]
    pub fn without(self, pid: Pid) -> impl Iterator<Item = (usize, Pid)> {
        self.iter().filter(move |&(_, other)| other != pid)
    }

    #[inline(always)]
    pub fn contains(self, pid: Pid) -> bool {
        match self {
            Self::All(nprocs) => pid < nprocs,
            Self::List(pids) => pids.contains(&pid),
        }
    }
}

/// The processes of one collective, as one of them sees it.
#[derive(Clone, Copy, Debug)]
pub struct Team<'a> {
    /// The caller's side.
    pub(crate) members: Roster<'a>,
    /// Those whose data the members get: the members themselves, or the other of two groups.
    pub(crate) peers: Roster<'a>,
    pub(crate) rank: usize,
    pub(crate) is_pair: bool,
}

impl<'a> Team<'a> {
    /// All processes. Only this team chooses its number of supersteps by size.
    #[inline(always)]
    pub fn whole(cx: &Context) -> Self {
        let all = Roster::All(cx.nprocs());
        Self { members: all, peers: all, rank: cx.pid() as usize, is_pair: false }
    }

    /// Distinct `pids`, among which the caller has `rank`.
    #[inline]
    pub fn group(pids: &'a [Pid], rank: usize) -> Self {
        Self { members: Roster::List(pids), peers: Roster::List(pids), rank, is_pair: false }
    }

    /// Two disjoint groups, neither empty, each of which gets the other's data. The caller has `rank` in
    /// `own`. Only broadcasts, allgathers and reductions to all have a meaning here.
    #[inline]
    pub fn pair(own: &'a [Pid], rank: usize, other: &'a [Pid]) -> Self {
        Self { members: Roster::List(own), peers: Roster::List(other), rank, is_pair: true }
    }

    /// The number of processes whose data a member gets.
    #[inline(always)]
    pub fn sources(self) -> usize {
        self.peers.len()
    }

    /// Whether it is two groups.
    #[inline(always)]
    pub fn is_pair(self) -> bool {
        self.is_pair
    }

    #[inline(always)]
    pub(crate) fn is_whole(self) -> bool {
        matches!(self.members, Roster::All(_))
    }

    #[inline(always)]
    pub(crate) fn check_root(self, root: Pid) -> Result {
        if self.members.contains(root) || self.peers.contains(root) {
            Ok(())
        } else {
            Err(self.bad_root(root))
        }
    }

    #[cold]
    fn bad_root(self, root: Pid) -> Error {
        let text = match self.members {
            Roster::All(nprocs) => format!("root {root} is out of range: the section has {nprocs} processes"),
            Roster::List(_) => format!("root {root} is not the pid of a member of the group"),
        };
        Error::new(ErrorKind::Pid, text)
    }
}

/// Cuts elements into consecutive shares that differ by at most one element. Some may be empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shares {
    element: usize,
    each: usize,
    longer: usize,
}

impl Shares {
    pub fn new(bytes: usize, element: usize, shares: usize) -> Self {
        let count = bytes / element;
        Self { element, each: count / shares, longer: count % shares }
    }

    /// The bytes of share `k`.
    pub fn of(self, k: usize) -> Range<usize> {
        let start = |k: usize| (k * self.each + k.min(self.longer)) * self.element;
        start(k)..start(k + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_tile_the_vector_evenly() {
        for (count, parts) in [(0, 3), (1, 8), (7, 8), (9, 8), (1000, 7), (usize::MAX / 12, 5)] {
            let shares = Shares::new(count * 12, 12, parts);
            let mut end = 0;
            for share in (0..parts).map(|k| shares.of(k)) {
                assert_eq!((share.start, share.len() % 12), (end, 0));
                assert!(share.len() / 12 <= count.div_ceil(parts));
                end = share.end;
            }
            assert_eq!(end, count * 12);
        }
    }
}
