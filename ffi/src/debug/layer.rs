//! What the layer knows of one context, and the checks that it can make at a call.

use std::cell::RefCell;
use std::collections::BTreeMap;

use lpf_core::{Access, Capacities, Context, Hold, Inspector, Pid, Scope, SlotId, Span};
use serde::{Deserialize, Serialize};

use super::site::Site;
use super::sync::{self, Agreed};
use super::watch::Watched;

/// What is wrong with a call.
pub type Finding = Result<(), String>;

/// One side of a put or get.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Place {
    pub slot: u64,
    pub offset: usize,
}

/// A put or get of the program, as the process that it is aimed at needs to know it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Request<'a> {
    #[serde(borrow)]
    pub site: Site<'a>,
    pub is_put: bool,
    pub remote: Place,
    pub size: usize,
}

/// The requests of the current superstep.
#[derive(Default)]
pub struct Queued {
    /// The program's own puts and gets, by peer. Only they count against the capacity.
    pub requests: BTreeMap<Pid, Vec<Request<'static>>>,
    pub count: usize,
    /// The first of them to name each slot.
    users: BTreeMap<SlotId, Site<'static>>,
    /// This process's side of all requests, the libraries' included.
    pub memory: BTreeMap<Option<Hold>, Vec<Watched>>,
}

#[derive(Default)]
pub struct State {
    /// The minimum over all processes at the previous sync.
    pub in_force: Capacities,
    /// The program's own slots. Only they count against the capacity.
    slots: BTreeMap<SlotId, Site<'static>>,
    /// The global slots that no sync has activated, with their sizes.
    pub inactive: BTreeMap<SlotId, usize>,
    /// The others, with their size on each process.
    active: BTreeMap<SlotId, Vec<usize>>,
    pub queued: Queued,
    /// What comes into force if the sync under way ends the superstep.
    agreed: Option<Agreed>,
}

/// The debug layer's records of one context.
pub struct Layer {
    pid: Pid,
    state: RefCell<State>,
}

impl Layer {
    pub(super) fn new(pid: Pid) -> Self {
        Self { pid, state: RefCell::default() }
    }

    pub(super) fn check_register(&self) -> Finding {
        let State { slots, in_force, .. } = &*self.state.borrow();
        if slots.len() < in_force.slots {
            return Ok(());
        }
        let (used, advice) = (slots.len(), in_force_from("lpf_resize_memory_register"));
        Err(format!("no slot is free: {used} are in use, and the capacity is {}; {advice}", in_force.slots))
    }

    pub(super) fn charge_slot(&self, slot: SlotId, site: Site<'static>) {
        self.state.borrow_mut().slots.insert(slot, site);
    }

    pub(super) fn check_deregister(&self, cx: &Context, slot: SlotId) -> Finding {
        cx.slot_area(slot).map_err(|error| error.to_string())?;
        match self.state.borrow().queued.users.get(&slot) {
            Some(user) => Err(format!("slot {} is in use until the next sync by {user}", slot.0)),
            None => Ok(()),
        }
    }

    pub(super) fn check_request(&self, cx: &Context, peer: Pid, local: Place, request: Request) -> Finding {
        let State { in_force, inactive, active, queued, .. } = &*self.state.borrow();
        let Request { is_put, remote, size, .. } = request;
        cx.check_pid(peer).map_err(|error| error.to_string())?;

        let (near, far) = if is_put { ("source", "destination") } else { ("destination", "source") };
        for (side, Place { slot, offset }, is_remote) in [(near, local, false), (far, remote, true)] {
            let (id, wrong) = (SlotId(slot), |text: String| format!("the {side}: {text}"));
            let overflow = || wrong(format!("offset {offset} plus size {size} overflows"));
            let end = offset.checked_add(size).ok_or_else(overflow)?;
            let area = cx.slot_area(id).map_err(|error| wrong(error.to_string()))?;
            if inactive.contains_key(&id) {
                return Err(wrong(format!("global slot {slot} is not active until the next sync")));
            }
            if is_remote && id.scope() == Scope::Local {
                return Err(wrong(format!("slot {slot} is local, and the remote side must be global")));
            }
            let (owner, len) =
                if is_remote { (peer, active[&id][peer as usize]) } else { (self.pid, area.len) };
            if end > len {
                let range = format!("bytes {offset}..{end} of slot {slot}");
                return Err(wrong(format!("{range} are out of range: its size on process {owner} is {len}")));
            }
        }
        if queued.count >= in_force.requests {
            let (capacity, advice) = (in_force.requests, in_force_from("lpf_resize_message_queue"));
            return Err(format!("the queue is full: its capacity is {capacity}; {advice}"));
        }
        Ok(())
    }

    pub(super) fn charge_request(&self, peer: Pid, local: Place, request: Request<'static>) {
        let queued = &mut self.state.borrow_mut().queued;
        queued.requests.entry(peer).or_default().push(request);
        queued.count += 1;
        for place in [local, request.remote] {
            queued.users.entry(SlotId(place.slot)).or_insert(request.site);
        }
    }

    /// One line for each place in the source, so that a loop cannot flood the terminal.
    pub(super) fn warn_of_leftovers(&self, cx: &Context) {
        let State { slots, queued, .. } = &*self.state.borrow();
        let slots = slots.values().map(|&site| (site, "slot", "registered"));
        let requests = queued.requests.values().flatten().map(|request| (request.site, "request", "queued"));
        let mut counts = BTreeMap::<_, usize>::new();
        slots.chain(requests).for_each(|leftover| *counts.entry(leftover).or_default() += 1);
        for ((site, noun, state), count) in counts {
            let verb = if count == 1 { " is" } else { "s are" };
            site.say(
                format_args!("warning: process {}", cx.pid()),
                format_args!("{count} {noun}{verb} still {state} at the end of the section"),
            );
        }
    }
}

fn in_force_from(resize: &str) -> String {
    format!("that is the least that any process gave {resize} before the last sync")
}

impl Inspector for Layer {
    fn registered(&self, slot: SlotId, size: usize) {
        if slot.scope() == Scope::Global {
            self.state.borrow_mut().inactive.insert(slot, size);
        }
    }

    fn removed(&self, slot: SlotId, hold: Hold) {
        let State { slots, inactive, active, queued, .. } = &mut *self.state.borrow_mut();
        slots.remove(&slot);
        inactive.remove(&slot);
        active.remove(&slot);
        queued.memory.remove(&Some(hold));
    }

    fn queued(&self, span: Span, writes: bool, hold: Option<Hold>) {
        let watched = Watched::new(self.pid, Access { span, writes, by: Site::current() });
        self.state.borrow_mut().queued.memory.entry(hold).or_default().push(watched);
    }

    fn emptied(&self) {
        self.state.borrow_mut().queued = Queued::default();
    }

    fn before_sync(&self, cx: &mut Context) {
        let agreed = sync::check(cx, &self.state.borrow());
        self.state.borrow_mut().agreed = agreed;
    }

    fn after_sync(&self) {
        let state = &mut *self.state.borrow_mut();
        if let Some(Agreed { capacities, sizes }) = state.agreed.take() {
            state.in_force = capacities;
            state.inactive.clear();
            state.active.extend(sizes);
        }
    }
}
