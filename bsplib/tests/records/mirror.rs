//! A transport whose peers send back what they get, which is what peers in the same program would send.
//! On the way the tape damages letters, or replaces them. So it knows nothing of their format.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use lpf_core::{Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport, TransportError};

use super::poison::assert_clean;
use super::tape::Tape;

/// What the end of the job unwinds with.
pub struct Aborted;

#[derive(Clone, Copy, PartialEq)]
enum Lending {
    Never,
    Mapped,
    Pulled,
    Refused,
}

pub struct Mirror {
    tape: Tape,
    pid: Pid,
    nprocs: Pid,
    limits: Limits,
    lending: Lending,
    letters: BTreeMap<Pid, Vec<u8>>,
    lent: Vec<Span>,
}

impl Mirror {
    pub fn new(tape: Tape) -> Self {
        let nprocs = 2 + tape.below(2) as Pid;
        let lending = tape.pick(&[Lending::Never, Lending::Mapped, Lending::Pulled, Lending::Refused]);
        let letter = tape.pick(&[1 << 16, 256]);
        let limits =
            Limits { letter, total: letter, release: lending != Lending::Pulled || tape.below(2) == 0 };
        let pid = tape.below(nprocs as usize) as Pid;
        Self { tape, pid, nprocs, limits, lending, letters: BTreeMap::new(), lent: Vec::new() }
    }

    fn damage(&mut self, flags: &mut Flags) {
        let tape = &self.tape;
        let peer = (self.pid + 1 + tape.below(self.nprocs as usize - 1) as Pid) % self.nprocs;
        let letter = self.letters.entry(peer).or_default();
        let at = tape.below(letter.len() + 1);
        let mut overwrite =
            |bytes: &[u8]| letter[at..].iter_mut().zip(bytes).for_each(|(old, new)| *old = *new);
        match tape.below(10) {
            0 | 1 => overwrite(&tape.bytes(1)),
            2 => overwrite(&tape.pick(&[0, Loan::DIRECT, Loan::REFUSED, 1 << 63]).to_ne_bytes()),
            3 => letter.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 1 << tape.below(8)),
            4 => letter.truncate(at),
            5 => drop(letter.splice(at..at, tape.bytes(tape.below(64)))),
            6 => letter.extend_from_within(at..),
            7 => *letter = tape.bytes(tape.below(256)),
            8 => flags.bits |= 1 << tape.below(16),
            _ => flags.digest = u64::MAX,
        }
    }

    /// Like an adapter, it lets a peer read only what has been lent.
    fn has_lent(&self, span: Span) -> bool {
        self.lent.iter().any(|lent| lent.addr <= span.addr && span.end() <= lent.end())
    }
}

// SAFETY: it reads the letters and what has been lent, and writes the destinations of pulls. That its letters
// are wrong is what the core must survive.
unsafe impl Transport for Mirror {
    fn name(&self) -> &'static str {
        "mirror"
    }

    fn pid(&self) -> Pid {
        self.pid
    }

    fn nprocs(&self) -> Pid {
        self.nprocs
    }

    fn node_of(&self, pid: Pid) -> Pid {
        pid
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    unsafe fn exchange(
        &mut self,
        mut flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags, TransportError> {
        assert!(outgoing.iter().map(|letter| letter.bytes.len).sum::<usize>() <= self.limits.total);
        self.letters.clear();
        for &Letter { peer, bytes } in outgoing {
            assert!(peer < self.nprocs && peer != self.pid && bytes.len > 0);
            // SAFETY: the caller's promise.
            let bytes = unsafe { bytes.bytes() };
            assert_clean(bytes);
            assert!(self.letters.insert(peer, bytes.to_vec()).is_none(), "two letters go to one peer");
        }
        while self.tape.below(4) == 3 {
            self.damage(&mut flags);
        }
        let letters = self.letters.iter().filter(|(_, bytes)| !bytes.is_empty());
        incoming.extend(letters.map(|(&peer, bytes)| Letter { peer, bytes: Span::of(bytes) }));
        Ok(flags)
    }

    fn prefers_loan(&self, _peer: Pid, _source: Span, _volume: usize) -> bool {
        self.lending != Lending::Never
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result<(), TransportError> {
        for loan in loans {
            loan.key = if self.lending == Lending::Refused { Loan::REFUSED } else { 0 };
            self.lent.push(loan.span);
        }
        Ok(())
    }

    fn map(&mut self, loan: &Loan) -> Option<usize> {
        (self.lending == Lending::Mapped && self.has_lent(loan.span)).then_some(loan.span.addr)
    }

    unsafe fn pull(&mut self, borrowed: &[Loan], pulls: &mut Vec<Pull>) -> Result<(), TransportError> {
        let mut untouchable = self.lent.clone();
        pulls.retain(|pull| {
            assert!(!untouchable.iter().any(|span| span.overlaps(pull.into)), "a pull overlaps");
            untouchable.push(pull.into);
            let source = borrowed[pull.loan].span.get(pull.skip, pull.into.len).expect("a part of its loan");
            let is_served = self.has_lent(source);
            if is_served {
                // SAFETY: the source is lent, and the caller vouches for the destination.
                unsafe { source.copy_to(pull.into.addr) };
            }
            !is_served
        });
        Ok(())
    }

    fn end_loans(&mut self) -> Result<(), TransportError> {
        self.lent.clear();
        Ok(())
    }

    fn abort(&self, _status: i32) -> ! {
        // Unlike a panic, this does not run the hook by which a fuzzer notices failures.
        std::panic::resume_unwind(Box::new(Aborted))
    }
}
