//! The `pthread` engine. Threads share an address space, so a loan is just its address.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use lpf_core::{Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport, TransportError};
use lpf_job::{Engine, Spin};
use memmap2::{MmapOptions, MmapRaw};

use crate::board::{Board, LIMITS, Shape};
use crate::mailbox::Mailbox;

/// A loan saves two copies and costs an exchange, which pays from about this many bytes to one peer.
pub(crate) const LEND_FROM: usize = 12 << 10;

/// The mailboxes of a team of threads, each of which takes its own seat.
#[derive(Clone)]
pub struct ThreadTeam(Arc<Shared>);

struct Shared {
    memory: MmapRaw,
    taken: Vec<AtomicBool>,
    spin: Spin,
}

impl ThreadTeam {
    /// Mailboxes for `nprocs` threads.
    pub fn new(nprocs: Pid, spin: Spin) -> std::io::Result<Self> {
        let len = Board::len(nprocs, Shape::for_team(nprocs));
        let memory = MmapOptions::new().len(len).no_reserve_swap().map_anon()?.into();
        Ok(Self(Arc::new(Shared {
            memory,
            taken: (0..nprocs).map(|_| AtomicBool::new(false)).collect(),
            spin,
        })))
    }

    /// The transport of thread `pid`, unless that is out of range or has been taken.
    pub fn seat(&self, pid: Pid) -> Option<Box<dyn Transport>> {
        self.seat_as(Engine::Pthread, pid)
    }

    /// Like [`ThreadTeam::seat`], for an engine of which these threads are a part.
    pub fn seat_as(&self, engine: Engine, pid: Pid) -> Option<Box<dyn Transport>> {
        let Shared { memory, taken, spin } = &*self.0;
        if taken.get(pid as usize)?.swap(true, Ordering::Relaxed) {
            return None;
        }
        let nprocs = taken.len() as Pid;
        let shape = Shape::for_team(nprocs);
        // SAFETY: the mapping was fresh and of this size, the seat keeps it alive, and the pid was free.
        let mailbox = unsafe {
            let board = Board::at(Span::new(memory.as_mut_ptr(), memory.len()), nprocs, shape);
            Mailbox::new(board, shape, pid, nprocs, *spin)
        };
        Some(Box::new(Seat { mailbox, engine, _team: self.clone() }))
    }
}

struct Seat {
    mailbox: Mailbox,
    engine: Engine,
    _team: ThreadTeam,
}

// SAFETY: the mailbox makes the exchange, and all seats of a team are in one address space.
unsafe impl Transport for Seat {
    fn name(&self) -> &'static str {
        self.engine.name()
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

    fn prefers_loan(&self, _peer: Pid, _source: Span, volume: usize) -> bool {
        volume >= LEND_FROM
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result<(), TransportError> {
        loans.iter_mut().for_each(|loan| loan.key = Loan::DIRECT);
        Ok(())
    }

    fn map(&mut self, loan: &Loan) -> Option<usize> {
        loan.direct_address()
    }

    /// Every loan is mapped, so there is never a pull.
    unsafe fn pull(&mut self, _borrowed: &[Loan], _pulls: &mut Vec<Pull>) -> Result<(), TransportError> {
        Ok(())
    }
}
