//! Finds a slot by its name. Names are consecutive, so their low bits are a better index than any hash.

use rustc_hash::FxHashMap;

use crate::slots::Slot;
use crate::{Scope, SlotId};

const FIRST_PLACES: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct SlotTable {
    /// A power of two of them, for global and local slots by turns.
    places: Vec<Option<Slot>>,
    /// The slots whose place an older one had.
    displaced: FxHashMap<SlotId, Slot>,
    len: usize,
}

impl SlotTable {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn iter(&self) -> impl Iterator<Item = &Slot> {
        self.places.iter().flatten().chain(self.displaced.values())
    }

    #[inline(always)]
    fn place_of(&self, id: SlotId) -> usize {
        ((id.0 as usize) << 1 | usize::from(id.scope() == Scope::Local)) & self.places.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn get(&self, id: SlotId) -> Option<&Slot> {
        match self.places.get(self.place_of(id))? {
            Some(slot) if slot.id == id => Some(slot),
            _ => self.get_displaced(id),
        }
    }

    #[cold]
    #[inline(never)]
    fn get_displaced(&self, id: SlotId) -> Option<&Slot> {
        self.displaced.get(&id)
    }

    /// Returns whether there is room for `total` slots, wherever they fall.
    pub fn reserve(&mut self, total: usize) -> bool {
        self.displaced.try_reserve(total.saturating_sub(self.displaced.len())).is_ok()
    }

    /// Returns false if memory has run out.
    pub fn insert(&mut self, slot: Slot) -> bool {
        if 2 * self.len >= self.places.len() && !self.grow() && self.places.is_empty() {
            return false;
        }
        let place = self.place_of(slot.id);
        match &mut self.places[place] {
            vacant @ None => *vacant = Some(slot),
            Some(_) if self.displaced.try_reserve(1).is_ok() => _ = self.displaced.insert(slot.id, slot),
            Some(_) => return false,
        }
        self.len += 1;
        true
    }

    /// Doubles the places, so that each slot stays in its own or moves to the new half.
    #[cold]
    fn grow(&mut self) -> bool {
        let old = self.places.len();
        if self.places.try_reserve_exact(old.max(FIRST_PLACES)).is_err() {
            return false;
        }
        self.places.resize(old + old.max(FIRST_PLACES), None);
        for place in 0..old {
            if let Some(slot) = self.places[place] {
                let new = self.place_of(slot.id);
                self.places.swap(place, new);
            }
        }
        true
    }

    /// Whether most of a large table is vacant.
    pub fn is_oversized(&self) -> bool {
        self.places.len() > 16 * self.len.max(1 << 10)
    }

    pub fn remove(&mut self, id: SlotId) -> Option<Slot> {
        let place = self.place_of(id);
        let slot = self
            .places
            .get_mut(place)?
            .take_if(|slot| slot.id == id)
            .or_else(|| self.displaced.remove(&id))?;
        self.len -= 1;
        Some(slot)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::slots::Slots;
    use crate::{Scope, Span};

    #[test]
    fn old_slots_stay_found_while_others_come_and_go() {
        let (mut slots, mut live, mut gone) = (Slots::default(), BTreeSet::new(), Vec::new());
        for addr in 0..5000 {
            let scope = if addr % 3 == 0 { Scope::Local } else { Scope::Global };
            let id = slots.insert(scope, Span { addr, len: 0 }, 0).unwrap();
            if addr % 16 == 1 || addr > 4000 {
                live.insert((id, addr));
            } else {
                gone.push(slots.remove(id).unwrap().id);
            }
        }
        assert!(live.iter().all(|&(id, addr)| slots.get(id).unwrap().area.addr == addr));
        assert!(gone.iter().all(|&id| slots.get(id).is_none() && slots.remove(id).is_none()));
        let spike: Vec<_> =
            (0..50_000).map(|_| slots.insert(Scope::Local, Span::default(), 0).unwrap()).collect();
        spike.into_iter().for_each(|id| _ = slots.remove(id));
        assert!(slots.is_oversized());
        slots.give_back_memory();
        assert!(!slots.is_oversized());
        live.extend(
            (0..9000).map(|addr| (slots.insert(Scope::Global, Span { addr, len: 0 }, 0).unwrap(), addr)),
        );
        let holders: BTreeSet<_> = live.iter().map(|&(id, _)| slots.remove(id).unwrap().holder).collect();
        assert_eq!(holders.len(), live.len());
    }
}
