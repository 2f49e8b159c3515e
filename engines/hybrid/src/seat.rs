//! One thread's transport.
//!
//! All threads make every exchange, but only some lend or pull before it. So they first meet, each with its
//! errand. If any has come about loans, the leader serves those, and the others come again.
#![allow(unsafe_code)]

use std::sync::{Arc, Barrier};

use lpf_core::{Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport, exit_now};

use crate::Result;
use crate::leader::{Errand, Leader};
use crate::lending::Lending;
use crate::roster::Roster;

const NO_FLAGS: Flags = Flags { bits: 0, digest: 0 };
/// Raised at a meeting by a thread whose errand is not the exchange.
const ABOUT_LOANS: Flags = Flags { bits: 1, digest: 0 };

pub struct Seat {
    roster: Arc<Roster>,
    lending: Lending,
    /// Carries errands to the leader.
    meetings: Box<dyn Transport>,
    /// Carries letters between the threads, which must outlast any meeting.
    letters: Box<dyn Transport>,
    parting: Arc<Barrier>,
    /// Only thread 0 has it.
    leader: Option<Leader>,
    /// Whether another OS process has loans of this thread that no pull has followed yet.
    awaits_pull: bool,
    /// The letters to and from the other threads, by their numbers.
    nearby: [Vec<Letter>; 2],
    /// For the leader, where the others' errands are.
    notes: Vec<Letter>,
    errands: Vec<*mut Errand<'static>>,
}

impl Seat {
    pub fn new(
        roster: Arc<Roster>,
        lending: Lending,
        meetings: Box<dyn Transport>,
        letters: Box<dyn Transport>,
        parting: Arc<Barrier>,
        leader: Option<Leader>,
    ) -> Self {
        let (nearby, notes) = Default::default();
        Self {
            roster,
            lending,
            meetings,
            letters,
            parting,
            leader,
            awaits_pull: false,
            nearby,
            notes,
            errands: Vec::new(),
        }
    }

    /// Meets the other threads until the leader has taken up `errand`. If that is the exchange, the leader
    /// returns when it is done and the others at once: they must leave it alone until their next barrier.
    ///
    /// # Safety
    /// The errand keeps the promises of the transport's method of its name, and lives until that barrier.
    unsafe fn bring(&mut self, errand: *mut Errand) -> Result {
        // SAFETY: the caller's promise. The leader has the errands from one barrier to the next, during
        // which their threads only wait.
        unsafe {
            let is_about_loans = !matches!(*errand, Errand::Exchange { .. });
            let flags = if is_about_loans { ABOUT_LOANS } else { NO_FLAGS };
            let address = [errand.expose_provenance()];
            let note = self.leader.is_none().then_some(Letter { peer: 0, bytes: Span::of(&address) });
            loop {
                self.notes.clear();
                let seen = self.meetings.exchange(flags, note.as_slice(), &mut self.notes)?;
                if let Some(leader) = &mut self.leader {
                    self.errands.resize(self.roster.threads() as usize, errand.cast());
                    self.errands[0] = errand.cast();
                    for Letter { peer, bytes } in &self.notes {
                        let address = bytemuck::pod_read_unaligned(bytes.bytes());
                        self.errands[*peer as usize] = std::ptr::with_exposed_provenance_mut(address);
                    }
                    // A pointer and a reference have the same layout, and no two of these are equal.
                    leader.serve(&mut *(&raw mut self.errands[..] as *mut [&mut Errand]))?;
                }
                if seen == NO_FLAGS {
                    return Ok(());
                }
                // Without this barrier a thread could go on before its keys are set or its pulls are in.
                self.meetings.exchange(NO_FLAGS, &[], &mut self.notes)?;
                if is_about_loans {
                    return Ok(());
                }
            }
        }
    }
}

impl Drop for Seat {
    /// The letters of the last exchange lie in the leader's memory, where a slower thread may still read them.
    fn drop(&mut self) {
        self.parting.wait();
    }
}

// SAFETY: threads share an address space, and the leader passes each promise on to the inner transport. After
// an error of that one the other threads stay in their barrier, with their memory, until the job has ended.
unsafe impl Transport for Seat {
    fn name(&self) -> &'static str {
        self.letters.name()
    }

    fn pid(&self) -> Pid {
        self.roster.pid_of(self.letters.pid())
    }

    fn nprocs(&self) -> Pid {
        self.roster.nprocs()
    }

    fn node_of(&self, pid: Pid) -> Pid {
        self.roster.node_of(pid)
    }

    /// The leader cuts its bundles to the inner limits.
    fn limits(&self) -> Limits {
        self.letters.limits()
    }

    unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags> {
        let mut errand = Errand::Exchange { flags, outgoing, incoming };
        // SAFETY: the caller's promise; the barrier is the exchange below.
        unsafe { self.bring(&raw mut errand) }?;
        let flags = match self.leader {
            Some(ref leader) => leader.seen(),
            None => NO_FLAGS,
        };

        let Self { roster, nearby: [to, from], .. } = self;
        to.clear();
        from.clear();
        to.extend(
            outgoing
                .iter()
                .filter_map(|&letter| Some(Letter { peer: roster.thread_of(letter.peer)?, ..letter })),
        );
        // SAFETY: some of the caller's letters, under the same limits.
        let seen = unsafe { self.letters.exchange(flags, to, from) }?;
        incoming.extend(from.iter().map(|&letter| Letter { peer: roster.pid_of(letter.peer), ..letter }));
        Ok(seen)
    }

    fn prefers_loan(&self, peer: Pid, source: Span, volume: usize) -> bool {
        match self.roster.thread_of(peer) {
            Some(thread) => self.letters.prefers_loan(thread, source, volume),
            None => self.lending.prefers_loan(source, volume),
        }
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result {
        loans.iter_mut().for_each(|loan| loan.key = Loan::DIRECT);
        if !loans.iter().any(|loan| self.roster.is_remote(loan.peer)) {
            return Ok(());
        }
        self.awaits_pull = true;
        // SAFETY: the caller's promise.
        unsafe { self.bring(&mut Errand::Lend(loans)) }
    }

    fn map(&mut self, loan: &Loan) -> Option<usize> {
        loan.direct_address().filter(|_| !self.roster.is_remote(loan.peer))
    }

    /// Direct loans are mapped, so all that is borrowed comes from other OS processes.
    unsafe fn pull(&mut self, borrowed: &[Loan], pulls: &mut Vec<Pull>) -> Result {
        if !std::mem::take(&mut self.awaits_pull) && borrowed.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.bring(&mut Errand::Pull { borrowed, pulls }) }
    }

    /// After a pull, the leader has ended the loans along with the release. Without one the sync has failed,
    /// and the other threads are on their way to the exchanges that find out why.
    fn end_loans(&mut self) -> Result {
        if !std::mem::take(&mut self.awaits_pull) {
            return Ok(());
        }
        // SAFETY: every process has seen the failure, so nobody has started to read.
        unsafe { self.bring(&mut Errand::EndLoans) }
    }

    /// The leader may be computing, so another thread cannot wait for it. The launcher ends the rest.
    fn abort(&self, status: i32) -> ! {
        self.leader.as_ref().map_or_else(|| exit_now(status), |leader| leader.abort(status))
    }
}
