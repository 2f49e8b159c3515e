//! The sync: one exchange for the requests, one for replies if there are gets, and one for the release
//! if there are loans.
//!
//! Failure travels only in the flags. A process with a fault still makes every exchange that the flags
//! call for, so no wait is ever interrupted.
#![allow(unsafe_code)]

use crate::agreement::Agreement;
use crate::arena::Arena;
use crate::context::{Health, suspended};
use crate::courier::Courier;
use crate::delivery::{Delivery, Inboxes};
use crate::landing::Landing;
use crate::outbox::{Outbox, Route};
use crate::queue::{List, Queue};
use crate::slots::Slots;
use crate::wire::{Kind, Run};
use crate::{Context, Error, Flags, Letter, Loan, Pull, Result, Span, TransportError, conflict, staging};

/// A superstep whose buffers pass this many bytes counts as a spike.
const SPIKE: usize = 4 << 20;
/// A spike's memory is given back after this many supersteps without another.
const SPIKE_PATIENCE: u64 = 16;

/// Whether the processes gave [`Context::sync_if_agreed`] the same token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Tokens {
    /// They did, and the superstep is over.
    Agreed,
    /// They did not, and nothing has happened: the requests are still queued.
    Differed,
}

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
    /// The superstep after which all of this is freed, or 0.
    expiry: u64,
}

/// One sync, on the parts of the context that it needs.
struct Step<'a> {
    courier: &'a mut Courier,
    slots: &'a Slots,
    queue: &'a mut Queue,
    inboxes: &'a mut Inboxes,
    transit: &'a mut Transit,
    /// The first fault found in this sync.
    fault: Option<Error>,
    /// About how much memory the sync has used.
    weight: usize,
}

/// Peers may be reading this process's memory, so a bug must not unwind into code that frees it.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

impl Context {
    /// Carries out the requests of all processes, and ends the superstep.
    ///
    /// Whatever it returns, the queue is empty and nobody reads this process's memory any more.
    #[inline(always)]
    pub fn sync(&mut self) -> Result {
        match self.sync_if_agreed(0)? {
            Tokens::Agreed => Ok(()),
            Tokens::Differed => Err(self.fail_on_foreign_token()),
        }
    }

    /// Syncs if all processes give the same token. That lets a library report a mismatch in its own way.
    /// A plain sync gives the token 0.
    pub fn sync_if_agreed(&mut self, token: u64) -> Result<Tokens> {
        if let Some(observer) = &mut self.observer {
            observer.waiting(self.superstep);
        }
        let outcome = match self.queue.inspector() {
            None => self.try_superstep(token),
            Some(inspector) => self.try_inspected_superstep(&*inspector.clone(), token),
        };
        if !matches!(outcome, Ok(Tokens::Differed)) {
            self.end_superstep();
        }
        if let Some(observer) = &mut self.observer {
            observer.computing(self.superstep);
        }
        outcome
    }

    #[inline(always)]
    pub(crate) fn try_superstep(&mut self, token: u64) -> Result<Tokens> {
        let (Health::Sound, Some(courier)) = (&self.health, &mut self.courier) else {
            return Err(self.sync_unsound());
        };
        let flags = Flags::STAYING | Flags::agreeing_on(self.agreement.digest() ^ token);
        let (slots, queue, inboxes, transit) =
            (&self.slots, &mut self.queue, &mut self.inboxes, &mut self.transit);
        let mut step = Step { courier, slots, queue, inboxes, transit, fault: None, weight: 0 };

        let guard = AbortOnUnwind;
        // SAFETY: the context is sound, so every request is backed by the promise given with its slot or
        // area, or by the ledger. Only a failed context holds requests whose memory may have gone.
        let seen = unsafe { step.run(flags, self.checks_conflicts) };
        std::mem::forget(guard);

        let Step { fault, weight, .. } = step;
        if weight > SPIKE {
            self.transit.expiry = self.superstep + SPIKE_PATIENCE;
        }
        match seen {
            Ok(seen) if fault.is_none() && !seen.shows_trouble() => Ok(Tokens::Agreed),
            Ok(seen) => self.after_trouble(seen, fault),
            Err(error) => self.abort_on(self.sync_name(), &error),
        }
    }

    #[cold]
    fn sync_unsound(&mut self) -> Error {
        if self.courier.is_none() {
            return self.fail(self.sync_name(), suspended());
        }
        self.consult(self.sync_name(), &[]).expect_err("a context with a fault cannot consult")
    }

    #[cold]
    fn after_trouble(&mut self, seen: Flags, fault: Option<Error>) -> Result<Tokens> {
        if let Some(fault) = fault {
            // Its messages may be incomplete.
            self.inboxes.clear();
            self.fail(self.sync_name(), fault);
        }
        if seen.shows_trouble() {
            self.hold_inquest(Some(self.sync_name()));
        }
        self.fault().cloned().map_or(Ok(Tokens::Differed), Err)
    }

    #[cold]
    fn fail_on_foreign_token(&mut self) -> Error {
        let error = Error::new(crate::ErrorKind::Disagreement, "another process is in the sync of a library");
        let error = self.fail(self.sync_name(), error);
        self.drop_requests();
        error
    }

    #[inline(always)]
    fn end_superstep(&mut self) {
        if !self.queue.is_empty() {
            self.clear_queue();
        }
        if self.ledger.awaits_sync() {
            self.settle_ledger();
        }
        self.agreement = Agreement::default();
        self.superstep += 1;
        if self.superstep == self.transit.expiry {
            self.give_back_spike();
        }
    }

    /// Forgets the queued requests.
    #[inline]
    pub fn drop_requests(&mut self) {
        if let Some(inspector) = self.queue.inspector() {
            inspector.emptied();
        }
        self.clear_queue();
    }

    #[inline]
    fn clear_queue(&mut self) {
        if self.queue.clear() > SPIKE {
            self.transit.expiry = self.superstep + SPIKE_PATIENCE;
        }
    }

    #[cold]
    fn give_back_spike(&mut self) {
        let inspector = self.queue.inspector().cloned();
        self.queue = Queue::new(self.nprocs());
        self.queue.set_inspector(inspector);
        self.transit = Transit::default();
        self.courier.iter_mut().for_each(Courier::give_back_memory);
    }
}

impl Step<'_> {
    /// Returns the flags that the sync has shown.
    ///
    /// # Safety
    /// The memory that this process's and its peers' requests name here is valid for them.
    #[inline(always)]
    unsafe fn run(&mut self, flags: Flags, checks_conflicts: bool) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise, which covers the whole sync.
        unsafe {
            let raised = self.write_requests()?;
            let requests = &self.transit.requests;
            let seen = self.courier.deliver(flags | raised, requests.letters(), requests.own())?;
            if seen.shows_trouble() {
                return self.end_loans(seen);
            }
            if checks_conflicts {
                let letters = self.courier.incoming.iter().map(|letter| (letter.peer, letter.bytes.bytes()));
                self.fault = conflict::check(self.queue, self.slots, letters).err();
            }
            if seen.has(Flags::GETS | Flags::LOANS | Flags::PIECES) || self.transit.requests.lends() {
                return self.run_in_full(seen);
            }
            self.land(false);
            Ok(seen)
        }
    }

    /// The rest of a sync that has gets or loans.
    ///
    /// # Safety
    /// As for [`Step::run`]; the requests have just been delivered.
    #[inline(never)]
    unsafe fn run_in_full(&mut self, mut seen: Flags) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise. Nothing is written before all replies have been built or lent.
        unsafe {
            self.weight += self.courier.incoming.iter().map(|letter| letter.bytes.len).sum::<usize>();
            let has_replies = seen.has(Flags::GETS);
            if has_replies {
                let raised = self.write_replies()?;
                let replies = &self.transit.replies;
                seen |= self.courier.deliver(raised, replies.letters(), replies.own())?;
                if seen.has(Flags::FAILED) {
                    return self.end_loans(seen);
                }
            }
            let Transit { requests, replies, landing, .. } = &mut *self.transit;
            if requests.lends() || replies.lends() {
                landing.protect(requests.lent().chain(replies.lent()));
            }
            self.land(has_replies);
            if seen.has(Flags::LOANS) {
                self.pull()?;
                if self.courier.limits.release {
                    let flags = Flags::FAILED.when(self.fault.is_some());
                    seen |=
                        staging::release(self.courier, &self.transit.landing, &self.transit.pulls, flags)?;
                }
            }
            self.end_loans(seen)
        }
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
        if self.queue.is_empty() {
            return Ok(raised);
        }
        for (peer, lane) in self.queue.lanes() {
            let route = Route::new(peer, self.courier, self.slots);
            raised |= Flags::GETS.when(!lane.list(List::Gets).is_empty());
            for list in [List::Gets, List::Sends] {
                // SAFETY: the caller's promise.
                if let Err(error) = unsafe { outbox.write_requests(route, lane.list(list)) } {
                    outbox.clear();
                    self.fault = Some(error);
                    return Ok(Flags::FAILED);
                }
            }
            outbox.close(route);
        }
        self.weight += outbox.len();
        // SAFETY: the landing defers every write to lent memory until the loans have ended.
        unsafe { outbox.seal(&mut *self.courier.transport) }?;
        Ok(raised | Flags::LOANS.when(outbox.lends_to_peers()))
    }

    /// Answers the gets that have arrived, and keeps the rest of each letter. Returns the flags raised.
    ///
    /// # Safety
    /// As for [`Step::run`]; the requests have just been delivered.
    unsafe fn write_replies(&mut self) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise.
        if let Err(error) = unsafe { self.answer_gets() } {
            self.fault.get_or_insert(error);
        }
        let outbox = &mut self.transit.replies;
        if self.fault.is_some() {
            outbox.clear();
            return Ok(Flags::FAILED);
        }
        self.weight += outbox.len();
        // SAFETY: as in `write_requests`.
        unsafe { outbox.seal(&mut *self.courier.transport) }?;
        Ok(Flags::LOANS.when(outbox.lends_to_peers()))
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
                    let first = gets.items_of(0).next().map_or(0, |(offset, _)| offset);
                    let slot = self.slots.find(gets.target.slot(), first, gets.len);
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
    /// As for [`Step::run`]. The latest delivery brought the replies if `has_replies`, else the requests.
    #[inline(always)]
    unsafe fn land(&mut self, has_replies: bool) {
        let Transit { landing, kept, .. } = &mut *self.transit;
        let Courier { transport, incoming, .. } = &mut *self.courier;
        let mut delivery =
            Delivery { slots: self.slots, landing, transport: &mut **transport, fault: &mut self.fault };
        // SAFETY: the caller's promise. No owner ends its loans before the release.
        unsafe {
            if has_replies {
                delivery.land_replies(self.queue, incoming);
            }
            for &letter in if has_replies { &*kept } else { &*incoming } {
                delivery.land_letter(letter, self.queue, self.inboxes);
            }
        }
        delivery.check_expects(self.queue);
    }

    /// Has the transport copy what the landing could not. The pulls that it does not serve remain.
    ///
    /// # Safety
    /// As for [`Step::run`].
    unsafe fn pull(&mut self) -> Result<(), TransportError> {
        let Transit { requests, replies, landing, pulls, .. } = &mut *self.transit;
        if landing.borrowed().is_empty() && !requests.lends_to_peers() && !replies.lends_to_peers() {
            return Ok(());
        }
        if let Err(error) = landing.take_pulls(pulls) {
            self.fault.get_or_insert(error);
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
    #[inline(never)]
    unsafe fn end_loans(&mut self, seen: Flags) -> Result<Flags, TransportError> {
        let Transit { requests, replies, kept, kept_bytes, landing, pulls, .. } = &mut *self.transit;
        if requests.lends_to_peers() || replies.lends_to_peers() {
            self.courier.transport.end_loans()?;
        }
        if !landing.is_idle() {
            // SAFETY: the caller's promise.
            self.weight += unsafe { landing.finish() };
        }
        replies.clear();
        kept.clear();
        kept_bytes.clear();
        pulls.clear();
        Ok(seen)
    }
}
