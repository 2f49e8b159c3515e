//! The requests of the current superstep, in a private list per peer.
#![allow(unsafe_code)]

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::arena::Arena;
use crate::slots::{Holder, NO_HOLDER};
use crate::wire::{Kind, Target};
use crate::{Error, Hold, Inspector, Loan, Pid, Result, Span};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    /// The address of this process's side.
    pub local: usize,
    /// The offset on the other side. The first piece of a message has the message's length here.
    pub offset: usize,
    pub target: Target,
    pub len: u32,
    /// The slot that `local` lies in.
    pub holder: Holder,
}

impl Request {
    #[inline(always)]
    pub fn span(&self) -> Span {
        Span { addr: self.local, len: self.len as usize }
    }

    /// Grows by `next` if that continues this request on both sides.
    #[inline(always)]
    fn absorb(&mut self, next: &Self) -> bool {
        let len = self.len as usize;
        let continues = self.offset + len == next.offset
            && self.local + len == next.local
            && self.target == next.target
            && self.holder == next.holder
            && len + next.len as usize <= Loan::MAX_LEN;
        if continues {
            self.len += next.len;
        }
        continues
    }
}

/// The lists of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    /// Puts, posts and messages: everything that reads local memory.
    Sends,
    Gets,
    /// Where the peer's posts go.
    Expects,
}

const LISTS: [List; 3] = [List::Sends, List::Gets, List::Expects];

/// The requests that concern one peer.
#[derive(Debug, Default)]
pub(crate) struct Lane {
    lists: [Vec<Request>; 3],
    /// How much of each list the index of holders covers.
    indexed: [usize; 3],
    active: bool,
    /// During a sync: the peer's replies that have not landed yet.
    pub replies: Span,
    /// During a sync: how many expects the peer has met.
    pub met: usize,
}

impl Lane {
    #[inline(always)]
    pub fn list(&self, list: List) -> &[Request] {
        &self.lists[list as usize]
    }
}

/// Where a request stands in the queue.
#[derive(Clone, Copy, Debug)]
struct Position {
    peer: Pid,
    list: List,
    index: usize,
}

pub(crate) struct Queue {
    /// By peer, up to the highest one used so far. Not boxed, since each load on the way to a list delays a put.
    lanes: Vec<Lane>,
    nprocs: usize,
    /// The peers whose lanes are in use.
    active: Vec<Pid>,
    /// Gets land in the order issued, so this notes each stretch of them that went to one peer.
    get_order: Vec<(Pid, std::ops::Range<usize>)>,
    /// Sources that were copied at the call, or when their slot was deregistered.
    pub copies: Arena,
    /// Built only when a slot goes while requests are queued.
    by_holder: FxHashMap<Holder, Vec<Position>>,
    /// The user's reservation, for the first list that outgrows its own room.
    reserved: Vec<Request>,
    /// Whether a request names the user's memory without a slot.
    pub has_unregistered: bool,
    /// The number of expects that no post has met yet.
    pub unmet: usize,
    /// Requests of this length or more take the general path, which is where an inspector hears of them.
    general_from: usize,
    inspector: Option<Rc<dyn Inspector>>,
}

impl Queue {
    pub fn new(nprocs: Pid) -> Self {
        Self {
            lanes: Vec::new(),
            nprocs: nprocs as usize,
            active: Vec::new(),
            get_order: Vec::new(),
            copies: Arena::default(),
            by_holder: FxHashMap::default(),
            reserved: Vec::new(),
            has_unregistered: false,
            unmet: 0,
            general_from: Loan::MAX_LEN + 1,
            inspector: None,
        }
    }

    #[inline(always)]
    pub fn inspector(&self) -> Option<&Rc<dyn Inspector>> {
        self.inspector.as_ref()
    }

    pub fn set_inspector(&mut self, inspector: Option<Rc<dyn Inspector>>) {
        self.general_from = if inspector.is_some() { 0 } else { Loan::MAX_LEN + 1 };
        self.inspector = inspector;
    }

    pub fn reserve(&mut self, requests: usize) -> Result {
        self.reserved.try_reserve_exact(requests).map_err(|_| no_room(requests))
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
        self.active.iter().filter_map(|&peer| Some((peer, self.lanes.get(peer as usize)?)))
    }

    #[inline]
    pub fn lane_mut(&mut self, peer: Pid) -> Option<&mut Lane> {
        self.lanes.get_mut(peer as usize)
    }

    /// The expect that the next post of `peer` meets.
    #[inline(always)]
    pub fn next_expect(&mut self, peer: Pid) -> Option<Request> {
        let lane = self.lane_mut(peer)?;
        let expect = *lane.list(List::Expects).get(lane.met)?;
        lane.met += 1;
        self.unmet -= 1;
        Some(expect)
    }

    /// Calls `land` on each stretch of gets to one peer, in the order issued, with that peer's replies.
    #[inline]
    pub fn for_gets(&mut self, mut land: impl FnMut(Pid, &[Request], &mut Span)) {
        for (peer, stretch) in &self.get_order {
            if let Some(lane) = self.lanes.get_mut(*peer as usize) {
                land(*peer, &lane.lists[List::Gets as usize][stretch.clone()], &mut lane.replies);
            }
        }
    }

    /// Queues a transfer of `local`, or nothing if memory runs out.
    #[inline(always)]
    pub fn push(
        &mut self,
        peer: Pid,
        list: List,
        local: Span,
        holder: Holder,
        target: Target,
        offset: usize,
    ) -> Result {
        let request = Request { local: local.addr, offset, target, len: local.len as u32, holder };
        if local.len < self.general_from
            && (self.try_follow(peer, list, request) || self.try_start(peer, list, request))
        {
            return Ok(());
        }
        self.push_pieces(peer, list, request, local.len)
    }

    /// Adds a request behind others like it, if that needs no allocation. It makes no call.
    #[inline(always)]
    pub fn try_follow(&mut self, peer: Pid, list: List, request: Request) -> bool {
        let Some(lane) = self.lanes.get_mut(peer as usize) else { return false };
        let requests = &mut lane.lists[list as usize];
        let continues = list != List::Gets || self.get_order.last().is_some_and(|last| last.0 == peer);
        let Some(last) = requests.last_mut().filter(|_| continues) else { return false };
        if matches!(request.target.kind(), Kind::Put | Kind::Get) && last.absorb(&request) {
            return true;
        }
        if !push_within(requests, request) {
            return false;
        }
        match (list, self.get_order.last_mut()) {
            (List::Gets, Some((_, stretch))) => stretch.end += 1,
            (List::Expects, _) => self.unmet += 1,
            _ => {}
        }
        true
    }

    /// Adds a request that starts a list or a stretch of gets, if the list has room.
    #[inline(always)]
    fn try_start(&mut self, peer: Pid, list: List, request: Request) -> bool {
        let Some(lane) = self.lanes.get_mut(peer as usize) else { return false };
        let index = lane.lists[list as usize].len();
        if !push_within(&mut lane.lists[list as usize], request) {
            return false;
        }
        if !std::mem::replace(&mut lane.active, true) {
            self.active.push(peer);
        }
        self.note_added(peer, list, index..index + 1);
        true
    }

    #[inline(always)]
    fn note_added(&mut self, peer: Pid, list: List, requests: std::ops::Range<usize>) {
        match list {
            List::Sends => {}
            List::Gets => self.get_order.push((peer, requests)),
            List::Expects => self.unmet += requests.len(),
        }
    }

    /// The general case: it opens the lane, makes room, and splits what is too long for one request.
    #[inline(never)]
    fn push_pieces(&mut self, peer: Pid, list: List, mut request: Request, len: usize) -> Result {
        let pieces = len.div_ceil(Loan::MAX_LEN).max(1);
        let requests = self.make_room(peer, list, pieces)?;
        let first = requests.len();
        let whole = Span { addr: request.local, len };
        let mut rest = whole;
        for _ in 0..pieces {
            let piece = rest.take(Loan::MAX_LEN);
            requests.push(Request { local: piece.addr, len: piece.len as u32, ..request });
            match request.target.kind() {
                Kind::Message => request.target = Target::APPEND,
                _ => request.offset += piece.len,
            }
        }
        self.note_added(peer, list, first..first + pieces);
        if let Some(inspector) = &self.inspector
            && len > 0
            && !self.copies.holds(whole)
        {
            let hold = (request.holder != NO_HOLDER).then_some(Hold(request.holder));
            inspector.queued(whole, list != List::Sends, hold);
        }
        Ok(())
    }

    /// Makes sure that the next `more` requests on this list need no allocation.
    #[inline]
    pub fn make_room(&mut self, peer: Pid, list: List, more: usize) -> Result<&mut Vec<Request>> {
        self.lanes.resize_with(self.lanes.len().max(peer as usize + 1), Lane::default);
        let lane = &mut self.lanes[peer as usize];
        if !std::mem::replace(&mut lane.active, true) {
            self.active.push(peer);
        }
        let requests = &mut lane.lists[list as usize];
        if requests.capacity() - requests.len() < more {
            if self.reserved.capacity() > requests.capacity() {
                self.reserved.append(requests);
                *requests = std::mem::take(&mut self.reserved);
            }
            requests.try_reserve(more).map_err(|_| no_room(requests.len() + more))?;
        }
        Ok(requests)
    }

    /// Whether a queued request reads or writes through this slot.
    pub fn uses(&mut self, holder: Holder) -> bool {
        if self.is_empty() {
            return false;
        }
        for &peer in &self.active {
            let Some(lane) = self.lanes.get_mut(peer as usize) else { continue };
            for list in LISTS {
                let requests = &lane.lists[list as usize];
                let done = std::mem::replace(&mut lane.indexed[list as usize], requests.len());
                for (index, request) in requests.iter().enumerate().skip(done) {
                    if request.holder != NO_HOLDER {
                        self.by_holder.entry(request.holder).or_default().push(Position {
                            peer,
                            list,
                            index,
                        });
                    }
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
    pub unsafe fn detach(&mut self, holder: Holder) -> Result<Option<(Pid, Request)>> {
        if !self.uses(holder) {
            return Ok(None);
        }
        for Position { peer, list, index } in self.by_holder.remove(&holder).unwrap_or_default() {
            let Some(lane) = self.lanes.get_mut(peer as usize) else { continue };
            let request = &mut lane.lists[list as usize][index];
            if list != List::Sends {
                return Ok(Some((peer, *request)));
            }
            // SAFETY: the caller's promise.
            request.local = unsafe { self.copies.copy(request.span()) }?.addr;
            request.holder = NO_HOLDER;
        }
        Ok(None)
    }

    /// Drops all requests, and returns how many bytes had been copied for them.
    #[inline(always)]
    pub fn clear(&mut self) -> usize {
        while let Some(peer) = self.active.pop() {
            if let Some(lane) = self.lane_mut(peer) {
                lane.lists.iter_mut().for_each(Vec::clear);
                (lane.indexed, lane.active, lane.met) = ([0; 3], false, 0);
            }
        }
        self.get_order.clear();
        if !self.by_holder.is_empty() {
            self.forget_holders();
        }
        (self.has_unregistered, self.unmet) = (false, 0);
        self.copies.clear()
    }

    #[cold]
    fn forget_holders(&mut self) {
        self.by_holder = FxHashMap::default();
    }
}

/// Pushes only if that needs no allocation.
#[inline(always)]
fn push_within<T>(list: &mut Vec<T>, item: T) -> bool {
    let has_room = list.len() != list.capacity();
    if has_room {
        list.push(item);
    }
    has_room
}

#[cold]
fn no_room(requests: usize) -> Error {
    Error::out_of_memory(format_args!("{requests} requests"))
}
