//! A transport between threads that stand in for OS processes. It has small mailboxes, checks how it is
//! called, and keeps a record.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, ThreadId};

use lpf_core::{Anchor, Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport, TransportError};

const LIMITS: Limits = Limits { letter: 1000, total: 1500, release: true };
const LEND_FROM: usize = 4096;
/// Loans of this length are refused.
pub const REFUSED: usize = 30_001;
/// Pulls of this length are left to the core.
pub const UNSERVED: usize = 30_002;
/// Lending this length is an error.
pub const BROKEN: usize = 30_003;

/// What all processes together have asked for.
#[derive(Debug, Default)]
pub struct Record {
    pub exchanges: usize,
    pub letter_bytes: usize,
    pub pulled_bytes: usize,
    pub loan_calls: usize,
    pub unanchored: usize,
    /// Each with its owner.
    pub open_loans: Vec<(Pid, Loan)>,
}

pub struct Recorder {
    threads: Box<dyn Transport>,
    record: Arc<Mutex<Record>>,
    maker: ThreadId,
}

impl Recorder {
    pub fn new(threads: Box<dyn Transport>, record: Arc<Mutex<Record>>) -> Self {
        Self { threads, record, maker: thread::current().id() }
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        assert_eq!(thread::current().id(), self.maker, "only one thread calls the inner transport");
        self.record.lock().unwrap()
    }
}

// SAFETY: all is in one address space, and a pull reads only a loan that is open.
unsafe impl Transport for Recorder {
    fn name(&self) -> &'static str {
        "recorder"
    }

    fn pid(&self) -> Pid {
        self.threads.pid()
    }

    fn nprocs(&self) -> Pid {
        self.threads.nprocs()
    }

    fn node_of(&self, pid: Pid) -> Pid {
        pid % 2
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
        let total: usize = outgoing.iter().map(|letter| letter.bytes.len).sum();
        assert!(total <= LIMITS.total && outgoing.iter().all(|letter| letter.bytes.len <= LIMITS.letter));
        self.record().exchanges += 1;
        self.record().letter_bytes += total;
        // SAFETY: the caller's promise.
        unsafe { self.threads.exchange(flags, outgoing, incoming) }
    }

    fn prefers_loan(&self, _peer: Pid, source: Span, _volume: usize) -> bool {
        assert_eq!(thread::current().id(), self.maker);
        source.len >= LEND_FROM
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result<(), TransportError> {
        let mut record = self.record();
        record.loan_calls += 1;
        for loan in loans {
            loan.key = match loan.span.len {
                BROKEN => return Err("the cable is cut".into()),
                REFUSED => Loan::REFUSED,
                _ => record.open_loans.len() as u64,
            };
            record.unanchored += usize::from(loan.anchor == Anchor::NONE);
            record.open_loans.push((self.pid(), *loan));
        }
        Ok(())
    }

    unsafe fn pull(&mut self, borrowed: &[Loan], pulls: &mut Vec<Pull>) -> Result<(), TransportError> {
        let mut record = self.record();
        record.loan_calls += 1;
        for pull in pulls.extract_if(.., |pull| pull.into.len != UNSERVED) {
            let Loan { peer, span, key, .. } = borrowed[pull.loan];
            let mut open =
                record.open_loans.iter().map(|(owner, lent)| (*owner, lent.peer, lent.span, lent.key));
            assert!(open.any(|lent| lent == (peer, self.pid(), span, key)), "a pull names an open loan");
            // SAFETY: the loan is open, and the caller vouches for the destination.
            unsafe { span.get(pull.skip, pull.into.len).unwrap().copy_to(pull.into.addr) };
            record.pulled_bytes += pull.into.len;
            record.unanchored += usize::from(pull.anchor == Anchor::NONE);
        }
        Ok(())
    }

    fn end_loans(&mut self) -> Result<(), TransportError> {
        self.record().open_loans.retain(|&(owner, _)| owner != self.pid());
        Ok(())
    }
}
