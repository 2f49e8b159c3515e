//! How the job's processes are divided among OS processes, and among nested sections.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The consecutive processes of the job that one process may start sections on. It is itself the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// Its own number in the job.
    pub first: u32,
    /// At least 1.
    pub len: u32,
}

impl Share {
    /// The share of process `pid` in a section of `nprocs`, which must not exceed `len`.
    pub fn split(self, pid: u32, nprocs: u32) -> Self {
        let (each, extra) = (self.len / nprocs, self.len % nprocs);
        Self { first: self.first + pid * each + pid.min(extra), len: each + u32::from(pid < extra) }
    }

    /// The numbers of its processes.
    pub fn pids(self) -> Range<u32> {
        self.first..self.first + self.len
    }

    /// The share of a process that is not one of the job's, such as one in a hook.
    pub const ALONE: Self = Self { first: u32::MAX, len: 1 };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_tile_their_parent_evenly() {
        let parent = Share { first: 10, len: 7 };
        let shares = [0, 1, 2].map(|pid| parent.split(pid, 3)).map(Share::pids);
        assert_eq!(shares, [10..13, 13..15, 15..17]);
    }
}
