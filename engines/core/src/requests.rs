//! The calls that queue transfers, with the checks that can be made at once.
#![allow(unsafe_code)]

use crate::queue::List;
use crate::slots::{Holder, NO_HOLDER, SlotRange};
use crate::wire::{Kind, Target};
use crate::{Channel, Context, Error, ErrorKind, Loan, Pid, Result, Scope, SlotId, Span};

/// The caller's side of a request, which is read or written during the sync.
#[derive(Clone, Copy, Debug)]
pub struct Area {
    /// Without one, `offset` is an address.
    slot: Option<SlotId>,
    offset: usize,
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
    /// Copied at the call.
    Now(&'a [u8]),
}

impl Source<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            Self::Later(area) => area.len,
            Self::Now(bytes) => bytes.len(),
        }
    }
}

impl Context {
    /// Queues a write of `source` to process `to`, at `offset` in its global `slot`. An empty one does
    /// nothing, whatever it names.
    #[inline(always)]
    pub fn put(&mut self, source: Source, to: Pid, slot: SlotId, offset: usize) -> Result {
        if source.len() == 0 {
            return Ok(());
        }
        self.check_remote(to, slot, offset, source.len())?;
        let (local, holder) = self.resolve_source(source)?;
        self.queue.push(to, List::Sends, local, holder, Target::new(Kind::Put, slot.0), offset)
    }

    /// Queues a read from process `from`, at `offset` in its global `slot`. An empty one does nothing,
    /// whatever it names.
    #[inline(always)]
    pub fn get(&mut self, from: Pid, slot: SlotId, offset: usize, into: Area) -> Result {
        if into.is_empty() {
            return Ok(());
        }
        self.check_remote(from, slot, offset, into.len)?;
        let (local, holder) = self.resolve(into)?;
        self.queue.push(from, List::Gets, local, holder, Target::new(Kind::Get, slot.0), offset)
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
        let (local, holder) = self.resolve_source(source)?;
        self.queue.push(to, List::Sends, local, holder, Target::POST, 0)
    }

    /// Names the place for the next [`Context::post`] of process `from`.
    #[inline(always)]
    pub fn expect(&mut self, from: Pid, into: Area) -> Result {
        if into.is_empty() {
            return Ok(());
        }
        self.check_pid(from)?;
        let (local, holder) = self.resolve(into)?;
        self.queue.push(from, List::Expects, local, holder, Target::POST, 0)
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
        // Parts that are copied one after the other usually end up adjacent, and travel as one.
        let mut pieces = [(Span::default(), NO_HOLDER); N];
        let (mut last, mut total) = (0, 0usize);
        for part in parts.into_iter().filter(|part| part.len() > 0) {
            let (local, holder) = self.resolve_source(part)?;
            if total > 0 && pieces[last].0.end() == local.addr && pieces[last].1 == holder {
                pieces[last].0.len += local.len;
            } else {
                last += usize::from(total > 0);
                pieces[last] = (local, holder);
            }
            total = total.saturating_add(local.len);
        }
        if last > 0 {
            // Half a message must never be queued.
            self.queue.make_room(to, List::Sends, N + total / Loan::MAX_LEN)?;
        }
        self.queue.push(to, List::Sends, pieces[0].0, pieces[0].1, Target::message(channel, tag), total)?;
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
    fn resolve(&mut self, Area { slot, offset, len }: Area) -> Result<(Span, Holder)> {
        let Some(id) = slot else {
            self.queue.has_unregistered = true;
            return Ok((Span { addr: offset, len }, NO_HOLDER));
        };
        let slot = self.slots.find(id, offset, len)?;
        Ok((slot.range(offset, len)?, slot.holder))
    }

    #[inline(always)]
    fn resolve_source(&mut self, source: Source) -> Result<(Span, Holder)> {
        match source {
            Source::Later(area) => self.resolve(area),
            // SAFETY: a borrowed slice is readable.
            Source::Now(bytes) => Ok((unsafe { self.queue.copies.copy(Span::of(bytes)) }?, NO_HOLDER)),
        }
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
