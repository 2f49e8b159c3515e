//! The transport of one section.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lpf_core::{Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport};

use crate::census::number_in_order;
use crate::exchange::{Direct, Sparse};
use crate::fabric::Fabric;
use crate::loans::Loans;
use crate::peers::Peers;
use crate::tuning::{DIRECT_TEAM, LOAN, LOAN_IN_FULL_LETTER, OUTGOING_LETTERS, letter_limit};
use crate::{Result, sys};

pub struct Team {
    fabric: Arc<Fabric>,
    closes_fabric: bool,
    peers: Peers,
    nodes: Vec<Pid>,
    /// The fabric's depth before this team was formed.
    outer_depth: u32,
    letter_limit: usize,
    exchange: Exchange,
    loans: Loans,
}

enum Exchange {
    Direct(Direct),
    Sparse(Sparse),
}

impl Team {
    /// `ranks` ascend and include the caller's. All members give the same `depth`, which exceeds that of any team that they are in.
    pub fn form(fabric: &Arc<Fabric>, ranks: Vec<Pid>, depth: u32) -> Self {
        let pid = ranks.binary_search(&fabric.rank).expect("a process is in its own team") as Pid;
        let (nprocs, max_message) = (ranks.len(), fabric.census.max_message);
        Self {
            nodes: number_in_order(ranks.iter().map(|&rank| fabric.census.hosts[rank as usize])),
            peers: Peers { comm: fabric.comm, pid, ranks },
            outer_depth: fabric.depth.swap(depth, Ordering::Relaxed),
            letter_limit: letter_limit(nprocs).min(max_message),
            exchange: match nprocs as Pid {
                nprocs @ ..=DIRECT_TEAM => Exchange::Direct(Direct::new(nprocs)),
                _ => Exchange::Sparse(Sparse::new(depth)),
            },
            loans: Loans::new(fabric.window, max_message),
            fabric: fabric.clone(),
            closes_fabric: false,
        }
    }

    /// The only team that `fabric` will have, of all its processes. Dropping it is collective.
    pub fn owning(fabric: &Arc<Fabric>) -> Self {
        let mut team = Self::form(fabric, (0..fabric.size()).collect(), 1);
        team.closes_fabric = true;
        team
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.fabric.depth.store(self.outer_depth, Ordering::Relaxed);
        if self.closes_fabric {
            self.fabric.close();
        }
    }
}

// SAFETY: every call completes all its requests before it succeeds, and after an error the core ends the job
// without freeing anything. Only lent bytes are attached, and `end_loans` detaches them.
unsafe impl Transport for Team {
    fn name(&self) -> &'static str {
        self.fabric.engine.name()
    }

    fn pid(&self) -> Pid {
        self.peers.pid
    }

    fn nprocs(&self) -> Pid {
        self.peers.count()
    }

    fn node_of(&self, pid: Pid) -> Pid {
        self.nodes[pid as usize]
    }

    fn limits(&self) -> Limits {
        Limits { letter: self.letter_limit, total: OUTGOING_LETTERS, release: self.fabric.window.is_some() }
    }

    unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags> {
        self.fabric.check_open()?;
        let patience = self.fabric.patience;
        let patience = if self.loans.are_being_read() { patience.sleepless() } else { patience };
        // SAFETY: the caller's promise.
        unsafe {
            match &mut self.exchange {
                Exchange::Direct(direct) => direct.exchange(&self.peers, patience, flags, outgoing, incoming),
                Exchange::Sparse(sparse) => sparse.exchange(&self.peers, patience, flags, outgoing, incoming),
            }
        }
    }

    fn prefers_loan(&self, _peer: Pid, source: Span, volume: usize) -> bool {
        source.len >= if volume > self.letter_limit { LOAN_IN_FULL_LETTER } else { LOAN }
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result {
        self.fabric.check_open()?;
        // SAFETY: the caller's promise.
        unsafe { self.loans.lend(loans) }
    }

    unsafe fn pull(&mut self, borrowed: &[Loan], pulls: &mut Vec<Pull>) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.loans.pull(&self.peers, self.fabric.patience, borrowed, pulls) }?;
        pulls.clear();
        Ok(())
    }

    fn end_loans(&mut self) -> Result {
        // SAFETY: the core calls this after the release, or when nobody has started to read.
        unsafe { self.loans.end() }
    }

    fn abort(&self, status: i32) -> ! {
        sys::abort(status)
    }
}
