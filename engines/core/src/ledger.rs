//! Every way of giving memory back, each held up for as long as a transfer could touch that memory.
//!
//! Loans exist only inside a sync, where none of these calls can run. What is left to guard against is
//! the queue, and peers that may still name a slot.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use crate::context::Health;
use crate::slots::Slot;
use crate::{Block, Context, Error, ErrorKind, Hold, Result, Scope, SlotId, Span};

#[derive(Debug)]
struct Entry {
    block: Block,
    /// How many slots had been registered before it. An older slot over its address is a stale one.
    birth: u64,
    /// The live slots that overlap it.
    covers: usize,
    freed: bool,
}

/// The memory that a context owns.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    blocks: BTreeMap<usize, Entry>,
    /// Slots that go when the next sync ends.
    retiring: Vec<SlotId>,
    /// Freed blocks that go when the next sync ends.
    lingering: Vec<Block>,
}

impl Ledger {
    fn overlapping(&mut self, area: Span) -> impl Iterator<Item = (&usize, &mut Entry)> {
        self.blocks
            .range_mut(..area.end())
            .rev()
            .take_while(move |(_, entry)| entry.block.span().overlaps(area))
    }

    #[inline(always)]
    pub fn awaits_sync(&self) -> bool {
        !(self.retiring.is_empty() && self.lingering.is_empty())
    }
}

impl Context {
    /// Makes room for `slots` live slots.
    pub fn reserve_slots(&mut self, slots: usize) -> Result {
        self.slots.reserve(slots).map(|()| self.capacities.slots = slots)
    }

    /// Makes room for `requests` requests in a superstep.
    pub fn reserve_requests(&mut self, requests: usize) -> Result {
        self.queue.reserve(requests).map(|()| self.capacities.requests = requests)
    }

    /// Registers the caller's memory. It reads nothing, writes nothing and does not communicate.
    ///
    /// # Safety
    /// Until the slot is deregistered, the bytes that any process's request names must be valid for it
    /// from that request to the end of the sync, and be left alone during the sync.
    pub unsafe fn register(&mut self, scope: Scope, area: Span) -> Result<SlotId> {
        // Only the bytes that requests name have to exist, so an area may claim more than there can be.
        self.insert_slot(scope, Span { len: area.len.min(usize::MAX - area.addr), ..area }, 0)
    }

    fn insert_slot(&mut self, scope: Scope, area: Span, element: u32) -> Result<SlotId> {
        let id = self.slots.insert(scope, area, element)?;
        if scope == Scope::Global {
            self.agreement.register(element);
        }
        if let Some(inspector) = &self.inspector {
            inspector.registered(id, area.len);
        }
        self.ledger.overlapping(area).for_each(|(_, entry)| entry.covers += 1);
        Ok(id)
    }

    /// The memory of a live slot.
    #[inline]
    pub fn slot_area(&self, id: SlotId) -> Result<Span> {
        self.slots.get(id).map(|slot| slot.area).ok_or_else(|| self.slots.missing(id))
    }

    /// Ends a slot at once: its memory is never touched through it again. What queued requests read from
    /// it is copied out. A request that would write to it becomes a fault, which fails the next sync.
    pub fn deregister(&mut self, id: SlotId) -> Result {
        let slot = *self.slots.get(id).ok_or_else(|| self.slots.missing(id))?;
        // A failed context carries out no request, so it has none to save.
        if matches!(self.health, Health::Sound) {
            // SAFETY: the slot is still registered, so what requests name in it is valid.
            let lost = match unsafe { self.queue.detach(slot.holder) } {
                Ok(None) => None,
                Ok(Some((peer, write))) => {
                    let range = slot.describe(write.addr - slot.area.addr, write.len);
                    let text = format_args!(
                        "data from process {peer} is due in {range}, which has been deregistered"
                    );
                    Some(Error::new(ErrorKind::Slot, text))
                }
                Err(no_memory) => Some(no_memory),
            };
            if let Some(error) = lost {
                self.fail(self.sync_name(), error);
            }
        }
        if id.scope() == Scope::Global {
            self.agreement.deregister(id);
        }
        self.remove_slot(id);
        Ok(())
    }

    /// Ends a slot as soon as nothing can need it, without the peers' agreement: a global one, or one
    /// with queued requests, serves until the next sync ends.
    pub fn retire(&mut self, id: SlotId) {
        let Some(holder) = self.slots.get(id).map(|slot| slot.holder) else { return };
        if id.scope() == Scope::Global || self.queue.uses(holder) {
            self.ledger.retiring.push(id);
        } else {
            self.remove_slot(id);
        }
    }

    fn remove_slot(&mut self, id: SlotId) {
        self.queue.end_runs();
        if let Some(inspector) = &self.inspector
            && let Some(slot) = self.slots.get(id)
        {
            inspector.removed(id, Hold(slot.holder));
        }
        let Some(Slot { area, birth, .. }) = self.slots.remove(id) else { return };
        if self.slots.is_oversized() {
            self.transit.spike_age.get_or_insert(0);
        }
        let mut unneeded = Vec::new();
        for (&addr, entry) in self.ledger.overlapping(area).filter(|(_, entry)| entry.birth <= birth) {
            entry.covers -= 1;
            unneeded.extend((entry.freed && entry.covers == 0).then_some(addr));
        }
        unneeded.into_iter().for_each(|addr| self.release_block(addr));
    }

    /// Zeroed memory, aligned to 64 bytes, of the kind that the engine moves fastest. It lives until
    /// [`Context::free`] or the context's end.
    pub fn alloc(&mut self, len: usize) -> Result<Span> {
        // Even an empty block needs an address of its own.
        let size = len.max(1);
        let block = self.fast_memory(size).map_or_else(|| Block::zeroed(size), Ok)?;
        Ok(Span { len, ..self.enter_block(block) })
    }

    fn fast_memory(&mut self, len: usize) -> Option<Block> {
        self.courier.as_mut()?.transport.fast_memory(len)
    }

    fn enter_block(&mut self, block: Block) -> Span {
        let span = block.span();
        self.ledger
            .blocks
            .insert(span.addr, Entry { block, birth: self.slots.made(), covers: 0, freed: false });
        span
    }

    /// Gives back memory from [`Context::alloc`], once no slot and no queued request covers it.
    pub fn free(&mut self, addr: usize) -> Result {
        let Some(entry) = self.ledger.blocks.get_mut(&addr).filter(|entry| !entry.freed) else {
            let text = format_args!("{addr:#x} was not allocated in this context, or has been freed already");
            return Err(Error::new(ErrorKind::Argument, text));
        };
        entry.freed = true;
        if entry.covers == 0 {
            self.release_block(addr);
        }
        Ok(())
    }

    fn release_block(&mut self, addr: usize) {
        let block = self.ledger.blocks.remove(&addr).map(|entry| entry.block);
        if self.queue.has_unregistered {
            self.ledger.lingering.extend(block);
        }
    }

    /// A slot over `len` zeroed elements that the context owns, and frees when the slot goes.
    pub fn zeroed_buffer<T: bytemuck::Pod>(&mut self, scope: Scope, len: usize) -> Result<SlotId> {
        let bytes = len.checked_mul(size_of::<T>());
        let area = self.alloc(bytes.ok_or_else(|| Error::out_of_memory(format_args!("{len} elements")))?)?;
        self.own_slot::<T>(scope, area)
    }

    /// A local slot of `len` zeroed bytes for gets to land in. No peer reads it, so it needs no fast memory.
    pub fn landing_buffer(&mut self, len: usize) -> Result<SlotId> {
        let area = self.enter_block(Block::short_lived(len)?);
        self.own_slot::<u8>(Scope::Local, area)
    }

    /// A slot over these elements, which are moved only if the engine has faster memory.
    pub fn buffer<T: bytemuck::Pod>(&mut self, scope: Scope, elements: Vec<T>) -> Result<SlotId> {
        let contents = Span::of(&elements);
        if contents.len == 0 {
            return self.zeroed_buffer::<T>(scope, 0);
        }
        let block = match self.fast_memory(contents.len) {
            Some(block) => {
                // SAFETY: the block is fresh and as long as the vector, which is alive.
                unsafe { contents.copy_to(block.span().addr) };
                block
            }
            None => Block::from_vec(elements),
        };
        let area = self.enter_block(block);
        self.own_slot::<T>(scope, area)
    }

    fn own_slot<T>(&mut self, scope: Scope, area: Span) -> Result<SlotId> {
        const { assert!(align_of::<T>() <= 64, "elements can be aligned to at most 64 bytes") };
        const { assert!(size_of::<T>() > 0 && size_of::<T>() <= u32::MAX as usize, "elements must have a size") };
        let id = self.insert_slot(scope, area, size_of::<T>() as u32);
        self.free(area.addr)?;
        id
    }

    /// Gives back what waited for the queue to empty.
    #[cold]
    pub(crate) fn settle_ledger(&mut self) {
        debug_assert!(self.queue.is_empty());
        while let Some(id) = self.ledger.retiring.pop() {
            self.remove_slot(id);
        }
        self.ledger.lingering.clear();
    }
}
