//! The calls that queue transfers, with the checks that can be made at once.
#![allow(unsafe_code)]

use crate::lanes::List;
use crate::series::Transfer;
use crate::slots::{Holder, NO_HOLDER, SlotRange};
use crate::wire::{Kind, Target};
use crate::{Channel, Context, Error, ErrorKind, Hold, Loan, Pid, Result, Scope, SlotId, Span};

/// The caller's side of a request, which is read or written during the sync.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    /// Without one, `offset` is an address.
    pub(crate) slot: Option<SlotId>,
    pub(crate) offset: usize,
    len: usize,
}

impl Area {
    /// `len` bytes of a slot, from `offset`. The request checks the range.
    #[inline(always)]
    pub fn new(slot: SlotId, offset: usize, len: usize) -> Self {
        Self { slot: Some(slot), offset, len }
    }

    /// Memory that is in no slot.
    ///
    /// # Safety
    /// From each request that names it until the next sync ends, or the context fails or is left, the
    /// memory must be valid for that request, and during the sync it must be left alone.
    #[inline(always)]
    pub unsafe fn unregistered(span: Span) -> Self {
        Self { slot: None, offset: span.addr, len: span.len }
    }

    /// The number of bytes.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Some of the bytes.
    ///
    /// # Panics
    /// If they are not all within the area.
    #[inline(always)]
    pub fn part(self, bytes: std::ops::Range<usize>) -> Self {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len);
        Self { offset: self.offset.saturating_add(bytes.start), len: bytes.len(), ..self }
    }
}

/// What a request sends.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// Read during the sync.
    Later(Area),
    /// Unchanged from the call until the sync ends, so it may be read at either.
    Steady(Area),
    /// Copied at the call.
    Now(&'a [u8]),
}

impl Source<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            Self::Later(area) | Self::Steady(area) => area.len,
            Self::Now(bytes) => bytes.len(),
        }
    }
}

impl Context {
    /// Queues a write of `source` to process `to`, at `offset` in its global `slot`. An empty one does
    /// nothing, whatever it names.
    #[inline(always)]
    pub fn put(&mut self, source: Source, to: Pid, slot: SlotId, offset: usize) -> Result {
        if let Source::Later(own) = source {
            return self.transfer(List::Sends, Transfer { own, peer: to, slot, offset });
        }
        if source.len() == 0 {
            return Ok(());
        }
        self.check_remote(to, slot, offset, source.len())?;
        self.queue_send(source, to, Target::new(Kind::Put, slot.0), offset)
    }

    /// Queues a read from process `from`, at `offset` in its global `slot`. An empty one does nothing,
    /// whatever it names.
    #[inline(always)]
    pub fn get(&mut self, from: Pid, slot: SlotId, offset: usize, into: Area) -> Result {
        self.transfer(List::Gets, Transfer { own: into, peer: from, slot, offset })
    }

    /// Does what [`Context::put`] would, if this one is like those before it, and otherwise nothing. It makes no
    /// call and needs few registers, so a C entry point that tries it first runs half the instructions.
    #[inline(always)]
    pub fn try_put_in_series(&mut self, source: Area, to: Pid, slot: SlotId, offset: usize) -> bool {
        self.queue.try_series(List::Sends, Transfer { own: source, peer: to, slot, offset })
    }

    /// The same for [`Context::get`].
    #[inline(always)]
    pub fn try_get_in_series(&mut self, from: Pid, slot: SlotId, offset: usize, into: Area) -> bool {
        self.queue.try_series(List::Gets, Transfer { own: into, peer: from, slot, offset })
    }

    #[inline(always)]
    fn transfer(&mut self, list: List, transfer @ Transfer { own, peer, slot, offset }: Transfer) -> Result {
        if self.queue.try_series(list, transfer) || own.is_empty() {
            return Ok(());
        }
        self.check_remote(peer, slot, offset, own.len)?;
        let (local, holder) = self.resolve(own, list == List::Gets)?;
        let target = Target::new(if list == List::Gets { Kind::Get } else { Kind::Put }, slot.0);
        // An inspector must hear of every request.
        if self.queue.push(peer, list, local, holder, target, offset)? && self.inspector.is_none() {
            let area = own.slot.map_or(Some(Span::ANYWHERE), |id| self.slots.get(id).map(|slot| slot.area));
            if let (Some(area), Some(lane)) = (area, self.queue.lane_mut(peer)) {
                lane.tape_mut(list).begin_series(transfer, area);
            }
        }
        Ok(())
    }

    /// Queues data for the place that `to` names with [`Context::expect`] in the same superstep. Between
    /// two processes, the n-th post meets the n-th expect; it lands like a put, and needs no global slot.
    /// Empty ones do not count. Lengths or counts that differ fail the sync.
    #[inline(always)]
    pub fn post(&mut self, source: Source, to: Pid) -> Result {
        if source.len() == 0 {
            return Ok(());
        }
        self.check_pid(to)?;
        self.queue_send(source, to, Target::POST, 0)
    }

    #[inline(always)]
    fn queue_send(&mut self, source: Source, to: Pid, target: Target, offset: usize) -> Result {
        if let Source::Now(bytes) = source
            && bytes.len() < Loan::MIN_LEN
        {
            return self.queue.push_short(to, target, offset, [bytes]);
        }
        let (local, holder) = self.resolve_source(source)?;
        self.queue.push(to, List::Sends, local, holder, target, offset).map(drop)
    }

    /// Names the place for the next [`Context::post`] of process `from`.
    #[inline(always)]
    pub fn expect(&mut self, from: Pid, into: Area) -> Result {
        if into.is_empty() {
            return Ok(());
        }
        self.check_pid(from)?;
        let (local, holder) = self.resolve(into, true)?;
        self.queue.push(from, List::Expects, local, holder, Target::POST, 0).map(drop)
    }

    /// Queues one message, made of `parts` end to end, for the inbox of `channel` on process `to`. It may
    /// be empty. `tag` is a number below 2^28 that travels with it for free.
    #[inline(always)]
    pub fn send<const N: usize>(
        &mut self,
        to: Pid,
        channel: Channel,
        tag: u32,
        parts: [Source; N],
    ) -> Result {
        self.check_pid(to)?;
        if tag > Target::MAX_TAG {
            return Err(Error::new(
                ErrorKind::Argument,
                format_args!("a tag or element of {tag} bytes is too long"),
            ));
        }
        let (target, total) =
            (Target::message(channel, tag), parts.iter().fold(0, |sum, it| it.len().saturating_add(sum)));
        let is_at_hand = |part: &Source| match part {
            Source::Later(area) => area.is_empty(),
            // An inspector must learn that the memory is not to be freed.
            Source::Steady(area) => area.is_empty() || self.inspector.is_none(),
            Source::Now(_) => true,
        };
        if total < Loan::MIN_LEN && parts.iter().all(is_at_hand) {
            let mut slices: [&[u8]; N] = [&[]; N];
            for (slice, part) in slices.iter_mut().zip(parts) {
                *slice = match part {
                    // SAFETY: the promise given with the slot or the area holds from the request on.
                    Source::Later(area) | Source::Steady(area) => unsafe { self.locate(area)?.bytes() },
                    Source::Now(bytes) => bytes,
                };
            }
            return self.queue.push_short(to, target, total, slices);
        }
        // Parts that are copied one after the other usually end up adjacent, and travel as one.
        let mut pieces = [(Span::default(), NO_HOLDER); N];
        let mut last = 0;
        for part in parts.into_iter().filter(|part| part.len() > 0) {
            let (local, holder) = self.resolve_source(part)?;
            let is_first = pieces[0].0.len == 0;
            if !is_first && pieces[last].0.end() == local.addr && pieces[last].1 == holder {
                pieces[last].0.len += local.len;
            } else {
                last += usize::from(!is_first);
                pieces[last] = (local, holder);
            }
        }
        if last > 0 {
            // Half a message must never be queued.
            self.queue.make_room(to, List::Sends, N + total / Loan::MAX_LEN)?;
        }
        self.queue.push(to, List::Sends, pieces[0].0, pieces[0].1, target, total)?;
        for &(local, holder) in &pieces[1..=last] {
            self.queue.push(to, List::Sends, local, holder, Target::APPEND, 0)?;
        }
        Ok(())
    }

    /// The memory of an area, after checking its slot and range.
    #[inline(always)]
    pub fn locate(&self, area: Area) -> Result<Span> {
        match area.slot {
            Some(id) if area.len > 0 => {
                self.slots.find(id, area.offset, area.len)?.range(area.offset, area.len)
            }
            _ => Ok(Span { addr: area.offset, len: area.len }),
        }
    }

    #[inline(always)]
    fn resolve(&mut self, Area { slot, offset, len }: Area, is_written: bool) -> Result<(Span, Holder)> {
        let (memory, holder) = match slot {
            Some(id) => {
                let slot = self.slots.find(id, offset, len)?;
                (slot.range(offset, len)?, slot.holder)
            }
            None => {
                self.queue.has_unregistered = true;
                (Span { addr: offset, len }, NO_HOLDER)
            }
        };
        if self.inspector.is_some() {
            self.tell_queued(memory, is_written, holder);
        }
        Ok((memory, holder))
    }

    #[cold]
    #[inline(never)]
    fn tell_queued(&self, memory: Span, is_written: bool, holder: Holder) {
        let hold = (holder != NO_HOLDER).then_some(Hold(holder));
        self.inspector.iter().for_each(|inspector| inspector.queued(memory, is_written, hold));
    }

    #[inline(always)]
    fn resolve_source(&mut self, source: Source) -> Result<(Span, Holder)> {
        let bytes = match source {
            Source::Later(area) | Source::Steady(area) => return self.resolve(area, false),
            Source::Now(bytes) => bytes,
        };
        // The copy may be lent, so it goes where the engine moves it fastest.
        let fast_memory = |len| self.courier.as_mut()?.transport.fast_memory(len);
        let copy = self.queue.copies.alloc_from(bytes.len(), 1, fast_memory)?;
        // SAFETY: a borrowed slice is readable, and the space is fresh. A peer may well have read it last, which
        // makes fetching its lines dear.
        unsafe { Span::of(bytes).copy_in_pieces(copy.addr) };
        Ok((copy, NO_HOLDER))
    }

    /// The size of the remote area is its owner's to check.
    #[inline(always)]
    fn check_remote(&self, pid: Pid, slot: SlotId, offset: usize, len: usize) -> Result {
        let valid = (pid as usize) < self.queue.nprocs()
            && slot.scope() == Scope::Global
            && self.slots.get(slot).is_some()
            && offset.checked_add(len).is_some();
        if valid { Ok(()) } else { Err(self.bad_remote(pid, slot, offset, len)) }
    }

    #[cold]
    #[inline(never)]
    fn bad_remote(&self, pid: Pid, id: SlotId, offset: usize, len: usize) -> Error {
        let slot = self.slots.get(id);
        let cause = match slot {
            _ if pid >= self.nprocs() => self.no_such_pid(pid as usize),
            None => self.slots.missing(id),
            Some(_) if id.scope() == Scope::Local => {
                Error::new(ErrorKind::Slot, "it is local, and the remote side must be global")
            }
            Some(_) => Error::new(ErrorKind::Range, "the end of the range overflows"),
        };
        let range = slot.map_or(SlotRange::bytes(id, offset, len), |slot| slot.describe(offset, len));
        cause.within(format_args!("{range} on process {pid}"))
    }
}
