//! How the job's processes are divided among nested sections.

use lpf_core::Pid;
use serde::{Deserialize, Serialize};

/// The consecutive processes of the job that one process may start sections on. It is itself the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// Its own number in the job.
    pub first: Pid,
    /// At least 1.
    pub len: Pid,
}

impl Share {
    /// The share of process `pid` in a section of `nprocs`, which must not exceed `len`.
    pub fn split(self, pid: Pid, nprocs: Pid) -> Self {
        let (each, extra) = (self.len / nprocs, self.len % nprocs);
        Self { first: self.first + pid * each + pid.min(extra), len: each + Pid::from(pid < extra) }
    }

    /// The share of a process that is not one of the job's, such as one in a hook.
    pub const ALONE: Self = Self { first: Pid::MAX, len: 1 };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_tile_their_parent_evenly() {
        let parent = Share { first: 10, len: 7 };
        let shares = [0, 1, 2].map(|pid| parent.split(pid, 3)).map(|share| (share.first, share.len));
        assert_eq!(shares, [(10, 3), (13, 2), (15, 2)]);
    }
}
