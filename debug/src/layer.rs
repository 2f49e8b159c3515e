//! What the layer knows of one context, and the checks that it can make at a call.

use std::cell::RefCell;
use std::collections::BTreeMap;

use lpf_core::{Access, Capacities, Context, Hold, Inspector, Pid, Scope, SlotId, Span};

use crate::requests::Requests;
use crate::sync::{self, Agreed};
use crate::watch::Watch;
use crate::{Finding, Place, Request, Site, Verdict};

#[derive(Default)]
pub(crate) struct State {
    /// The minimum over all processes at the previous sync.
    pub in_force: Capacities,
    /// The program's own slots. Only they count against the capacity.
    slots: BTreeMap<SlotId, Site>,
    /// The global slots that no sync has activated, with their sizes.
    pub inactive: BTreeMap<SlotId, usize>,
    /// The others, with their size on each process.
    active: BTreeMap<SlotId, Vec<usize>>,
    /// The program's own puts and gets. Only they count against the capacity.
    pub requests: Requests,
    /// This process's side of all requests, the libraries' included.
    pub memory: BTreeMap<Option<Hold>, Watch>,
    /// What comes into force if the sync under way ends the superstep.
    agreed: Option<Agreed>,
}

/// The debug layer's records of one context.
pub struct Layer {
    pid: Pid,
    verdict: Verdict,
    state: RefCell<State>,
}

impl Layer {
    /// For the context of process `pid`, which must be told to [inspect](Context::inspect) with it.
    pub fn new(pid: Pid, verdict: Verdict) -> Self {
        Self { pid, verdict, state: RefCell::default() }
    }

    /// Checks a registration before it is made.
    pub fn check_register(&self) -> Finding {
        let State { slots, in_force, .. } = &*self.state.borrow();
        if slots.len() < in_force.slots {
            return Ok(());
        }
        let (used, advice) = (slots.len(), in_force_from("lpf_resize_memory_register"));
        Err(format!("no slot is free: {used} are in use, and the capacity is {}; {advice}", in_force.slots))
    }

    /// Counts a slot that the program has registered.
    pub fn charge_slot(&self, slot: SlotId, site: Site) {
        self.state.borrow_mut().slots.insert(slot, site);
    }

    /// Checks a deregistration before it is made.
    pub fn check_deregister(&self, cx: &Context, slot: SlotId) -> Finding {
        cx.slot_area(slot).map_err(|error| error.to_string())?;
        match self.state.borrow().requests.user_of(slot) {
            Some(user) => Err(format!("slot {} is in use until the next sync by {user}", slot.0)),
            None => Ok(()),
        }
    }

    /// Checks a put or get before it is made.
    pub fn check_request(&self, cx: &Context, request: &Request) -> Finding {
        let state = self.state.borrow();
        let &Request { is_put, peer, local, remote, size, .. } = request;
        cx.check_pid(peer).map_err(|error| error.to_string())?;
        let (near, far) = if is_put { ("source", "destination") } else { ("destination", "source") };
        state.check_place(cx, local, size, None).map_err(|text| format!("the {near}: {text}"))?;
        state.check_place(cx, remote, size, Some(peer)).map_err(|text| format!("the {far}: {text}"))?;
        if state.requests.count() >= state.in_force.requests {
            let (capacity, advice) = (state.in_force.requests, in_force_from("lpf_resize_message_queue"));
            return Err(format!("the queue is full: its capacity is {capacity}; {advice}"));
        }
        Ok(())
    }

    /// Counts a put or get that the program has queued.
    pub fn charge_request(&self, request: &Request) {
        self.state.borrow_mut().requests.push(request);
    }

    /// Prints one line for each place in the source, so that a loop cannot flood the terminal.
    pub fn warn_of_leftovers(&self) {
        let State { slots, requests, .. } = &*self.state.borrow();
        let slots = slots.values().map(|&site| ((site, "slot", "registered"), 1));
        let requests = requests.tally().map(|(site, count)| ((site, "request", "queued"), count));
        let mut counts = BTreeMap::<_, usize>::new();
        slots.chain(requests).for_each(|(leftover, count)| *counts.entry(leftover).or_default() += count);
        for ((site, noun, state), count) in counts {
            let verb = if count == 1 { " is" } else { "s are" };
            site.say(
                format_args!("warning: process {}", self.pid),
                format_args!("{count} {noun}{verb} still {state} at the end of the section"),
            );
        }
    }
}

impl State {
    /// Checks `size` bytes at `place`, which is on `peer` for the remote side.
    #[inline]
    fn check_place(&self, cx: &Context, place: Place, size: usize, peer: Option<Pid>) -> Finding {
        let Place { slot: id @ SlotId(slot), offset } = place;
        let end =
            offset.checked_add(size).ok_or_else(|| format!("offset {offset} plus size {size} overflows"))?;
        let area = cx.slot_area(id).map_err(|error| error.to_string())?;
        if self.inactive.contains_key(&id) {
            return Err(format!("global slot {slot} is not active until the next sync"));
        }
        if peer.is_some() && id.scope() == Scope::Local {
            return Err(format!("slot {slot} is local, and the remote side must be global"));
        }
        let (owner, len) = peer.map_or((cx.pid(), area.len), |peer| (peer, self.active[&id][peer as usize]));
        if end > len {
            let range = format!("bytes {offset}..{end} of slot {slot}");
            return Err(format!("{range} are out of range: its size on process {owner} is {len}"));
        }
        Ok(())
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
        let State { slots, inactive, active, memory, .. } = &mut *self.state.borrow_mut();
        slots.remove(&slot);
        inactive.remove(&slot);
        active.remove(&slot);
        memory.remove(&Some(hold));
    }

    fn queued(&self, span: Span, writes: bool, hold: Option<Hold>) {
        let memory = &mut self.state.borrow_mut().memory;
        let watch = memory.entry(hold).or_insert_with(|| Watch::new(self.pid));
        watch.add(Access { span, writes, by: Site::current() });
    }

    fn emptied(&self) {
        let state = &mut *self.state.borrow_mut();
        state.memory.clear();
        state.requests = Requests::default();
    }

    fn before_sync(&self, cx: &mut Context) {
        let agreed = sync::check(cx, &self.state.borrow());
        self.state.borrow_mut().agreed =
            agreed.unwrap_or_else(|text| (self.verdict)(cx, Site::current(), text));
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
