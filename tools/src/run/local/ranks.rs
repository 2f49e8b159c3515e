//! The OS processes of a job, and what it means when one of them ends.
//!
//! A rank has a *child*, which we started, and may get a *member*, which attaches through `lpf_job::link`. They
//! are the same process unless the program runs under a wrapper such as a shell or a debugger.

use std::ops::Range;

use lpf_job::{
    Engine,
    host::{Host, Lifeline},
};
use nix::sys::signal::Signal;
use rustix::process::{Pid, kill_process};

use super::{
    os::{self, Process},
    verdict::{Exit, Verdict},
};

struct Rank {
    child: Pid,
    exit: Option<Exit>,
    member: Option<Member>,
}

pub struct Member {
    pub process: Process,
    pub _lifeline: Lifeline,
    pub running: bool,
}

/// A reason to end the job.
#[derive(Clone, Copy)]
pub enum Failure {
    /// This rank's member ended without finishing.
    Unfinished(u32),
    /// This rank's child ended and no member came, while other ranks have one.
    Absent(u32),
    /// This rank's child failed and left its member running.
    Wrapper(u32),
    /// This rank's child failed, but nobody waits for it.
    Alone(u32),
}

pub struct Ranks<'a> {
    host: &'a Host,
    /// Whether the one OS process holds the whole job, so that it may exit when and how it likes.
    threads: bool,
    /// The job's rank of our first.
    first: u32,
    ranks: Vec<Rank>,
    any_member: bool,
    first_absent: Option<u32>,
    first_bad_status: Option<u8>,
}

impl<'a> Ranks<'a> {
    pub fn new(host: &'a Host, engine: Engine, first: u32) -> Self {
        let threads = engine == Engine::Pthread;
        Self {
            host,
            threads,
            first,
            ranks: Vec::new(),
            any_member: false,
            first_absent: None,
            first_bad_status: None,
        }
    }

    pub fn started(&self) -> Range<u32> {
        self.first..self.first + self.ranks.len() as u32
    }

    pub fn add(&mut self, child: Pid) {
        self.ranks.push(Rank { child, exit: None, member: None });
    }

    pub fn of_child(&self, pid: Pid) -> Option<u32> {
        self.ranks
            .iter()
            .position(|rank| rank.child == pid && rank.exit.is_none())
            .map(|index| self.first + index as u32)
    }

    pub fn any_running(&self) -> bool {
        self.ranks.iter().any(|rank| rank.exit.is_none() || rank.running_member().is_some())
    }

    pub fn running_member(&self, rank: u32) -> Option<&Process> {
        self.ranks[(rank - self.first) as usize].running_member()
    }

    /// Whether `rank` can have no further member. On threads, a script may run one program after another.
    pub fn is_spent(&self, rank: u32) -> bool {
        !self.threads && self.ranks[(rank - self.first) as usize].member.is_some()
    }

    pub fn attach(&mut self, rank: u32, member: Member) -> Option<Failure> {
        self.ranks[(rank - self.first) as usize].member = Some(member);
        self.any_member = true;
        self.first_absent.map(Failure::Absent)
    }

    pub fn member_ended(&mut self, rank: u32) -> Option<Failure> {
        self.ranks[(rank - self.first) as usize].member.as_mut()?.running = false;
        (!self.threads && !self.host.has_finished(rank)).then_some(Failure::Unfinished(rank))
    }

    pub fn child_ended(&mut self, rank: u32, exit: Exit) -> Option<Failure> {
        let entry = &mut self.ranks[(rank - self.first) as usize];
        entry.exit = Some(exit);
        let failed = exit != Exit::SUCCESS;
        if failed {
            self.first_bad_status.get_or_insert(exit.status());
        }
        if entry.running_member().is_some() {
            failed.then_some(Failure::Wrapper(rank))
        } else if self.threads || entry.member.is_some() {
            matches!(exit, Exit::Signal(_)).then_some(Failure::Alone(rank))
        } else {
            self.first_absent.get_or_insert(rank);
            if self.any_member { Some(Failure::Absent(rank)) } else { failed.then_some(Failure::Alone(rank)) }
        }
    }

    /// Signals each rank's program. A wrapper whose member has come is left to report on it.
    pub fn signal(&self, signal: Signal) {
        for rank in &self.ranks {
            if let Some(member) = rank.running_member() {
                member.signal(signal);
            } else if rank.exit.is_none() && (rank.member.is_none() || self.threads) {
                // It may have become another user's.
                let _ = kill_process(rank.child, os::for_rustix(signal));
            }
        }
    }

    /// For a job that ended in order.
    pub fn status(&self) -> u8 {
        let first = self.ranks[0].exit.filter(|&exit| exit != Exit::SUCCESS);
        first.map(Exit::status).or(self.first_bad_status).unwrap_or(0)
    }

    pub fn judge(&self, failure: Failure, name: &dyn Fn(u32) -> String) -> Verdict {
        let (Failure::Unfinished(rank)
        | Failure::Absent(rank)
        | Failure::Wrapper(rank)
        | Failure::Alone(rank)) = failure;
        let Rank { exit, member, .. } = &self.ranks[(rank - self.first) as usize];
        let who = name(rank);
        match failure {
            Failure::Unfinished(_) => {
                // A wrapper need not pass the status on.
                let own = member.as_ref().and_then(|member| member.process.wait_status()).map(Exit::from_raw);
                Verdict::failure(&who, own.or(*exit), " before it had finished")
            }
            Failure::Absent(_) => Verdict::failure(&who, *exit, " without joining the job"),
            Failure::Wrapper(_) => Verdict::failure(&format!("the wrapper of {who}"), *exit, ""),
            Failure::Alone(_) => Verdict::failure(&who, *exit, ""),
        }
    }
}

impl Rank {
    fn running_member(&self) -> Option<&Process> {
        self.member.as_ref().filter(|member| member.running).map(|member| &member.process)
    }
}
