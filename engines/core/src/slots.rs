//! The table of registered areas.

use std::fmt;

use rustc_hash::FxHashMap;

use crate::anchor::Attachment;
use crate::{Anchor, Error, ErrorKind, Result, Span};

/// A slot's name. A global one is the ordinal of its registration, so it is the same on every process.
/// No name is used twice, so a stale one cannot hit a newer area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SlotId(pub u64);

/// Who may name a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Only its own process.
    Local,
    /// Every process; registration is collective.
    Global,
}

/// Local names start here, far above any count of global registrations. Its remainder keeps the first
/// local and global slots apart in the front table.
const FIRST_LOCAL: u64 = 1_000_000_000_000_000_000 + FRONT as u64 / 2;
const FRONT: usize = 64;

impl SlotId {
    /// Whether peers may name the slot.
    #[inline]
    pub fn scope(self) -> Scope {
        if self.0 < FIRST_LOCAL { Scope::Global } else { Scope::Local }
    }
}

/// A slot's short name in queued requests, used again once the slot has gone.
pub(crate) type Holder = u32;
pub(crate) const NO_HOLDER: Holder = Holder::MAX;
/// The requests hold their data themselves.
pub(crate) const COPIED: Holder = NO_HOLDER - 1;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub id: SlotId,
    pub area: Span,
    pub holder: Holder,
    /// The size of a Rust buffer's elements, or 0 for plain bytes.
    pub element: u32,
}

impl Slot {
    #[inline(always)]
    pub fn range(&self, offset: usize, len: usize) -> Result<Span> {
        self.area.get(offset, len).ok_or_else(|| self.out_of_range(offset, len))
    }

    #[cold]
    #[inline(never)]
    pub fn out_of_range(&self, offset: usize, len: usize) -> Error {
        let size = self.area.len / self.element.max(1) as usize;
        let range = self.describe(offset, len);
        Error::new(ErrorKind::Range, format_args!("{range} are out of range: its size is {size}"))
    }

    pub fn describe(&self, offset: usize, len: usize) -> SlotRange {
        SlotRange { id: self.id, element: self.element, offset, len }
    }
}

/// A range of a slot, in the user's words.
pub(crate) struct SlotRange {
    id: SlotId,
    element: u32,
    offset: usize,
    len: usize,
}

impl SlotRange {
    pub fn bytes(id: SlotId, offset: usize, len: usize) -> Self {
        Self { id, element: 0, offset, len }
    }
}

impl fmt::Display for SlotRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (units, noun) = if self.element == 0 { ("bytes", "slot") } else { ("elements", "buffer") };
        let unit = u128::from(self.element.max(1));
        let (start, end) = (self.offset as u128 / unit, (self.offset as u128 + self.len as u128) / unit);
        write!(f, "{units} {start}..{end} of {noun} {}", self.id.0)
    }
}

#[derive(Debug)]
pub(crate) struct Slots {
    /// Copies of slots by the low bits of their names, so that most look-ups are one comparison.
    front: [Slot; FRONT],
    /// With each slot, its place in the order of all registrations.
    all: FxHashMap<SlotId, (Slot, u64)>,
    spare_holders: Vec<Holder>,
    /// By holder.
    attachments: Vec<Attachment>,
    globals_made: u64,
    locals_made: u64,
}

/// An entry that no look-up matches, because its name belongs at another index.
fn vacancy(index: usize) -> Slot {
    Slot { id: SlotId(index as u64 + 1), area: Span::default(), holder: NO_HOLDER, element: 0 }
}

impl Default for Slots {
    fn default() -> Self {
        let front = std::array::from_fn(vacancy);
        Self {
            front,
            all: FxHashMap::default(),
            spare_holders: Vec::new(),
            attachments: Vec::new(),
            globals_made: 0,
            locals_made: 0,
        }
    }
}

impl Slots {
    /// How many slots have ever been registered.
    pub fn made(&self) -> u64 {
        self.globals_made + self.locals_made
    }

    pub fn reserve(&mut self, total: usize) -> Result {
        let more = total.saturating_sub(self.all.len());
        if total >= COPIED as usize || self.all.try_reserve(more).is_err() {
            return Err(Error::out_of_memory(format_args!("{total} slots")));
        }
        Ok(())
    }

    pub fn insert(&mut self, scope: Scope, area: Span, element: u32) -> Result<SlotId> {
        self.reserve(self.all.len() + 1)?;
        let birth = self.made();
        let (first, made) = match scope {
            Scope::Global => (0, &mut self.globals_made),
            Scope::Local => (FIRST_LOCAL, &mut self.locals_made),
        };
        let id = SlotId(first + *made);
        *made += 1;
        let holder = self.spare_holders.pop().unwrap_or_else(|| {
            self.attachments.push(Attachment::default());
            self.all.len() as Holder
        });
        let slot = Slot { id, area, holder, element };
        self.all.insert(id, (slot, birth));
        let front = &mut self.front[id.0 as usize % FRONT];
        if front.holder == NO_HOLDER {
            *front = slot;
        }
        Ok(id)
    }

    /// Returns the slot's area, and its place in the order of all registrations.
    pub fn remove(&mut self, id: SlotId) -> Option<(Span, u64)> {
        let (slot, birth) = self.all.remove(&id)?;
        self.spare_holders.push(slot.holder);
        *self.attachments[slot.holder as usize].get_mut() = None;
        let index = id.0 as usize % FRONT;
        if self.front[index].id == id {
            self.front[index] = vacancy(index);
        }
        Some((slot.area, birth))
    }

    #[inline(always)]
    pub fn anchor(&self, holder: Holder) -> Anchor {
        self.attachments.get(holder as usize).map_or(Anchor::NONE, Anchor::of)
    }

    #[inline(always)]
    pub fn get(&self, id: SlotId) -> Option<&Slot> {
        let front = &self.front[id.0 as usize % FRONT];
        if front.id == id { Some(front) } else { self.get_from_all(id) }
    }

    #[cold]
    #[inline(never)]
    fn get_from_all(&self, id: SlotId) -> Option<&Slot> {
        self.all.get(&id).map(|(slot, _)| slot)
    }

    /// The slot, or an error that names the range which was asked of it.
    #[inline(always)]
    pub fn find(&self, id: SlotId, offset: usize, len: usize) -> Result<&Slot> {
        self.get(id).ok_or_else(|| self.missing(id).within(SlotRange::bytes(id, offset, len)))
    }

    #[cold]
    #[inline(never)]
    pub fn missing(&self, id: SlotId) -> Error {
        let existed = id.0 < self.globals_made || id.0.wrapping_sub(FIRST_LOCAL) < self.locals_made;
        let state = if existed { "has been deregistered or dropped" } else { "is unknown" };
        Error::new(ErrorKind::Slot, format_args!("slot {} {state}", id.0))
    }

    /// Names memory by the oldest slot that holds it, or else by its address.
    pub fn describe_memory(&self, span: Span) -> String {
        let holding = self
            .all
            .values()
            .filter(|(slot, _)| slot.area.addr <= span.addr && span.end() <= slot.area.end());
        match holding.min_by_key(|(_, birth)| birth) {
            Some((slot, _)) => slot.describe(span.addr - slot.area.addr, span.len).to_string(),
            None => format!("the {} bytes at {:#x}", span.len, span.addr),
        }
    }
}
