//! A series of puts or gets of one length between the same two slots. The first ones have been checked in full, so
//! a few comparisons vouch for each further one.

use crate::{Area, Pid, SlotId, Span};

/// A put or a get.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub own: Area,
    pub peer: Pid,
    /// The peer's side.
    pub slot: SlotId,
    pub offset: usize,
}

impl Transfer {
    #[inline(always)]
    fn own_slot(self) -> u64 {
        // No slot is ever given this name.
        self.own.slot.map_or(1 << 62, |slot| slot.0)
    }
}

/// Its requests either all get items of their own, or all lengthen one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series {
    own: u64,
    remote: u64,
    len: usize,
    /// The address of the own slot, and the last offset in it that a request may have.
    base: usize,
    last_offset: usize,
    /// The last address at which the tape has room for an item, or 0 if the series does not append.
    last_item: usize,
    /// The own and the remote offset of a request that would merge. No request has the latter if none would.
    next: (usize, usize),
}

const NO_NEXT: (usize, usize) = (0, usize::MAX);

impl Default for Series {
    fn default() -> Self {
        Self { own: 0, remote: 0, len: 0, base: 0, last_offset: 0, last_item: 0, next: NO_NEXT }
    }
}

impl Series {
    #[inline(always)]
    pub fn appending(latest: Transfer, area: Span, last_item: usize) -> Self {
        let (own, remote, len) = (latest.own_slot(), latest.slot.0, latest.own.len());
        Self { own, remote, len, base: area.addr, last_offset: area.len - len, last_item, next: NO_NEXT }
    }

    /// The item may grow by `room` bytes.
    #[inline(always)]
    pub fn merging(latest: Transfer, area: Span, room: usize) -> Self {
        let mut series = Self::appending(latest, area, 0);
        series.last_offset = series.last_offset.min(latest.own.offset.saturating_add(room));
        series.pass(latest);
        series
    }

    #[inline(always)]
    pub fn end(&mut self) {
        (self.last_item, self.next.1) = (0, NO_NEXT.1);
    }

    /// The address of the request's own side, if it is valid and like the others.
    #[inline(always)]
    pub fn admit(&self, it: Transfer) -> Option<usize> {
        let is_alike = self.own == it.own_slot() && self.remote == it.slot.0 && self.len == it.own.len();
        let is_within = it.own.offset <= self.last_offset && it.offset >> 32 == 0;
        (is_alike && is_within).then(|| self.base + it.own.offset)
    }

    #[inline(always)]
    pub fn appends_at(&self, cursor: usize) -> bool {
        cursor <= self.last_item
    }

    #[inline(always)]
    pub fn is_continued_by(&self, it: Transfer) -> bool {
        self.next == (it.own.offset, it.offset)
    }

    /// Notes that the request has been merged.
    #[inline(always)]
    pub fn pass(&mut self, it: Transfer) {
        self.next = (it.own.offset + it.own.len(), it.offset + it.own.len());
    }
}
