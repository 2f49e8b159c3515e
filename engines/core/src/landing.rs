//! Writes a process's own memory in the promised order, while parts of it are still being read.
//!
//! Writes are handed over in order. Data at hand is copied at once. Data that must be pulled is noted,
//! and later writes cut holes in the note, so that the pulls end up disjoint and may run in any order.
//! Bytes that fall in a lent range wait in spare memory until the release.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use crate::arena::Arena;
use crate::lent::Lent;
use crate::{Anchor, Loan, Pull, Result, Span};

#[derive(Debug, Default)]
pub(crate) struct Landing {
    /// Complete before the first write.
    pub lent: Lent,
    /// Disjoint, by the address of their destination.
    planned: BTreeMap<usize, Pull>,
    borrowed: Vec<Loan>,
    /// Spare copies with their destinations, in order.
    deferred: Vec<(Span, usize)>,
    spare: Arena,
}

impl Landing {
    pub fn borrowed(&self) -> &[Loan] {
        &self.borrowed
    }

    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        self.lent.is_empty() && self.borrowed.is_empty()
    }

    /// Whether writes within `area` may simply be copied.
    #[inline(always)]
    pub fn is_clear(&mut self, area: Span) -> bool {
        self.is_far_from(area)
            || self.lent.within(area).is_empty() && self.last_planned_within(area).is_none()
    }

    #[inline(always)]
    fn is_far_from(&self, area: Span) -> bool {
        self.planned.is_empty() && self.lent.is_far_from(area)
    }

    fn last_planned_within(&self, area: Span) -> Option<Pull> {
        self.planned
            .range(..area.end())
            .next_back()
            .map(|(_, &pull)| pull)
            .filter(|pull| pull.into.overlaps(area))
    }

    /// Writes `source` at the address `to`.
    ///
    /// # Safety
    /// The source is readable now, and the destination writable until [`Landing::finish`]. If the source
    /// is the process's own memory, it is among what is lent.
    #[inline(always)]
    pub unsafe fn write(&mut self, source: Span, to: usize) -> Result {
        // SAFETY: the caller's promise. A clear destination is not lent, so it is not the source either.
        unsafe {
            if self.is_far_from(Span { addr: to, ..source }) {
                source.copy_to(to);
                return Ok(());
            }
            self.write_around_loans(source, to)
        }
    }

    /// # Safety
    /// As for [`Landing::write`].
    unsafe fn write_around_loans(&mut self, mut source: Span, to: usize) -> Result {
        let into = Span { addr: to, len: source.len };
        self.cut_planned(into);
        for (part, is_lent) in self.lent.parts(into) {
            let data = source.take(part.len);
            // SAFETY: the caller's promise; only bytes that nobody reads are written now.
            unsafe {
                if is_lent {
                    self.deferred.push((self.spare.copy(data)?, part.addr))
                } else {
                    data.copy_to(part.addr)
                }
            }
        }
        Ok(())
    }

    /// Notes a loan that has to be pulled, and where it goes unless it was rejected.
    pub fn borrow(&mut self, loan: Loan, to: Option<usize>, anchor: Anchor) {
        if let Some(addr) = to {
            let into = Span { addr, len: loan.span.len };
            self.cut_planned(into);
            self.planned.insert(addr, Pull { loan: self.borrowed.len(), skip: 0, into, anchor });
        }
        self.borrowed.push(loan);
    }

    /// Takes `hole` out of the planned pulls, because a later write wins there.
    fn cut_planned(&mut self, hole: Span) {
        while let Some(pull) = self.last_planned_within(hole) {
            self.planned.remove(&pull.into.addr);
            if pull.into.addr < hole.addr {
                let into = Span { addr: pull.into.addr, len: hole.addr - pull.into.addr };
                self.planned.insert(into.addr, Pull { into, ..pull });
            }
            if hole.end() < pull.into.end() {
                let into = Span { addr: hole.end(), len: pull.into.end() - hole.end() };
                self.planned
                    .insert(into.addr, Pull { into, skip: pull.skip + (into.addr - pull.into.addr), ..pull });
            }
        }
    }

    /// Moves the planned pulls to `pulls`, with every part that falls in a lent range sent to spare memory.
    pub fn take_pulls(&mut self, pulls: &mut Vec<Pull>) -> Result {
        while let Some((start, pull)) = self.planned.pop_first() {
            for (part, is_lent) in self.lent.parts(pull.into) {
                let into = if is_lent { self.spare.alloc(part.len, 1)? } else { part };
                self.deferred.extend(is_lent.then_some((into, part.addr)));
                let anchor = if is_lent { Anchor::NONE } else { pull.anchor };
                pulls.push(Pull { into, anchor, skip: pull.skip + (part.addr - start), ..pull });
            }
        }
        Ok(())
    }

    /// Writes what had to wait, and gets ready for the next superstep. Returns the spare memory used.
    ///
    /// # Safety
    /// The pulls are complete, and nobody reads the lent ranges any more.
    pub unsafe fn finish(&mut self) -> usize {
        for (data, to) in self.deferred.drain(..) {
            // SAFETY: `write` was promised the destination until now, and the data is in `spare`.
            unsafe { data.copy_to(to) };
        }
        self.lent.clear();
        self.borrowed.clear();
        if !self.planned.is_empty() {
            self.planned.clear();
        }
        self.spare.clear()
    }
}
