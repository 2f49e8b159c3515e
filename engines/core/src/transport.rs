//! What an engine provides.
#![allow(unsafe_code)]

use crate::{Anchor, Block, Flags, Pid, Span};

/// Why a transport cannot go on. The core reports it and ends the job, since memory may still be in the
/// transport's hands.
pub type TransportError = Box<dyn std::error::Error>;

/// The bytes for one peer, or from one, in one exchange.
#[derive(Clone, Copy, Debug)]
pub struct Letter {
    /// The receiver of an outgoing letter; the sender of an incoming one.
    pub peer: Pid,
    /// Never empty.
    pub bytes: Span,
}

/// Memory that one peer may read until the sync ends.
#[derive(Clone, Copy, Debug)]
pub struct Loan {
    /// To its owner, the borrower; to its borrower, the owner.
    pub peer: Pid,
    /// In the owner's address space. Never empty, and at most [`Loan::MAX_LEN`].
    pub span: Span,
    /// Set by the owner's transport, for the borrower's.
    pub key: u64,
    /// To its owner, the slot that it lies in.
    pub anchor: Anchor,
}

impl Loan {
    /// The key of a loan that the transport cannot serve. Its bytes travel in letters instead.
    pub const REFUSED: u64 = u64::MAX;
    /// The key of a loan whose borrower shares the owner's address space, and so can map it as it is.
    pub const DIRECT: u64 = u64::MAX - 1;
    /// Shorter transfers always travel in a letter.
    pub const MIN_LEN: usize = 128;
    /// Longer transfers are split, which keeps counts within an `int` and within one system call.
    pub const MAX_LEN: usize = 1 << 30;

    /// Its address, if it is [direct](Loan::DIRECT). Only a peer in the same address space may be believed.
    #[inline]
    pub fn direct_address(&self) -> Option<usize> {
        (self.key == Self::DIRECT).then_some(self.span.addr)
    }
}

/// A part of a loan that is to be copied into local memory.
#[derive(Clone, Copy, Debug)]
pub struct Pull {
    /// The loan's index among those borrowed.
    pub loan: usize,
    /// Where the part starts in the loan.
    pub skip: usize,
    /// Where it goes.
    pub into: Span,
    /// The slot that `into` lies in.
    pub anchor: Anchor,
}

/// What a transport can take. The core splits anything larger over several exchanges.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most bytes in one letter.
    pub letter: usize,
    /// The most bytes in all letters that a process sends in one exchange; at least `letter`.
    pub total: usize,
    /// Whether an owner needs an exchange to learn that its loans have been read. If not,
    /// [`Transport::pull`] completes the owner's side too, and the transport refuses nothing.
    pub release: bool,
}

/// One process's means of moving bytes among a fixed set of processes.
///
/// The core never names the caller itself as a peer. In a sync it calls, in this order: `lend` and
/// `exchange` for the requests; the same for the replies, if any; `map` and `pull`; `exchange` for the
/// release; `end_loans`. After a failure it may skip from an `exchange` to `end_loans`, and then every
/// process does so, and makes another exchange before its sync returns.
///
/// # Safety
/// The core trusts an implementation to do what each method says, and to touch no other memory.
pub unsafe trait Transport {
    /// The engine's name, as `lpfrun -engine` spells it.
    fn name(&self) -> &'static str;

    /// The caller's number.
    fn pid(&self) -> Pid;

    /// The number of processes.
    fn nprocs(&self) -> Pid;

    /// The host that `pid` runs on. Hosts are numbered from 0 in the order of their lowest pids.
    fn node_of(&self, pid: Pid) -> Pid;

    /// Read once, when a context is made.
    fn limits(&self) -> Limits;

    /// Delivers `outgoing`, at most one letter a peer, and returns the OR of all processes' flags. No
    /// process returns before all have entered. The letters for the caller are pushed on `incoming` in
    /// any order, and their bytes stay valid until its next exchange.
    ///
    /// # Safety
    /// The outgoing bytes are readable until the call returns, and keep to [`Transport::limits`].
    unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags, TransportError>;

    /// Whether to lend `source` rather than copy it into the letter for `peer`. That letter would reach
    /// `volume` bytes with it and the transfers of the same size that follow, which get the same answer.
    fn prefers_loan(&self, peer: Pid, source: Span, volume: usize) -> bool;

    /// Makes the loans readable by their borrowers, and sets each one's key. They may overlap.
    ///
    /// # Safety
    /// Their memory stays readable and unchanged until [`Transport::end_loans`].
    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result<(), TransportError>;

    /// The address at which a borrowed loan can be read until the release, if it can be.
    fn map(&mut self, _borrowed: &Loan) -> Option<usize> {
        None
    }

    /// Carries out `pulls` and removes them. Those that it leaves travel in letters instead.
    ///
    /// It is called once in every sync in which the caller has lent or borrowed. `borrowed` holds each
    /// loan that was not mapped, also those that no pull names; no pull names a refused one.
    ///
    /// # Safety
    /// The destinations are writable, and disjoint from each other and from everything lent.
    unsafe fn pull(&mut self, borrowed: &[Loan], pulls: &mut Vec<Pull>) -> Result<(), TransportError>;

    /// Takes back all loans. Nobody reads them any more.
    fn end_loans(&mut self) -> Result<(), TransportError> {
        Ok(())
    }

    /// Zeroed memory, aligned to 64 bytes, if the engine has a kind that it moves faster than the heap.
    fn fast_memory(&mut self, _len: usize) -> Option<Block> {
        None
    }

    /// Ends the whole job with this exit status.
    fn abort(&self, status: i32) -> ! {
        exit_now(status)
    }
}

/// Ends this OS process without destructors or exit handlers, which could wait for a peer.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}
