//! One process's state in one section.

use std::io::Write;
use std::rc::Rc;

use crate::agreement::Agreement;
use crate::courier::Courier;
use crate::inboxes::{Inboxes, TakenInbox};
use crate::ledger::Ledger;
use crate::queue::Queue;
use crate::slots::Slots;
use crate::superstep::Transit;
use crate::{
    Capacities, Channel, Error, ErrorKind, Inbox, Inspector, Observer, Pid, Result, Transport, TransportError,
};

/// The language that a context serves, which decides how faults are told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// Faults are only returned.
    Rust,
    /// Callers get just a code, so each fault is also written to standard error.
    C,
}

pub(crate) enum Health {
    Sound,
    /// It has a fault that the peers learn of in its next exchange.
    Faulty(Error),
    /// All processes know this first cause, and make no exchange but the one for leaving.
    Failed(Error),
}

/// One process's slots, requests and messages in one section.
///
/// A call that returns an error has had no effect. Whether that error is a fault, which fails the
/// section, is for the interface to say with [`Context::fail`].
pub struct Context {
    pub(crate) pid: Pid,
    pub(crate) superstep: u64,
    pub(crate) health: Health,
    pub(crate) interface: Interface,
    /// Before the ledger, so that what is attached to a slot is dropped before its memory.
    pub(crate) slots: Slots,
    pub(crate) queue: Queue,
    pub(crate) capacities: Capacities,
    pub(crate) agreement: Agreement,
    pub(crate) inboxes: Inboxes,
    pub(crate) transit: Transit,
    pub(crate) observer: Option<Box<dyn Observer>>,
    pub(crate) inspector: Option<Rc<dyn Inspector>>,
    /// A nested section borrows it.
    pub(crate) courier: Option<Courier>,
    pub(crate) ledger: Ledger,
    engine: &'static str,
    channels_made: u32,
}

impl Context {
    /// A context with no slots and no requests. It must end with [`Context::leave`].
    pub fn new(transport: Box<dyn Transport>, interface: Interface) -> Self {
        Self {
            pid: transport.pid(),
            superstep: 0,
            health: Health::Sound,
            interface,
            slots: Slots::default(),
            queue: Queue::new(transport.nprocs()),
            capacities: Capacities::default(),
            agreement: Agreement::default(),
            inboxes: Inboxes::default(),
            transit: Transit::default(),
            observer: None,
            inspector: None,
            engine: transport.name(),
            courier: Some(Courier::new(transport)),
            ledger: Ledger::default(),
            channels_made: 0,
        }
    }

    /// This process's number.
    #[inline]
    pub fn pid(&self) -> Pid {
        self.pid
    }

    /// The number of processes.
    #[inline]
    pub fn nprocs(&self) -> Pid {
        self.queue.nprocs() as Pid
    }

    /// The number of syncs so far.
    #[inline]
    pub fn superstep(&self) -> u64 {
        self.superstep
    }

    /// The engine's name.
    pub fn engine(&self) -> &'static str {
        self.engine
    }

    /// The number of the host that `pid` runs on.
    pub fn node_of(&self, pid: Pid) -> Result<Pid> {
        self.check_pid(pid)?;
        Ok(self.courier.as_ref().ok_or_else(suspended)?.transport.node_of(pid))
    }

    /// Checks that `pid` is a process of the section.
    #[inline(always)]
    pub fn check_pid(&self, pid: Pid) -> Result {
        if (pid as usize) < self.queue.nprocs() { Ok(()) } else { Err(self.no_such_pid(pid as usize)) }
    }

    /// The error for a pid that is out of range.
    #[cold]
    #[inline(never)]
    pub fn no_such_pid(&self, pid: usize) -> Error {
        let text = format_args!("pid {pid} is out of range: the section has {} processes", self.nprocs());
        Error::new(ErrorKind::Pid, text)
    }

    /// Makes it a fault for a byte of this process to be both read and written in one superstep.
    pub fn check_conflicts(&mut self, on: bool) {
        self.transit.checks_conflicts = on;
    }

    /// Notes a call that every process makes in this superstep, with the same arguments. `detail` is a
    /// digest of whatever else must agree.
    #[inline(always)]
    pub fn agree_on_collective(&mut self, name: &'static str, root: Option<Pid>, size: usize, detail: u64) {
        self.agreement.collective(name, root, size, detail);
    }

    /// A channel of the caller's own. Processes that ask in the same order get the same channels.
    pub fn new_channel(&mut self) -> Channel {
        self.channels_made = self.channels_made % (u32::MAX - Channel::FIRST_FREE) + 1;
        Channel(Channel::FIRST_FREE + self.channels_made)
    }

    /// The messages that have arrived on a channel.
    #[inline]
    pub fn inbox(&mut self, channel: Channel) -> &Inbox {
        self.inboxes.of(channel)
    }

    /// Takes the messages that have arrived on a channel.
    pub fn take_inbox(&mut self, channel: Channel) -> TakenInbox {
        let taken = self.inboxes.take(channel);
        self.transit.weigh(taken.used());
        taken
    }

    /// Replaces `messages` by those that have arrived on a channel. Their room serves the next arrivals.
    #[inline(always)]
    pub fn renew_messages(&mut self, channel: Channel, messages: &mut Inbox) {
        let arrived = self.inboxes.of(channel);
        if arrived.is_empty() && messages.is_empty() {
            return;
        }
        self.transit.weigh(messages.used());
        messages.clear();
        std::mem::swap(messages, arrived);
        if messages.is_empty() {
            // Only the context gives a spike back, so no spare room stays with the caller.
            *messages = Inbox::default();
        }
    }

    /// The first fault, if there has been one.
    pub fn fault(&self) -> Option<&Error> {
        match &self.health {
            Health::Sound => None,
            Health::Faulty(error) | Health::Failed(error) => Some(error),
        }
    }

    /// Makes `error` a fault of `call`: no queued request is carried out, and every process's next sync
    /// fails. Returns the error with its place.
    #[cold]
    #[inline(never)]
    pub fn fail(&mut self, call: &str, error: Error) -> Error {
        let is_new = error.pid().is_none();
        let error = error.found_at(self.pid, self.superstep, call);
        if matches!(self.health, Health::Sound) {
            self.health = Health::Faulty(error.clone());
            // Later faults are mostly its consequences, and a loop of them would flood the terminal.
            if is_new {
                self.report(&error);
            }
        }
        error
    }

    /// Whether a sync has failed.
    pub fn has_reported_fault(&self) -> bool {
        matches!(self.health, Health::Failed(_))
            || self.fault().is_some_and(|fault| fault.superstep() < Some(self.superstep))
    }

    /// Clears the fault of a context of one process, whose sync has reported it.
    pub fn recover(&mut self) {
        assert_eq!(self.nprocs(), 1, "peers would still be failed");
        self.drop_requests();
        self.health = Health::Sound;
    }

    pub(crate) fn report(&self, error: &Error) {
        if self.interface == Interface::C {
            print_line(error);
        }
    }

    pub(crate) fn sync_name(&self) -> &'static str {
        if self.interface == Interface::C { "lpf_sync" } else { "sync" }
    }

    /// Ends the whole job with this exit status.
    pub fn abort(&self, status: i32) -> ! {
        match &self.courier {
            Some(courier) => courier.transport.abort(status),
            None => crate::exit_now(status),
        }
    }

    /// Memory may still be in a broken transport's hands, so there is no way back to the caller.
    #[cold]
    pub(crate) fn abort_on(&self, call: &str, error: &TransportError) -> ! {
        let error = Error::other(format_args!("the {} engine failed: {error}", self.engine));
        print_line(error.found_at(self.pid, self.superstep, call));
        self.abort(1)
    }
}

/// Prints to standard error in one write, so that the lines of several processes do not mix.
pub fn print_line(text: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("lpf: {text}\n").as_bytes());
}

#[cold]
pub(crate) fn suspended() -> Error {
    Error::new(ErrorKind::Argument, "the context is suspended while a section nested in it runs")
}
