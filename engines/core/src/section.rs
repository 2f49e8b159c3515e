//! The collective steps other than the sync: consulting, nesting and leaving.

use crate::agreement::{mix, name_digest};
use crate::context::{Health, suspended};
use crate::courier::Courier;
use crate::inquest::{self, Statement, Verdict};
use crate::{Context, Error, ErrorKind, Flags, Occasion, Pid, Result, Transport, TransportError};

impl Context {
    /// Exchanges letters outside any superstep, and leaves the queue as it is. All processes make the same
    /// `call`. Each gives at most one letter a peer, and gets those that are not empty, in pid order.
    ///
    /// It fails when a sync would.
    pub fn consult(&mut self, call: &'static str, letters: &[(Pid, &[u8])]) -> Result<Vec<(Pid, Vec<u8>)>> {
        if let Health::Failed(cause) = &self.health {
            return Err(cause.clone());
        }
        self.check_addressees(letters);
        let flags = Flags::STAYING | Flags::FAILED.when(self.fault().is_some());
        let flags = flags | Flags::agreeing_on(mix(name_digest(call), 0));
        let (seen, received) = self.with_courier(call, |courier| courier.correspond(flags, letters))?;
        if seen.shows_trouble() {
            self.hold_inquest(Some(call));
            let unexplained = || Error::new(ErrorKind::Disagreement, "the processes are in different calls");
            return Err(self.fault().cloned().unwrap_or_else(|| self.fail(call, unexplained())));
        }
        Ok(received)
    }

    pub(crate) fn check_addressees(&self, letters: &[(Pid, &[u8])]) {
        let mut peers: Vec<Pid> = letters.iter().map(|&(peer, _)| peer).collect();
        peers.sort_unstable();
        let distinct =
            peers.is_sorted_by(|a, b| a < b) && peers.last().is_none_or(|&last| last < self.nprocs());
        assert!(distinct, "letters go to distinct processes of the section");
    }

    /// Starts a section of the same processes in a fresh context. This one cannot sync until
    /// [`Context::end_nested`], and keeps its slots and requests.
    pub fn begin_nested(&mut self, call: &'static str) -> Result<Context> {
        self.tell_waiting();
        // Without this, a peer that syncs or leaves here would take the inner exchanges for its own.
        self.consult(call, &[]).inspect_err(|_| self.tell_computing())?;
        self.tell_met(Occasion::Nesting);
        let courier = self.courier.take().ok_or_else(suspended)?;
        let mut inner = Context::new(courier.transport, self.interface);
        inner.check_conflicts(self.transit.checks_conflicts);
        inner.observer = self.observer.take();
        inner.tell_computing();
        Ok(inner)
    }

    /// Leaves a section from [`Context::begin_nested`]. Its faults are not this context's.
    pub fn end_nested(&mut self, inner: &mut Context) -> Result {
        // The queue has checked its requests against these numbers, and the transport relies on that.
        assert_eq!(
            (inner.pid, inner.nprocs()),
            (self.pid, self.nprocs()),
            "the section is nested in another"
        );
        let outcome = inner.leave();
        self.courier = inner.courier.take();
        self.observer = inner.observer.take();
        self.tell_computing();
        outcome
    }

    /// Drops the queued requests, and waits until all processes leave. Each gets the same result: the
    /// first cause, if any process had a fault or still tried to sync.
    pub fn leave(&mut self) -> Result {
        self.drop_requests();
        self.tell_waiting();
        loop {
            let flags = Flags::LEFT | Flags::FAILED.when(matches!(self.health, Health::Faulty(_)));
            let (seen, _) = self.with_courier("leaving", |courier| courier.correspond(flags, &[]))?;
            if seen.has(Flags::FAILED | Flags::STAYING) {
                self.hold_inquest(None);
            }
            if !seen.has(Flags::STAYING) {
                break;
            }
        }
        self.tell_met(Occasion::Leaving);
        self.tell_computing();
        self.fault().cloned().map_or(Ok(()), Err)
    }

    /// Takes the transport of a context that has left, or has only consulted. Its memory stays.
    pub fn disconnect(&mut self) -> Option<Box<dyn Transport>> {
        self.courier.take().map(|courier| courier.transport)
    }

    /// Every process saw the same flags, so all are here. `call` is `None` for one that is leaving.
    pub(crate) fn hold_inquest(&mut self, call: Option<&str>) {
        let statement = Statement {
            fault: self.fault().cloned(),
            call: call.map(str::to_owned),
            superstep: self.superstep,
            accounts: self.agreement.accounts(),
        };
        match self.with_courier(call.unwrap_or("leaving"), |courier| inquest::hold(courier, &statement)) {
            Ok(Verdict::Acquitted) => {}
            Ok(Verdict::Finding(cause)) => {
                if cause.pid() == Some(self.pid as usize) {
                    self.report(&cause);
                }
                self.health = Health::Failed(cause);
            }
            Ok(Verdict::Fault(cause)) | Err(cause) => self.health = Health::Failed(cause),
        }
    }

    pub(crate) fn with_courier<T>(
        &mut self,
        call: &str,
        work: impl FnOnce(&mut Courier) -> Result<T, TransportError>,
    ) -> Result<T> {
        let done = work(self.courier.as_mut().ok_or_else(suspended)?);
        Ok(done.unwrap_or_else(|error| self.abort_on(call, &error)))
    }
}
