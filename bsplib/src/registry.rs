//! The stacks of registrations, and this superstep's pushes and pops.
#![allow(unsafe_code)]

use std::collections::hash_map::Entry;
use std::rc::Rc;

use lpf_core::{Context, Pid, Scope, SlotId, Span};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Error, Result};

const NULL: usize = 0;

/// What all processes call one registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Name {
    /// By its global slot.
    Active(u64),
    /// By its place among this superstep's pushes.
    Pushed(usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pop {
    /// For a wildcard this is a guess, and `None` if the process has no `NULL` registration left.
    pub name: Option<Name>,
    /// A pop of `NULL`, which matches whatever the others name.
    pub is_wildcard: bool,
}

/// The size of a registration on every process.
#[derive(Clone, Debug)]
pub(crate) enum Sizes {
    Same(usize),
    Each(Rc<[usize]>),
}

impl Sizes {
    pub const UNCHECKED: Self = Self::Same(usize::MAX);

    #[inline(always)]
    pub fn on(&self, pid: Pid) -> usize {
        match self {
            Self::Same(size) => *size,
            Self::Each(sizes) => sizes[pid as usize],
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Registration {
    pub slot: SlotId,
    pub sizes: Sizes,
}

/// The registrations of one address, oldest first.
#[derive(Debug, Default)]
struct Stack {
    active: SmallVec<[Registration; 1]>,
    /// How many of the newest active ones this superstep has popped.
    marked: usize,
    /// The places of this superstep's pushes that no pop has cancelled.
    pushed: SmallVec<[usize; 2]>,
}

impl Stack {
    fn mark(&mut self) -> Option<Name> {
        let Some(newest) = self.active.iter().nth_back(self.marked) else {
            return self.pushed.pop().map(Name::Pushed);
        };
        self.marked += 1;
        Some(Name::Active(newest.slot.0))
    }
}

#[derive(Debug)]
pub(crate) struct Registry {
    stacks: FxHashMap<usize, Stack>,
    active: usize,
    /// The latest address looked up, or `NULL`, and what was found.
    latest: (usize, Registration),
    pub pushes: Vec<Span>,
    pub pops: Vec<Pop>,
    /// The addresses whose stacks this superstep has changed.
    touched: Vec<usize>,
    /// Working memory of [`Registry::apply`].
    slots: Vec<SlotId>,
}

impl Registry {
    pub fn new() -> Self {
        Self {
            stacks: FxHashMap::default(),
            active: 0,
            latest: (NULL, Registration { slot: SlotId(0), sizes: Sizes::UNCHECKED }),
            pushes: Vec::new(),
            pops: Vec::new(),
            touched: Vec::new(),
            slots: Vec::new(),
        }
    }

    /// The registration that governs an address other than `NULL`.
    #[inline(always)]
    pub fn find(&mut self, ident: usize) -> Result<&Registration> {
        if self.latest.0 != ident {
            self.look_up(ident)?;
        }
        Ok(&self.latest.1)
    }

    #[inline(never)]
    fn look_up(&mut self, ident: usize) -> Result {
        let newest = self.stacks.get(&ident).and_then(|stack| stack.active.last());
        self.latest = (ident, newest.ok_or(Error::NotRegistered)?.clone());
        Ok(())
    }

    /// # Safety
    /// As for [`Context::register`], from the next sync until the one after the area's pop.
    pub unsafe fn push(&mut self, area: Span) -> Result {
        if area.addr == NULL && area.len > 0 {
            return Err(Error::NullPointer);
        }
        self.stacks.try_reserve(1)?;
        self.pushes.try_reserve(1)?;
        self.touched.try_reserve(1)?;
        self.stacks.entry(area.addr).or_default().pushed.push(self.pushes.len());
        self.pushes.push(area);
        self.touched.push(area.addr);
        Ok(())
    }

    pub fn pop(&mut self, ident: usize) -> Result {
        if self.pops.len() == self.active + self.pushes.len() {
            return Err(Error::NotRegistered);
        }
        self.pops.try_reserve(1)?;
        self.touched.try_reserve(1)?;
        let name = self.stacks.get_mut(&ident).and_then(Stack::mark);
        if name.is_none() && ident != NULL {
            return Err(Error::NotRegistered);
        }
        self.pops.push(Pop { name, is_wildcard: ident == NULL });
        self.touched.push(ident);
        Ok(())
    }

    /// The registrations of `NULL`, in the order in which pops take them.
    pub fn nulls(&self) -> Vec<Name> {
        let active = self.stacks.get(&NULL).into_iter().flat_map(|stack| stack.active.iter().rev());
        let pushed = (0..self.pushes.len()).rev().filter(|&place| self.pushes[place].addr == NULL);
        active.map(|registration| Name::Active(registration.slot.0)).chain(pushed.map(Name::Pushed)).collect()
    }

    /// Carries out the pushes, whose sizes `sizes_of` knows by their place, and the pops.
    pub fn apply(
        &mut self,
        cx: &mut Context,
        mut sizes_of: impl FnMut(usize, Span) -> Sizes,
    ) -> lpf_core::Result {
        self.latest.0 = NULL;
        self.slots.clear();
        // A cancelled push gets a slot too, so that the processes number their slots alike in any case.
        for (place, &area) in self.pushes.iter().enumerate() {
            // SAFETY: the promise given with the push.
            let slot = unsafe { cx.register(Scope::Global, area) }?;
            let registration = Registration { slot, sizes: sizes_of(place, area) };
            self.stacks.entry(area.addr).or_default().active.push(registration);
            self.slots.push(slot);
            self.active += 1;
        }
        for name in self.pops.iter().filter_map(|pop| pop.name) {
            self.slots.push(match name {
                Name::Active(slot) => SlotId(slot),
                // The name of a wildcard comes from process 0.
                Name::Pushed(place) => *self.slots.get(place).ok_or_else(|| lpf_core::Error::malformed(0))?,
            });
        }
        // The core wants one order everywhere, and the newest are the cheapest to take off a stack.
        let popped = &mut self.slots[self.pushes.len()..];
        popped.sort_unstable();
        for &slot in popped.iter().rev() {
            let ident = cx.slot_area(slot)?.addr;
            cx.deregister(slot)?;
            if let Some(Stack { active, .. }) = self.stacks.get_mut(&ident)
                && let Ok(depth) = active.binary_search_by_key(&slot, |registration| registration.slot)
            {
                active.remove(depth);
                self.active -= 1;
                self.touched.push(ident);
            }
        }
        Ok(())
    }

    /// Starts a superstep with no pushes and no pops.
    pub fn forget_changes(&mut self) {
        self.pushes.clear();
        self.pops.clear();
        for ident in self.touched.drain(..) {
            let Entry::Occupied(mut entry) = self.stacks.entry(ident) else { continue };
            let stack = entry.get_mut();
            stack.marked = 0;
            stack.pushed.clear();
            if stack.active.is_empty() {
                entry.remove();
            }
        }
    }

    /// Ends all registrations with the context's next sync.
    pub fn retire_all(&mut self, cx: &mut Context) {
        let active = self.stacks.values().flat_map(|stack| &stack.active);
        active.for_each(|registration| cx.retire(registration.slot));
        *self = Self::new();
    }
}
