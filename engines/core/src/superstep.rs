//! The protocol of a sync: one exchange for the requests, one for replies if there are gets, and one for the release
//! if there are loans.
//!
//! Failure travels only in the flags. A process with a fault still makes every exchange that the flags
//! call for, so no wait is ever interrupted.
#![allow(unsafe_code)]

use crate::arena::Arena;
use crate::courier::Courier;
use crate::delivery::{Delivery, Inboxes};
use crate::landing::Landing;
use crate::outbox::{Outbox, Route};
use crate::queue::{List, Queue};
use crate::slots::Slots;
use crate::wire::{Kind, Run};
use crate::{Error, Flags, Letter, Loan, Pull, Result, Span, TransportError, conflict, staging};

/// A buffer that passes this many bytes in one superstep counts as a spike.
const SPIKE: usize = 2 << 20;

/// The working memory of a sync, kept from one to the next.
#[derive(Default)]
pub(crate) struct Transit {
    requests: Outbox,
    replies: Outbox,
    /// The peers' puts, copied out of the mailboxes that the replies will overwrite.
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
                self.transit.requests.clear();
                self.courier.finish_delivery(seen, flags, Span::default())?
            } else {
                let flags = flags | self.write_requests()?;
                self.transit.requests.deliver(self.courier, flags)?
            };
            if seen != flags || self.transit.checks_conflicts || self.transit.requests.lends() {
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
                let raised = self.write_replies()?;
                seen |= self.transit.replies.deliver(self.courier, raised)?;
                self.weigh_arrivals(seen);
                if seen.has(Flags::FAILED) {
                    return self.end_loans(seen);
                }
            }
            let Transit { requests, replies, landing, .. } = &mut *self.transit;
            if requests.lends() || replies.lends() {
                landing.protect(requests.lent().chain(replies.lent()));
            }
            self.land(seen);
            if seen.has(Flags::LOANS) {
                self.pull()?;
                if self.courier.limits.release {
                    let flags = Flags::FAILED.when(self.transit.fault.is_some());
                    seen |=
                        staging::release(self.courier, &self.transit.landing, &self.transit.pulls, flags)?;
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

    /// Returns the flags that the requests raise.
    ///
    /// # Safety
    /// As for [`Step::run`].
    #[inline(always)]
    unsafe fn write_requests(&mut self) -> Result<Flags, TransportError> {
        let outbox = &mut self.transit.requests;
        outbox.clear();
        let mut raised = Flags::NONE;
        for (peer, lane) in self.queue.lanes() {
            let route = Route::new(peer, self.courier, self.slots);
            let gets = lane.list(List::Gets);
            raised |= Flags::GETS.when(!gets.is_empty());
            // SAFETY: the caller's promise.
            let written = unsafe {
                outbox.write_gets(gets).and_then(|()| outbox.write_sends(route, lane.list(List::Sends)))
            };
            if let Err(error) = written {
                outbox.clear();
                self.transit.fault = Some(error);
                return Ok(Flags::FAILED);
            }
            outbox.close(route);
        }
        // SAFETY: the landing defers every write to lent memory until the loans have ended.
        raised |= unsafe { outbox.seal(&mut *self.courier.transport) }?;
        self.transit.weigh(self.transit.requests.len());
        Ok(raised)
    }

    /// Answers the gets that have arrived, and keeps the rest of each letter. Returns the flags raised.
    ///
    /// # Safety
    /// As for [`Step::run`]; the requests have just been delivered.
    unsafe fn write_replies(&mut self) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise.
        if let Err(error) = unsafe { self.answer_gets() } {
            self.transit.fault.get_or_insert(error);
        }
        let outbox = &mut self.transit.replies;
        if self.transit.fault.is_some() {
            outbox.clear();
            return Ok(Flags::FAILED);
        }
        // SAFETY: as in `write_requests`.
        let raised = unsafe { outbox.seal(&mut *self.courier.transport) }?;
        self.transit.weigh(self.transit.replies.len());
        Ok(raised)
    }

    /// # Safety
    /// As for [`Step::write_replies`].
    #[inline(always)]
    unsafe fn answer_gets(&mut self) -> Result {
        let Transit { replies, kept, kept_bytes, .. } = &mut *self.transit;
        for &Letter { peer, bytes } in &self.courier.incoming {
            let route = Route::new(peer, self.courier, self.slots);
            // SAFETY: the letters are valid until the next exchange, and the gets' sources by promise.
            unsafe {
                let (mut rest, mut after) = (bytes.bytes(), bytes.bytes());
                while let Some(gets) = Run::take(&mut after).filter(|run| run.target.kind() == Kind::Get) {
                    let slot = self.slots.find(gets.target.slot(), gets.first_offset(), gets.len);
                    let written = slot.and_then(|slot| replies.write_replies(route, &gets, slot));
                    written.map_err(|error| error.within(format_args!("a get by process {peer}")))?;
                    rest = after;
                }
                replies.close(route);
                if !rest.is_empty() {
                    kept.push(Letter { peer, bytes: kept_bytes.copy(Span::of(rest))? });
                }
            }
        }
        Ok(())
    }

    /// Lands the process's own gets first, and then the letters by ascending sender.
    ///
    /// # Safety
    /// As for [`Step::run`]. The latest delivery brought the replies if `seen` has gets, else the requests.
    #[inline(always)]
    unsafe fn land(&mut self, seen: Flags) {
        let (has_replies, has_loans) = (seen.has(Flags::GETS), seen.has(Flags::LOANS));
        let Transit { landing, kept, fault, .. } = &mut *self.transit;
        let Courier { transport, incoming, .. } = &mut *self.courier;
        let mut delivery =
            Delivery { slots: self.slots, landing, transport: &mut **transport, has_loans, fault };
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
        if landing.borrowed().is_empty() && !requests.lends_to_peers() && !replies.lends_to_peers() {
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
        if requests.lends_to_peers() || replies.lends_to_peers() {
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
