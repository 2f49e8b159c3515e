//! The table of registered areas.

use std::fmt;

use crate::anchor::Attachment;
use crate::slot_table::SlotTable;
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

/// Local names start here, far above any count of global registrations.
const FIRST_LOCAL: u64 = 1_000_000_000_000_000_000;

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
    /// Its place in the order of all registrations.
    pub birth: u64,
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

#[derive(Debug, Default)]
pub(crate) struct Slots {
    table: SlotTable,
    spare_holders: Vec<Holder>,
    /// By holder.
    attachments: Vec<Attachment>,
    globals_made: u64,
    locals_made: u64,
}

impl Slots {
    /// How many slots have ever been registered.
    pub fn made(&self) -> u64 {
        self.globals_made + self.locals_made
    }

    pub fn reserve(&mut self, total: usize) -> Result {
        let has_room = total < COPIED as usize && self.table.reserve(total);
        if has_room { Ok(()) } else { Err(no_room(total)) }
    }

    pub fn insert(&mut self, scope: Scope, area: Span, element: u32) -> Result<SlotId> {
        let (birth, live) = (self.made(), self.table.len());
        let (first, made) = match scope {
            Scope::Global => (0, &mut self.globals_made),
            Scope::Local => (FIRST_LOCAL, &mut self.locals_made),
        };
        let (id, holder) =
            (SlotId(first + *made), self.spare_holders.last().map_or(live as Holder, |&it| it));
        if holder >= COPIED || !self.table.insert(Slot { id, area, holder, element, birth }) {
            return Err(no_room(live + 1));
        }
        *made += 1;
        if self.spare_holders.pop().is_none() {
            self.attachments.push(Attachment::default());
        }
        Ok(id)
    }

    pub fn remove(&mut self, id: SlotId) -> Option<Slot> {
        let slot = self.table.remove(id)?;
        self.spare_holders.push(slot.holder);
        *self.attachments[slot.holder as usize].get_mut() = None;
        Some(slot)
    }

    pub fn is_oversized(&self) -> bool {
        self.table.is_oversized()
    }

    /// Frees the room that slots took which have gone.
    pub fn give_back_memory(&mut self) {
        let mut table = SlotTable::default();
        if self.is_oversized() && self.table.iter().all(|&slot| table.insert(slot)) {
            let holders = table.iter().map(|slot| slot.holder + 1).max().unwrap_or(0);
            self.table = table;
            self.spare_holders.retain(|&spare| spare < holders);
            self.spare_holders.shrink_to_fit();
            self.attachments.truncate(holders as usize);
            self.attachments.shrink_to_fit();
        }
    }

    #[inline(always)]
    pub fn anchor(&self, holder: Holder) -> Anchor {
        self.attachments.get(holder as usize).map_or(Anchor::NONE, Anchor::of)
    }

    #[inline(always)]
    pub fn get(&self, id: SlotId) -> Option<&Slot> {
        self.table.get(id)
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
        let holding =
            self.table.iter().filter(|slot| slot.area.addr <= span.addr && span.end() <= slot.area.end());
        match holding.min_by_key(|slot| slot.birth) {
            Some(slot) => slot.describe(span.addr - slot.area.addr, span.len).to_string(),
            None => format!("the {} bytes at {:#x}", span.len, span.addr),
        }
    }
}

#[cold]
fn no_room(slots: usize) -> Error {
    Error::out_of_memory(format_args!("{slots} slots"))
}
