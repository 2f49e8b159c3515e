//! Who is in a team, and the tags of its messages.
//!
//! Two processes share at most one team at a time, and MPI keeps the order of their messages. So a receive that
//! names its source needs no tag of its team.

use std::ffi::c_int;

use lpf_core::Pid;

use crate::sys::Comm;

pub mod tag {
    use super::c_int;

    pub const SUMMONS: c_int = 0;
    pub const EXCHANGE: c_int = 1;
    pub const LOAN: c_int = 2;
    /// No message has it.
    pub const UNUSED: c_int = 3;

    /// For letters that are received from any source. An outer team may be sending already, and so may a
    /// peer that is one exchange ahead.
    pub fn letter(depth: u32, is_odd: bool) -> c_int {
        UNUSED + 1 + 2 * depth as c_int + c_int::from(is_odd)
    }
}

pub struct Peers {
    pub comm: Comm,
    pub pid: Pid,
    /// By pid, and ascending.
    pub ranks: Vec<Pid>,
}

impl Peers {
    #[inline]
    pub fn count(&self) -> Pid {
        self.ranks.len() as Pid
    }

    #[inline]
    pub fn rank(&self, pid: Pid) -> c_int {
        self.ranks[pid as usize] as c_int
    }

    pub fn pid_of(&self, rank: c_int) -> Option<Pid> {
        self.ranks.binary_search(&(rank as Pid)).ok().map(|pid| pid as Pid)
    }

    /// The process `distance` places after the caller in a ring, for a distance up to the team's size.
    #[inline]
    pub fn after(&self, distance: Pid) -> Pid {
        let pid = self.pid + distance;
        pid.checked_sub(self.count()).unwrap_or(pid)
    }

    /// The process `distance` places before the caller.
    #[inline]
    pub fn before(&self, distance: Pid) -> Pid {
        self.after(self.count() - distance)
    }

    /// The number of places from one process on to another.
    pub fn distance(&self, from: Pid, to: Pid) -> Pid {
        (to + self.count() - from) % self.count()
    }
}
