//! Does the errands of all threads of an OS process, each kind in one call of the inner transport.
#![allow(unsafe_code)]

use std::sync::Arc;

use lpf_core::{Courier, Flags, Letter, Loan, Pull, Transport};

use crate::Result;
use crate::bundles::Bundles;
use crate::roster::Roster;

/// A thread's call of its transport, with the arguments. The leader skips what concerns other threads.
pub enum Errand<'a> {
    Exchange { flags: Flags, outgoing: &'a [Letter], incoming: &'a mut Vec<Letter> },
    Lend(&'a mut [Loan]),
    Pull { borrowed: &'a [Loan], pulls: &'a mut Vec<Pull> },
    EndLoans,
}

#[derive(Clone, Copy, PartialEq)]
enum Lent {
    Nothing,
    Unread,
    /// The next exchange is the release.
    BeingRead,
}

pub struct Leader {
    inner: Courier,
    roster: Arc<Roster>,
    bundles: Bundles,
    seen: Flags,
    lent: Lent,
    /// The threads' loans and pulls in one list each, with OS processes for peers.
    loans: Vec<Loan>,
    pulls: Vec<Pull>,
}

impl Leader {
    pub fn new(inner: Box<dyn Transport>, roster: Arc<Roster>) -> Self {
        let (bundles, (seen, loans, pulls)) = (Bundles::new(inner.nprocs()), Default::default());
        Self { inner: Courier::new(inner), roster, bundles, seen, lent: Lent::Nothing, loans, pulls }
    }

    /// The flags of the whole section in the latest exchange.
    pub fn seen(&self) -> Flags {
        self.seen
    }

    /// Does the errands about loans, which are all of one kind, or else the exchange.
    ///
    /// # Safety
    /// Each errand, by thread, keeps the promises of the transport's method of its name.
    pub unsafe fn serve(&mut self, errands: &mut [&mut Errand]) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            match errands.iter().find(|errand| !matches!(errand, Errand::Exchange { .. })) {
                Some(Errand::Lend(_)) => self.lend(errands),
                Some(Errand::Pull { .. }) => self.pull(errands),
                Some(Errand::EndLoans) => self.end_loans(),
                Some(Errand::Exchange { .. }) | None => self.exchange(errands),
            }
        }
    }

    /// # Safety
    /// As for [`Leader::serve`].
    unsafe fn exchange(&mut self, errands: &mut [&mut Errand]) -> Result {
        let (roster, mut all) = (&*self.roster, Flags::default());
        for (thread, errand) in (0..).zip(&*errands) {
            let Errand::Exchange { flags, outgoing, .. } = errand else { continue };
            all |= *flags;
            for letter in outgoing.iter().filter(|letter| roster.is_remote(letter.peer)) {
                let (process, from) = (roster.process_of(letter.peer), roster.pid_of(thread));
                // SAFETY: the caller's promise.
                self.bundles.add(process, from, letter.peer, unsafe { letter.bytes.bytes() })?;
            }
        }
        self.seen = self.bundles.exchange(&mut self.inner, all, |to, letter| {
            let thread = roster.thread_of(to).ok_or("a letter has reached the wrong OS process")?;
            if let Errand::Exchange { incoming, .. } = &mut *errands[thread as usize] {
                incoming.push(letter);
            }
            Ok(())
        })?;
        // Now or never: a thread that has its release may free what it lent, and meets nobody before that.
        if self.lent == Lent::BeingRead { self.end_loans() } else { Ok(()) }
    }

    /// # Safety
    /// As for [`Leader::serve`].
    unsafe fn lend(&mut self, errands: &mut [&mut Errand]) -> Result {
        let roster = &*self.roster;
        let mut remote: Vec<&mut Loan> = Vec::new();
        for errand in errands {
            if let Errand::Lend(loans) = errand {
                remote.extend(loans.iter_mut().filter(|loan| roster.is_remote(loan.peer)));
            }
        }
        self.loans.clear();
        self.loans.extend(remote.iter().map(|loan| Loan { peer: roster.process_of(loan.peer), ..**loan }));
        self.lent = Lent::Unread;
        // SAFETY: the caller's promise holds until the thread's `end_loans`, and the inner one precedes that.
        unsafe { self.inner.transport.lend(&mut self.loans) }?;
        remote.into_iter().zip(&self.loans).for_each(|(loan, lent)| loan.key = lent.key);
        Ok(())
    }

    /// # Safety
    /// As for [`Leader::serve`].
    unsafe fn pull(&mut self, errands: &mut [&mut Errand]) -> Result {
        let roster = &*self.roster;
        self.loans.clear();
        // Each thread's list, with the place where its loans start among all.
        let mut lists = Vec::new();
        for errand in errands {
            if let Errand::Pull { borrowed, pulls } = errand {
                let start = self.loans.len();
                self.loans
                    .extend(borrowed.iter().map(|&loan| Loan { peer: roster.process_of(loan.peer), ..loan }));
                self.pulls.extend(pulls.drain(..).map(|pull| Pull { loan: start + pull.loan, ..pull }));
                lists.push((start, pulls));
            }
        }
        if self.lent == Lent::Unread {
            self.lent = Lent::BeingRead;
        }
        // SAFETY: the caller's promise; what one thread writes in a superstep, no other may read or write.
        unsafe { self.inner.transport.pull(&self.loans, &mut self.pulls) }?;
        for unserved in self.pulls.drain(..) {
            let owner = lists.partition_point(|&(start, _)| start <= unserved.loan) - 1;
            let (start, pulls) = &mut lists[owner];
            pulls.push(Pull { loan: unserved.loan - *start, ..unserved });
        }
        Ok(())
    }

    fn end_loans(&mut self) -> Result {
        self.lent = Lent::Nothing;
        self.inner.transport.end_loans()
    }

    pub fn abort(&self, status: i32) -> ! {
        self.inner.transport.abort(status)
    }
}
