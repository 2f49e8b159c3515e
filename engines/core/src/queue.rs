//! The requests of the current superstep.
#![allow(unsafe_code)]

use rustc_hash::FxHashMap;

use crate::arena::Arena;
use crate::lanes::{LISTS, Lane, Lanes, List};
use crate::series::Transfer;
use crate::slots::{COPIED, Holder, NO_HOLDER};
use crate::tape::{Followed, LONGEST_ENTRY, Queued, Request, Tape};
use crate::wire::{Kind, Target};
use crate::{Error, Loan, Pid, Result, Span};

/// Where a run stands in the queue.
#[derive(Clone, Copy, Debug)]
struct Position {
    peer: Pid,
    list: List,
    run: usize,
}

pub(crate) struct Queue {
    lanes: Lanes,
    nprocs: usize,
    /// The peers whose lanes are in use.
    active: Vec<Pid>,
    /// The owner of each get, since they land in the order issued.
    get_order: Vec<Pid>,
    /// Long sources that were copied at the call, and any whose slot was deregistered.
    pub copies: Arena,
    /// Built only when a slot goes while requests are queued.
    by_holder: FxHashMap<Holder, Vec<Position>>,
    /// The user's reservation, for the first tape that outgrows its own room.
    reserved: Vec<u8>,
    /// Whether a request names the user's memory without a slot.
    pub has_unregistered: bool,
    /// The number of expects that no post has met yet.
    pub unmet: usize,
}

impl Queue {
    pub fn new(nprocs: Pid) -> Self {
        Self {
            lanes: Lanes::default(),
            nprocs: nprocs as usize,
            active: Vec::new(),
            get_order: Vec::new(),
            copies: Arena::default(),
            by_holder: FxHashMap::default(),
            reserved: Vec::new(),
            has_unregistered: false,
            unmet: 0,
        }
    }

    pub fn reserve(&mut self, requests: usize) -> Result {
        let reserved = self.reserved.try_reserve_exact(requests.saturating_mul(LONGEST_ENTRY));
        reserved.map_err(|_| Error::out_of_memory(format_args!("{requests} requests")))
    }

    #[inline(always)]
    pub fn nprocs(&self) -> usize {
        self.nprocs
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.active.is_empty()
    }

    #[inline]
    pub fn lanes(&self) -> impl Iterator<Item = (Pid, &Lane)> {
        self.active.iter().filter_map(|&peer| Some((peer, self.lanes.get(peer)?)))
    }

    #[inline]
    pub fn lane_mut(&mut self, peer: Pid) -> Option<&mut Lane> {
        self.lanes.get_mut(peer)
    }

    /// The place for the next post of `peer`, and the slot that it was named through.
    #[inline(always)]
    pub fn next_expect(&mut self, peer: Pid) -> Option<(Span, Holder)> {
        let Lane { tapes, unmet, .. } = self.lanes.get_mut(peer)?;
        let expect = tapes[List::Expects as usize].read_on(unmet, 1)?;
        self.unmet -= 1;
        expect.places().next().map(|(_, place)| (place, expect.holder))
    }

    /// Calls `land` on the gets in the order issued, some alike ones at a time, with their owner's replies.
    #[inline(always)]
    pub fn for_gets(&mut self, mut land: impl FnMut(Pid, Queued, &mut Span)) {
        let mut order = &self.get_order[..];
        while let Some(&owner) = order.first() {
            let mut count = if self.active.len() == 1 {
                order.len()
            } else {
                order.iter().take_while(|&&other| other == owner).count()
            };
            order = &order[count..];
            let Some(Lane { tapes, unanswered, replies, .. }) = self.lanes.get_mut(owner) else { continue };
            while count > 0
                && let Some(gets) = tapes[List::Gets as usize].read_on(unanswered, count)
            {
                count -= gets.count();
                land(owner, gets, replies);
            }
        }
    }

    /// Queues a transfer of `local`, or nothing if memory runs out. Returns whether it followed others like it.
    #[inline(always)]
    pub fn push(
        &mut self,
        peer: Pid,
        list: List,
        local: Span,
        holder: Holder,
        target: Target,
        offset: usize,
    ) -> Result<bool> {
        let request = Request { local: local.addr, offset, target, len: local.len as u32, holder };
        if local.len <= Loan::MAX_LEN && self.try_follow(peer, list, request) {
            return Ok(true);
        }
        if local.len > Loan::MAX_LEN || !self.try_start(peer, list, request) {
            self.push_pieces(peer, list, request, local.len)?;
        }
        Ok(false)
    }

    /// Adds a put or a get that is like the last ones to its peer. It makes no call.
    #[inline(always)]
    pub fn try_series(&mut self, list: List, transfer: Transfer) -> bool {
        let Some(lane) = self.lanes.get_mut(transfer.peer) else { return false };
        if list == List::Gets && self.get_order.len() == self.get_order.capacity() {
            return false;
        }
        let may_merge = || list != List::Gets || self.get_order.last() == Some(&transfer.peer);
        let followed = lane.tape_mut(list).try_series(transfer, may_merge);
        if followed == Followed::Added {
            self.note_added(transfer.peer, list);
        }
        followed != Followed::No
    }

    /// Makes every next request start a run, and so pass all checks.
    #[inline]
    pub fn end_runs(&mut self) {
        for &peer in &self.active {
            self.lanes.get_mut(peer).into_iter().flat_map(|lane| &mut lane.tapes).for_each(Tape::end_run);
        }
    }

    /// Adds a request behind others like it, if that needs no allocation.
    #[inline(always)]
    fn try_follow(&mut self, peer: Pid, list: List, request: Request) -> bool {
        let may_merge = match list {
            List::Gets if self.get_order.len() == self.get_order.capacity() => return false,
            List::Gets => self.get_order.last() == Some(&peer),
            _ => request.target.kind() == Kind::Put,
        };
        let Some(lane) = self.lanes.get_mut(peer) else { return false };
        let followed = lane.tape_mut(list).try_follow(request, may_merge);
        if followed == Followed::Added {
            self.note_added(peer, list);
        }
        followed != Followed::No
    }

    /// Starts a run with the request, if that needs no allocation.
    #[inline(always)]
    fn try_start(&mut self, peer: Pid, list: List, request: Request) -> bool {
        let is_started = (list != List::Gets || self.get_order.len() != self.get_order.capacity())
            && self.start(peer, list, |tape| tape.try_start(request).then_some(())).is_some();
        if is_started {
            self.note_added(peer, list);
        }
        is_started
    }

    #[inline(always)]
    fn start<T>(&mut self, peer: Pid, list: List, start: impl FnOnce(&mut Tape) -> Option<T>) -> Option<T> {
        let lane = self.lanes.get_mut(peer)?;
        let started = start(lane.tape_mut(list))?;
        if !std::mem::replace(&mut lane.is_active, true) {
            self.active.push(peer);
        }
        Some(started)
    }

    #[inline(always)]
    fn note_added(&mut self, peer: Pid, list: List) {
        match list {
            List::Sends => {}
            List::Gets => {
                // SAFETY: all callers have checked that there is room.
                unsafe { std::hint::assert_unchecked(self.get_order.len() != self.get_order.capacity()) };
                self.get_order.push(peer);
            }
            List::Expects => self.unmet += 1,
        }
    }

    /// The general case: it makes room, and splits what is too long for one request.
    #[inline(never)]
    fn push_pieces(&mut self, peer: Pid, list: List, mut request: Request, len: usize) -> Result {
        let pieces = len.div_ceil(Loan::MAX_LEN).max(1);
        self.make_room(peer, list, pieces)?;
        let mut rest = Span { addr: request.local, len };
        for _ in 0..pieces {
            let piece = rest.take(Loan::MAX_LEN);
            let is_queued =
                self.try_start(peer, list, Request { local: piece.addr, len: piece.len as u32, ..request });
            assert!(is_queued, "room has been made");
            match request.target.kind() {
                Kind::Message => request.target = Target::APPEND,
                _ => request.offset += piece.len,
            }
        }
        Ok(())
    }

    /// Queues a put, a post or a whole message of `parts`, which have `len` bytes in all, fewer than
    /// [`Loan::MIN_LEN`]. They are copied straight into the form in which they travel.
    #[inline(always)]
    pub fn push_short<const N: usize>(
        &mut self,
        peer: Pid,
        target: Target,
        offset: usize,
        parts: [&[u8]; N],
    ) -> Result {
        let len = parts.iter().map(|part| part.len()).sum();
        // SAFETY: the tape has set `len` bytes aside, and the parts fill them.
        unsafe {
            let tape = self.lanes.get_mut(peer).map(|lane| lane.tape_mut(List::Sends));
            let mut to = match tape.and_then(|tape| tape.try_follow_with_data(target, offset, len)) {
                Some(to) => to,
                None => self.start_with_data(peer, target, offset, len)?,
            };
            for part in parts {
                Span::of(part).copy_to(to);
                to += part.len();
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Tape::try_start_with_data`].
    #[inline(never)]
    unsafe fn start_with_data(
        &mut self,
        peer: Pid,
        target: Target,
        offset: usize,
        len: usize,
    ) -> Result<usize> {
        self.make_room(peer, List::Sends, 1 + len.div_ceil(LONGEST_ENTRY))?;
        // SAFETY: the caller's promise.
        let to =
            self.start(peer, List::Sends, |tape| unsafe { tape.try_start_with_data(target, offset, len) });
        Ok(to.expect("room has been made"))
    }

    /// Makes sure that the next `more` requests on this list need no allocation.
    #[inline]
    pub fn make_room(&mut self, peer: Pid, list: List, more: usize) -> Result {
        let (tape, bytes) = (self.lanes.open(peer).tape_mut(list), more.saturating_mul(LONGEST_ENTRY));
        let has_room = (tape.room() >= bytes || tape.reserve(bytes, &mut self.reserved).is_ok())
            && (list != List::Gets || self.get_order.try_reserve(more).is_ok());
        if has_room { Ok(()) } else { Err(Error::out_of_memory("the requests of this superstep")) }
    }

    /// Whether a queued request reads or writes through this slot.
    pub fn uses(&mut self, holder: Holder) -> bool {
        self.end_runs();
        for &peer in &self.active {
            let Some(Lane { tapes, indexed, .. }) = self.lanes.get_mut(peer) else { continue };
            for ((list, tape), run) in LISTS.into_iter().zip(tapes).zip(indexed) {
                while let Some((Queued { holder, .. }, next)) = tape.run_at(*run) {
                    if holder != NO_HOLDER && holder != COPIED {
                        self.by_holder.entry(holder).or_default().push(Position { peer, list, run: *run });
                    }
                    *run = next;
                }
            }
        }
        self.by_holder.contains_key(&holder)
    }

    /// Makes the queue independent of a slot by copying out what is to be read from it. A request that
    /// would write to it cannot be saved: the first such is returned, and the queue must then be dropped,
    /// as it must after an error.
    ///
    /// # Safety
    /// The bytes that requests read through the slot are still readable.
    pub unsafe fn detach(&mut self, holder: Holder) -> Result<Option<(Pid, Span)>> {
        if self.is_empty() || !self.uses(holder) {
            return Ok(None);
        }
        for Position { peer, list, run } in self.by_holder.remove(&holder).unwrap_or_default() {
            let Some(tape) = self.lanes.get_mut(peer).map(|lane| lane.tape_mut(list)) else { continue };
            if list != List::Sends {
                let first = tape.run_at(run).and_then(|(writes, _)| writes.places().next());
                return Ok(first.map(|(_, place)| (peer, place)));
            }
            tape.relocate(run, NO_HOLDER, |source| {
                // SAFETY: the caller's promise.
                unsafe { self.copies.copy(source) }.map(|copy| copy.addr)
            })?;
        }
        Ok(None)
    }

    /// Drops all requests, and returns how many bytes they took.
    #[inline(always)]
    pub fn clear(&mut self) -> usize {
        let mut held = self.copies.clear();
        while let Some(peer) = self.active.pop() {
            held += self.lanes.get_mut(peer).map_or(0, Lane::clear);
        }
        self.get_order.clear();
        if !self.by_holder.is_empty() {
            self.forget_holders();
        }
        (self.has_unregistered, self.unmet) = (false, 0);
        held
    }

    #[cold]
    fn forget_holders(&mut self) {
        self.by_holder = FxHashMap::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Channel;

    /// Each request's offset and bytes, as a letter would have them.
    fn copied(queue: &Queue) -> Vec<(usize, Vec<u8>)> {
        let runs = queue.lanes().flat_map(|(_, lane)| lane.tape(List::Sends).runs());
        runs.flat_map(|queued| queued.run.items()).map(|(offset, data)| (offset, data.to_vec())).collect()
    }

    #[test]
    fn a_fresh_lane_takes_any_short_length() {
        for len in 0..Loan::MIN_LEN {
            let (mut queue, data) = (Queue::new(40), vec![len as u8; len]);
            queue.push_short(len as Pid % 40, Target::message(Channel::USER, 1), len, [&data]).unwrap();
            assert_eq!(copied(&queue), [(len, data)]);
        }
    }

    #[test]
    fn messages_of_different_lengths_share_a_run_and_adjacent_puts_an_item() {
        let (mut queue, put) = (Queue::new(1), Target::new(Kind::Put, 0));
        queue.reserve(100).unwrap();
        for text in ["a", "", "bcd"] {
            queue.push_short(0, Target::message(Channel::USER, 1), text.len(), [text.as_bytes()]).unwrap();
        }
        for (offset, text) in [(10, "ef"), (12, "g"), (20, "hij")] {
            queue.push_short(0, put, offset, [text.as_bytes()]).unwrap();
        }
        let due = [(1, "a"), (0, ""), (3, "bcd"), (10, "efg"), (20, "hij")];
        assert_eq!(copied(&queue), due.map(|(offset, text)| (offset, text.as_bytes().to_vec())));
        assert_eq!(queue.lanes().map(|(_, lane)| lane.tape(List::Sends).runs().count()).sum::<usize>(), 2);
    }
}
