//! The protocol of a sync: one exchange for the requests, one for replies if there are gets, and one for the release
//! if there are loans.
//!
//! Failure travels only in the flags. A process with a fault still makes every exchange that the flags
//! call for, so no wait is ever interrupted.
#![allow(unsafe_code)]

use crate::arena::Arena;
use crate::courier::Courier;
use crate::delivery::Delivery;
use crate::inboxes::Inboxes;
use crate::landing::Landing;
use crate::lanes::List;
use crate::outbox::{Outbox, Route};
use crate::queue::Queue;
use crate::slots::Slots;
use crate::wire::{Kind, Run};
use crate::{Error, Flags, Letter, Loan, Pid, Pull, Result, Span, TransportError, conflict, staging};

/// A buffer that passes this many bytes in one superstep counts as a spike.
const SPIKE: usize = 2 << 20;
/// Requests leave once their letters have this many bytes, or within these bounds as many as fit one exchange.
/// So a process never holds its requests twice.
const FORWARD_FROM: (usize, usize) = (1 << 20, 16 << 20);

/// Why letters could not be written.
enum Setback {
    Fault(Error),
    Transport(TransportError),
}

/// The working memory of a sync, kept from one to the next.
#[derive(Default)]
pub(crate) struct Transit {
    requests: Outbox,
    replies: Outbox,
    /// The puts that wait for the replies, copied out if they lay in mailboxes that those overwrite.
    kept: Vec<Letter>,
    kept_bytes: Arena,
    landing: Landing,
    pulls: Vec<Pull>,
    /// The first fault that the sync has found.
    pub fault: Option<Error>,
    /// The supersteps since the latest spike, while its memory is held.
    pub spike_age: Option<u32>,
    pub checks_conflicts: bool,
}

impl Transit {
    pub fn new(checks_conflicts: bool) -> Self {
        Self { checks_conflicts, ..Self::default() }
    }

    /// Notes that a buffer has held this many bytes.
    #[inline(always)]
    pub fn weigh(&mut self, bytes: usize) {
        if bytes > SPIKE {
            self.spike_age = Some(0);
        }
    }
}

/// One sync, on the parts of the context that it needs. Calls that are not inlined take it by value, so that
/// the short paths can keep it in registers.
pub(crate) struct Step<'a> {
    pub courier: &'a mut Courier,
    pub slots: &'a Slots,
    pub queue: &'a mut Queue,
    pub inboxes: &'a mut Inboxes,
    pub transit: &'a mut Transit,
}

impl Step<'_> {
    /// Returns the flags that the sync has shown.
    ///
    /// # Safety
    /// The memory that this process's and its peers' requests name here is valid for them.
    #[inline(always)]
    pub unsafe fn run(mut self, flags: Flags) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise, which covers the whole sync.
        unsafe {
            let seen = if self.queue.is_empty() {
                let seen = self.courier.exchange(flags, &[])?;
                if seen == flags && self.courier.incoming.is_empty() {
                    return Ok(seen);
                }
                self.courier.finish_delivery(seen, flags, Span::default())?
            } else {
                let written = self.write_requests(flags);
                let flags = flags | self.raised_by(written, |transit| &mut transit.requests)?;
                self.transit.requests.deliver(self.courier, flags)?
            };
            if seen != flags || self.transit.checks_conflicts || !self.transit.landing.is_idle() {
                return self.run_in_full(seen);
            }
            self.land(Flags::NONE);
            Ok(seen)
        }
    }

    /// The rest of a sync that has gets, loans or trouble.
    ///
    /// # Safety
    /// As for [`Step::run`]; the requests have just been delivered.
    #[inline(never)]
    unsafe fn run_in_full(mut self, mut seen: Flags) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise. Nothing is written before all replies have been built or lent.
        unsafe {
            if seen.shows_trouble() {
                return self.end_loans(seen);
            }
            if self.transit.checks_conflicts {
                self.find_conflict();
            }
            self.weigh_arrivals(seen);
            let has_replies = seen.has(Flags::GETS);
            if has_replies {
                let written = self.write_replies(seen.has(Flags::PIECES));
                let raised = self.raised_by(written, |transit| &mut transit.replies)?;
                self.courier.change_rooms();
                seen |= self.transit.replies.deliver(self.courier, raised)?;
                self.courier.change_rooms();
                self.weigh_arrivals(seen);
                if seen.has(Flags::FAILED) {
                    return self.end_loans(seen);
                }
            }
            self.land(seen);
            if seen.has(Flags::LOANS) {
                self.pull()?;
                if self.courier.limits.release {
                    let flags = Flags::FAILED.when(self.transit.fault.is_some());
                    let Transit { landing, pulls, .. } = &mut *self.transit;
                    seen |= staging::release(self.courier, landing, pulls, flags)?;
                } else if !self.transit.pulls.is_empty() {
                    return Err("a loan has not been read".into());
                }
            }
            self.end_loans(seen)
        }
    }

    /// Letters that came in pieces were assembled in this process's own memory.
    #[inline(always)]
    fn weigh_arrivals(&mut self, seen: Flags) {
        if seen.has(Flags::PIECES) {
            self.transit.weigh(self.courier.incoming.iter().map(|letter| letter.bytes.len).sum());
        }
    }

    /// # Safety
    /// The requests have just been delivered.
    #[cold]
    unsafe fn find_conflict(&mut self) {
        // SAFETY: the letters are valid until the next exchange.
        let letters =
            self.courier.incoming.iter().map(|letter| (letter.peer, unsafe { letter.bytes.bytes() }));
        self.transit.fault = conflict::check(self.queue, self.slots, letters).err();
    }

    /// Returns the flags that the requests raise, other than for loans.
    ///
    /// # Safety
    /// As for [`Step::run`].
    #[inline(always)]
    unsafe fn write_requests(&mut self, flags: Flags) -> Result<Flags, Setback> {
        let Transit { requests: outbox, landing, .. } = &mut *self.transit;
        let (courier, slots) = (&mut *self.courier, self.slots);
        outbox.clear();
        let mut raised = Flags::NONE;
        for (peer, lane) in self.queue.lanes() {
            let is_own = peer == courier.pid;
            // SAFETY: the caller's promise, and the landing defers every write to lent memory.
            unsafe {
                for gets in lane.tape(List::Gets).runs() {
                    raised |= Flags::GETS;
                    outbox.write_gets(gets).map_err(Setback::Fault)?;
                    relieve(outbox, courier, peer, flags).map_err(Setback::Transport)?;
                }
                for mut sends in lane.tape(List::Sends).runs() {
                    while !sends.run.items.is_empty() {
                        let (transport, lent) = (&*courier.transport, &mut landing.lent);
                        let route = Route { peer, is_own, transport, slots, lent };
                        outbox.write_sends(route, &mut sends).map_err(Setback::Fault)?;
                        relieve(outbox, courier, peer, flags).map_err(Setback::Transport)?;
                    }
                }
            }
            outbox.close(peer, is_own);
        }
        Ok(raised)
    }

    /// Answers the gets that have arrived, and keeps the rest of each letter.
    ///
    /// # Safety
    /// As for [`Step::run`]; the requests have just been delivered.
    #[inline(always)]
    unsafe fn write_replies(&mut self, came_in_pieces: bool) -> Result<Flags, Setback> {
        let Transit { replies, kept, kept_bytes, landing, fault, .. } = &mut *self.transit;
        fault.take().map_or(Ok(()), |conflict| Err(Setback::Fault(conflict)))?;
        let (Courier { transport, incoming, pid, .. }, slots) = (&mut *self.courier, self.slots);
        for &Letter { peer, bytes } in &*incoming {
            let is_own = peer == *pid;
            // SAFETY: the letters are valid until the next exchange, and the gets' sources by promise. The
            // landing defers every write to lent memory.
            unsafe {
                let (mut rest, mut after) = (bytes.bytes(), bytes.bytes());
                while let Some(gets) = Run::take(&mut after).filter(|run| run.target.kind() == Kind::Get) {
                    let route =
                        Route { peer, is_own, transport: &**transport, slots, lent: &mut landing.lent };
                    let slot = slots.find(gets.target.slot(), gets.first_offset(), gets.len);
                    let written = slot.and_then(|slot| replies.write_replies(route, &gets, slot));
                    written
                        .map_err(|it| Setback::Fault(it.within(format_args!("a get by process {peer}"))))?;
                    if replies.has_many_loans() {
                        replies.seal(&mut **transport).map_err(Setback::Transport)?;
                    }
                    rest = after;
                }
                replies.close(peer, is_own);
                let mut bytes = Span::of(rest);
                if !(came_in_pieces || is_own || rest.is_empty()) {
                    bytes = kept_bytes.copy(bytes).map_err(Setback::Fault)?;
                }
                kept.extend((bytes.len > 0).then_some(Letter { peer, bytes }));
            }
        }
        Ok(Flags::NONE)
    }

    /// Makes an outbox ready for delivery, and returns the flags that go with it.
    ///
    /// # Safety
    /// As for [`Step::run`].
    #[inline(always)]
    unsafe fn raised_by(
        &mut self,
        written: Result<Flags, Setback>,
        outbox: impl Fn(&mut Transit) -> &mut Outbox,
    ) -> Result<Flags, TransportError> {
        let len = outbox(self.transit).len();
        self.transit.weigh(len);
        match written {
            // SAFETY: the landing defers every write to lent memory until the loans have ended.
            Ok(raised) => Ok(raised | unsafe { outbox(self.transit).seal(&mut *self.courier.transport) }?),
            Err(Setback::Fault(error)) => {
                outbox(self.transit).clear();
                self.transit.fault = Some(error);
                Ok(Flags::FAILED)
            }
            Err(Setback::Transport(error)) => Err(error),
        }
    }

    /// Lands the process's own gets first, and then the letters by ascending sender.
    ///
    /// # Safety
    /// As for [`Step::run`]. The latest delivery brought the replies if `seen` has gets, else the requests.
    #[inline(always)]
    unsafe fn land(&mut self, seen: Flags) {
        let (has_replies, has_loans) = (seen.has(Flags::GETS), seen.has(Flags::LOANS));
        let Transit { landing, kept, fault, .. } = &mut *self.transit;
        let Courier { transport, incoming, pid, .. } = &mut *self.courier;
        let mut delivery =
            Delivery { slots: self.slots, landing, transport: &mut **transport, pid: *pid, has_loans, fault };
        // SAFETY: the caller's promise. No owner ends its loans before the release.
        unsafe {
            if has_replies {
                delivery.land_replies(self.queue, incoming);
            }
            for &letter in if has_replies { &*kept } else { &*incoming } {
                delivery.land_letter(letter, self.queue, self.inboxes);
            }
        }
        if self.queue.unmet > 0 {
            delivery.report_unmet(self.queue);
        }
    }

    /// Has the transport copy what the landing could not. The pulls that it does not serve remain.
    ///
    /// # Safety
    /// As for [`Step::run`].
    unsafe fn pull(&mut self) -> Result<(), TransportError> {
        let Transit { requests, replies, landing, pulls, fault, .. } = &mut *self.transit;
        if landing.borrowed().is_empty() && !requests.lends_to_peers && !replies.lends_to_peers {
            return Ok(());
        }
        if let Err(error) = landing.take_pulls(pulls) {
            fault.get_or_insert(error);
        }
        let borrowed = landing.borrowed();
        let refused: Vec<_> = pulls.extract_if(.., |pull| borrowed[pull.loan].key == Loan::REFUSED).collect();
        // SAFETY: the landing has made the destinations disjoint, and turned them away from lent memory.
        unsafe { self.courier.transport.pull(borrowed, pulls) }?;
        pulls.extend(refused);
        Ok(())
    }

    /// Takes back the loans, writes what waited for that, and passes `seen` on.
    ///
    /// # Safety
    /// Nobody reads the loans any more: the release is over, or the flags told everyone not to start.
    #[inline(always)]
    unsafe fn end_loans(&mut self, seen: Flags) -> Result<Flags, TransportError> {
        let Transit { requests, replies, kept, kept_bytes, landing, pulls, .. } = &mut *self.transit;
        if std::mem::take(&mut requests.lends_to_peers) | std::mem::take(&mut replies.lends_to_peers) {
            self.courier.transport.end_loans()?;
        }
        // SAFETY: the caller's promise.
        let spare = if landing.is_idle() { 0 } else { unsafe { landing.finish() } };
        replies.clear();
        kept.clear();
        kept_bytes.clear();
        pulls.clear();
        self.transit.weigh(spare);
        Ok(seen)
    }
}

/// Keeps the outbox short in the middle of the letter for `peer`.
///
/// # Safety
/// As for [`Outbox::seal`].
#[inline(always)]
unsafe fn relieve(
    outbox: &mut Outbox,
    courier: &mut Courier,
    peer: Pid,
    flags: Flags,
) -> Result<(), TransportError> {
    let (least, most) = FORWARD_FROM;
    let is_full = outbox.len() > least && outbox.len() > courier.limits.total.min(most);
    // SAFETY: the caller's promise, and forwarding clears the outbox.
    unsafe {
        if is_full || outbox.has_many_loans() {
            outbox.seal(&mut *courier.transport)?;
        }
        if is_full {
            outbox.close(peer, peer == courier.pid);
            outbox.forward(courier, flags)?;
        }
    }
    Ok(())
}
