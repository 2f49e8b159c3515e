//! A checker's view of a context: it hears of every slot, request and sync, whichever library made it.
//!
//! A context without one pays a branch per sync, per registration and per request outside a series.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::agreement::{self, Tally};
use crate::slots::Holder;
use crate::{Context, Pid, SlotId, Span};

/// Ties queued requests to the slot that their memory lies in, for as long as that slot lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold(pub(crate) Holder);

/// Is told what a context does. The processes of a section either all have one, or none has.
pub trait Inspector {
    /// A slot of `size` bytes has been registered.
    fn registered(&self, slot: SlotId, size: usize);
    /// A slot has gone, and the queue needs its memory no more.
    fn removed(&self, slot: SlotId, hold: Hold);
    /// The sync will read or write `memory`, which is this process's side of a new request.
    fn queued(&self, memory: Span, writes: bool, hold: Option<Hold>);
    /// The queue has been carried out or dropped, and none of its memory has been released yet.
    fn emptied(&self);
    /// A sync starts. No data has moved, and the inspectors may [consult](Context::consult).
    fn before_sync(&self, cx: &mut Context);
    /// That sync has ended the superstep. It has not if the tokens differed.
    fn after_sync(&self);
}

/// The numbers of slots and of requests that a program has asked room for.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Capacities {
    /// From [`Context::reserve_slots`].
    pub slots: usize,
    /// From [`Context::reserve_requests`].
    pub requests: usize,
}

/// A process's global registrations and deregistrations in one superstep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlotChanges {
    pid: Pid,
    accounts: [(Tally, String); 2],
}

impl SlotChanges {
    /// How they differ from another process's, which would fail the sync.
    pub fn difference(&self, other: &Self) -> Option<String> {
        agreement::difference((self.pid, &self.accounts), (other.pid, &other.accounts))
    }
}

impl Context {
    /// Has `inspector` told about everything from now on. A nested section does not inherit it.
    pub fn inspect(&mut self, inspector: Rc<dyn Inspector>) {
        self.queue.end_runs();
        self.inspector = Some(inspector);
    }

    /// The latest reservations that succeeded.
    pub fn capacities(&self) -> Capacities {
        self.capacities
    }

    /// What the next sync will compare with the peers.
    pub fn slot_changes(&self) -> SlotChanges {
        let [registrations, deregistrations, _] = self.agreement.accounts();
        SlotChanges { pid: self.pid, accounts: [registrations, deregistrations] }
    }

    /// Names memory by the oldest slot that holds it, or else by its address.
    pub fn describe_memory(&self, memory: Span) -> String {
        self.slots.describe_memory(memory)
    }
}
