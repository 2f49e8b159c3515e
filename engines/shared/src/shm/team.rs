//! The transport of a team of processes.
//!
//! A loan from the shared heap is mapped, as between threads. Any other is left to the core's staging, unless it
//! is long and the kernel's single copy is better and allowed.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::sync::Arc;

use lpf_core::{Block, Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport, TransportError};
use lpf_job::{Engine, Spin};
use memmap2::MmapRaw;

use super::directory::Summons;
use super::heap::{Piece, Views};
use super::{Member, remote};
use crate::board::{Board, LIMITS, Shape};
use crate::mailbox::Mailbox;
use crate::threads::LEND_FROM;

/// The key of a loan of private memory. Any other is an offset in the job's file, past the directory.
const PRIVATE: u64 = 0;
/// The kernel takes about 1 µs a call and pins page by page, so up to here a letter's copies are faster.
const LEND_PRIVATE_FROM: usize = 128 << 10;
/// Below this, streaming through the mailboxes is always faster than the kernel's single copy.
const READ_PRIVATE_FROM: usize = 1 << 20;
/// An owner streams 1 MiB in 32 µs, where its borrower's kernel takes 94 µs. But it serves one after the other,
/// and each piece takes an exchange, which is slow among processes that share cores.
const STREAM_TO_AT_MOST: usize = 3;
/// A range of private memory must fill a few pages to be worth a loan.
const SHORTEST_PRIVATE_LOAN: usize = 8 << 10;

enum Memory {
    Leader(#[expect(dead_code, reason = "held for its drop")] Piece),
    Follower(#[expect(dead_code, reason = "held for its drop")] MmapRaw),
}

pub(super) struct Team {
    mailbox: Mailbox,
    member: Arc<Member>,
    /// By pid.
    ranks: Vec<Pid>,
    views: Vec<Views>,
    /// For each peer tried so far, the id by which its memory can be read, if it can.
    readable: HashMap<Pid, Option<libc::pid_t>>,
    memory: Memory,
}

/// A team's memory is its board, followed by the rank of each pid.
fn layout(nprocs: Pid) -> (usize, usize) {
    let board = Board::len(nprocs, Shape::for_team(nprocs));
    (board, board + nprocs as usize * size_of::<Pid>())
}

impl Team {
    pub fn lead(member: Arc<Member>, ranks: &[Pid]) -> Result<Self, TransportError> {
        let nprocs = ranks.len() as Pid;
        let (board, len) = layout(nprocs);
        let piece = member.heap.alloc(len)?;
        // SAFETY: the piece is fresh, has room for the ranks, and nobody has been summoned to it yet.
        unsafe { Span::of(ranks).copy_to(piece.span().addr + board) };
        for (pid, &rank) in (0..).zip(ranks).skip(1) {
            member.directory.summon(rank, Summons { offset: piece.offset(), pid, nprocs });
        }
        // SAFETY: the piece was zeros, and the followers got the other pids.
        Ok(unsafe { Self::new(member, piece.span(), Memory::Leader(piece), 0, nprocs) })
    }

    pub fn follow(member: Arc<Member>) -> Result<Self, TransportError> {
        let Summons { offset, pid, nprocs } = member.directory.await_summons(member.spin);
        let map = member.heap.map(offset, layout(nprocs).1)?;
        // SAFETY: the leader set this memory up as in `lead`, and keeps it until this process departs.
        Ok(unsafe {
            Self::new(member, Span::new(map.as_mut_ptr(), map.len()), Memory::Follower(map), pid, nprocs)
        })
    }

    /// # Safety
    /// `memory` keeps `span` mapped, which is the team's memory, and no other process has this pid in it.
    unsafe fn new(member: Arc<Member>, mut span: Span, memory: Memory, pid: Pid, nprocs: Pid) -> Self {
        let shape = Shape::for_team(nprocs);
        // SAFETY: the caller's promise. The ranks were written before the summons, and never change.
        let (mailbox, ranks) = unsafe {
            let board = Board::at(span.take(layout(nprocs).0), nprocs, shape);
            let ranks = std::slice::from_raw_parts(span.ptr().cast::<Pid>(), nprocs as usize);
            (Mailbox::new(board, shape, pid, nprocs, member.spin), ranks.to_vec())
        };
        let views = ranks.iter().map(|_| Views::default()).collect();
        Self { mailbox, member, ranks, views, readable: HashMap::new(), memory }
    }

    /// Returns whether the pulls, all from one owner and within one call's limits, have been served.
    ///
    /// # Safety
    /// As for [`Transport::pull`].
    unsafe fn read_through_kernel(&mut self, borrowed: &[Loan], pulls: &[Pull]) -> bool {
        let owner = borrowed[pulls[0].loan].peer;
        let identity = || self.member.directory.identity(self.ranks[owner as usize]).readable_as();
        let Some(id) = *self.readable.entry(owner).or_insert_with(identity) else { return false };
        // SAFETY: the caller's promise.
        unsafe {
            remote::read(id, pulls.iter().map(|pull| (borrowed[pull.loan].span.addr + pull.skip, pull.into)))
        }
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        match self.memory {
            // A follower may still be reading the last exchange, which freeing the piece would wipe.
            Memory::Leader(_) => self.member.directory.await_departures(self.nprocs() - 1, self.member.spin),
            Memory::Follower(_) => self.member.directory.depart(self.ranks[0]),
        }
    }
}

// SAFETY: the mailbox makes the exchange; a mapped loan is the owner's very pages; pulls write only their
// destinations; fast memory is a fresh piece of the heap.
unsafe impl Transport for Team {
    fn name(&self) -> &'static str {
        Engine::Shm.name()
    }

    fn pid(&self) -> Pid {
        self.mailbox.pid()
    }

    fn nprocs(&self) -> Pid {
        self.mailbox.nprocs()
    }

    fn node_of(&self, _pid: Pid) -> Pid {
        0
    }

    fn limits(&self) -> Limits {
        LIMITS
    }

    unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.mailbox.exchange(flags, outgoing, incoming) })
    }

    fn prefers_loan(&self, _peer: Pid, source: Span, volume: usize) -> bool {
        volume >= LEND_PRIVATE_FROM && source.len >= SHORTEST_PRIVATE_LOAN
            || volume >= LEND_FROM && self.member.heap.locator()(source).is_some()
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result<(), TransportError> {
        let locate = self.member.heap.locator();
        let borrowers = loans.chunk_by(|a, b| a.peer == b.peer).count();
        let streams_all = self.member.spin == Spin::Fast && borrowers <= STREAM_TO_AT_MOST;
        for loan in loans {
            let is_streamed = streams_all || loan.span.len < READ_PRIVATE_FROM;
            loan.key = locate(loan.span).unwrap_or(if is_streamed { Loan::REFUSED } else { PRIVATE });
        }
        Ok(())
    }

    fn map(&mut self, loan: &Loan) -> Option<usize> {
        let peer = loan.peer as usize;
        self.views[peer].locate(&self.member.heap, self.ranks[peer], loan.key, loan.span.len)
    }

    unsafe fn pull(&mut self, borrowed: &[Loan], pulls: &mut Vec<Pull>) -> Result<(), TransportError> {
        pulls.sort_by_key(|pull| borrowed[pull.loan].peer);
        let mut unserved = Vec::new();
        let (mut count, mut bytes) = (0, 0);
        let one_call = |previous: &Pull, next: &Pull| {
            (count, bytes) = (count + 1, bytes + previous.into.len);
            let joins = borrowed[previous.loan].peer == borrowed[next.loan].peer
                && count < remote::MOST_RANGES
                && bytes + next.into.len <= remote::MOST_BYTES;
            if !joins {
                (count, bytes) = (0, 0);
            }
            joins
        };
        for batch in pulls.chunk_by(one_call) {
            // SAFETY: the caller's promise.
            if !unsafe { self.read_through_kernel(borrowed, batch) } {
                unserved.extend_from_slice(batch);
            }
        }
        *pulls = unserved;
        Ok(())
    }

    fn fast_memory(&mut self, len: usize) -> Option<Block> {
        // Anything shorter is hardly ever lent, and would waste a mapping.
        let piece = (len >= LEND_FROM).then(|| self.member.heap.alloc(len).ok())??;
        // SAFETY: the piece is zeros, page-aligned, and mapped until it is dropped.
        Some(unsafe { Block::from_owner(piece.span(), piece) })
    }
}
