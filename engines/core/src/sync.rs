//! The sync as a context's caller sees it: who is told, what a fault does, and what is left afterwards.
#![allow(unsafe_code)]

use crate::agreement::Agreement;
use crate::context::{Health, suspended};
use crate::courier::Courier;
use crate::queue::Queue;
use crate::superstep::{Step, Transit};
use crate::{Context, Error, Flags, Occasion, Result};

/// A spike's memory is given back after this many supersteps without another.
const SPIKE_PATIENCE: u32 = 16;

/// Whether the processes gave [`Context::sync_if_agreed`] the same token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Tokens {
    /// They did, and the superstep is over.
    Agreed,
    /// They did not, and nothing has happened: the requests are still queued.
    Differed,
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
        if self.observer.is_some() || self.inspector.is_some() {
            return self.watched_sync(token);
        }
        let outcome = self.try_superstep(token);
        self.end_superstep(&outcome);
        outcome
    }

    #[cold]
    #[inline(never)]
    fn watched_sync(&mut self, token: u64) -> Result<Tokens> {
        self.tell_waiting();
        let inspector = self.inspector.clone();
        inspector.iter().for_each(|inspector| inspector.before_sync(self));
        let outcome = self.try_superstep(token);
        if let Some(inspector) = inspector.filter(|_| outcome != Ok(Tokens::Differed)) {
            inspector.emptied();
            inspector.after_sync();
        }
        self.end_superstep(&outcome);
        // A fault that is found late does not keep its process from meeting: its peers cannot know of it yet.
        if outcome != Ok(Tokens::Differed) && !matches!(self.health, Health::Failed(_)) {
            self.tell_met(Occasion::Sync);
        }
        self.tell_computing();
        outcome
    }

    #[inline(always)]
    fn try_superstep(&mut self, token: u64) -> Result<Tokens> {
        let (Health::Sound, Some(courier)) = (&self.health, &mut self.courier) else {
            return Err(self.sync_unsound());
        };
        let flags = Flags::STAYING | Flags::SYNCING | Flags::agreeing_on(self.agreement.digest() ^ token);
        let (slots, queue, inboxes, transit) =
            (&self.slots, &mut self.queue, &mut self.inboxes, &mut self.transit);

        let guard = AbortOnUnwind;
        // SAFETY: the context is sound, so every request is backed by the promise given with its slot or
        // area, or by the ledger. Only a failed context holds requests whose memory may have gone.
        let seen = unsafe { Step { courier, slots, queue, inboxes, transit }.run(flags) };
        std::mem::forget(guard);

        match seen {
            Ok(seen) if self.transit.fault.is_none() && !seen.shows_trouble() => Ok(Tokens::Agreed),
            Ok(seen) => self.after_trouble(seen),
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
    fn after_trouble(&mut self, seen: Flags) -> Result<Tokens> {
        if let Some(fault) = self.transit.fault.take() {
            // Its messages may be incomplete.
            self.inboxes = Default::default();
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
    fn end_superstep(&mut self, outcome: &Result<Tokens>) {
        if matches!(outcome, Ok(Tokens::Differed)) {
            return;
        }
        if !self.queue.is_empty() {
            self.transit.weigh(self.queue.clear());
        }
        self.agreement = Agreement::default();
        self.superstep += 1;
        if self.ledger.awaits_sync() || self.transit.spike_age.is_some() {
            self.give_back_memory();
        }
    }

    /// Forgets the queued requests.
    #[inline]
    pub fn drop_requests(&mut self) {
        if let Some(inspector) = &self.inspector {
            inspector.emptied();
        }
        self.transit.weigh(self.queue.clear());
    }

    #[cold]
    fn give_back_memory(&mut self) {
        self.settle_ledger();
        self.transit.spike_age = self.transit.spike_age.map(|age| age + 1);
        if self.transit.spike_age > Some(SPIKE_PATIENCE) {
            self.queue = Queue::new(self.nprocs());
            self.inboxes.give_back_memory();
            self.transit = Transit::new(self.transit.checks_conflicts);
            self.courier.iter_mut().for_each(Courier::give_back_memory);
            self.slots.give_back_memory();
            // glibc keeps freed memory resident as long as anything behind it is in use.
            #[cfg(target_env = "gnu")]
            // SAFETY: it has no preconditions.
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }
}
