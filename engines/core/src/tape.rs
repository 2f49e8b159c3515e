//! A list of requests, kept as the runs of a letter so that a request adds only what sets it apart.
//!
//! Each run is preceded by its [`Holder`]. An item is an offset and the address of this process's side, or, under
//! [`COPIED`], an offset and the data itself.
#![allow(unsafe_code)]

use std::ptr;

use crate::series::{Series, Transfer};
use crate::slots::{COPIED, Holder};
use crate::wire::{Header, Kind, OFFSET_BYTES, Run, Target, VARIED};
use crate::{Loan, Span};

/// The length of an item with an address.
pub(crate) const ITEM: usize = size_of::<Item>();
/// The most that a request with an address takes.
pub(crate) const LONGEST_ENTRY: usize = size_of::<Head>() + ITEM;
const LONGEST_RUN: usize = 256 << 10;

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

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Head {
    holder: Holder,
    header: Header,
}

impl Head {
    #[inline(always)]
    fn admits(&self, holder: Holder, target: Target, offset: usize) -> bool {
        ({ self.header.target }) == target
            && self.holder == holder
            && self.header.offset_high == (offset >> 32) as u32
    }
}

/// It admits no request, so it is never written.
static NO_RUN: Head =
    Head { holder: COPIED, header: Header { target: Target::NONE, len: 0, offset_high: 0, bytes: 0 } };

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Item {
    offset: u32,
    local: usize,
}

/// Where the next request goes is one load away, since that chain of loads is what a series of puts waits for.
#[derive(Debug)]
pub(crate) struct Tape {
    /// The address after the last run.
    cursor: usize,
    /// The address of the head of the last run, while that may grow, or else of [`NO_RUN`].
    head: usize,
    /// How far that run may grow.
    limit: usize,
    series: Series,
    /// Its length is brought up to date only to grow it.
    memory: Vec<u8>,
}

impl Default for Tape {
    fn default() -> Self {
        let memory = Vec::<u8>::new();
        Self {
            cursor: memory.as_ptr().expose_provenance(),
            head: no_run(),
            limit: 0,
            series: Series::default(),
            memory,
        }
    }
}

#[inline(always)]
fn no_run() -> usize {
    ptr::from_ref(&NO_RUN).expose_provenance()
}

#[inline(always)]
fn at<T>(addr: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(addr)
}

impl Tape {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.cursor - self.memory.as_ptr().addr()
    }

    #[inline(always)]
    pub fn room(&self) -> usize {
        self.memory.capacity() - self.len()
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.cursor = self.memory.as_mut_ptr().expose_provenance();
        self.end_run();
    }

    /// Makes the next request start a run.
    #[inline(always)]
    pub fn end_run(&mut self) {
        self.head = no_run();
        self.series.end();
    }

    /// Makes room for `more` bytes, in `spare` if that is larger than what the tape has.
    pub fn reserve(
        &mut self,
        more: usize,
        spare: &mut Vec<u8>,
    ) -> Result<(), std::collections::TryReserveError> {
        let len = self.len();
        // SAFETY: everything before the cursor has been written.
        unsafe { self.memory.set_len(len) };
        if spare.capacity() > self.memory.capacity() {
            spare.append(&mut self.memory);
            self.memory = std::mem::take(spare);
        }
        let reserved = self.memory.try_reserve(more);
        self.clear();
        self.cursor += len;
        reserved
    }

    /// Adds a request to the last run, if it is like the others there. If `may_merge`, one that continues the
    /// run's only item on both sides lengthens that instead.
    #[inline(always)]
    pub fn try_follow(&mut self, request: Request, may_merge: bool) -> Followed {
        let (head, item) =
            (at::<Head>(self.head), Item { offset: request.offset as u32, local: request.local });
        // SAFETY: a head that admits a request lies in `memory`, and its items reach from there to the cursor.
        // The limit lies in `memory` too.
        unsafe {
            if !(*head).admits(request.holder, request.target, request.offset) {
                return Followed::No;
            }
            self.series.end();
            let Header { len, bytes, .. } = (*head).header;
            if bytes as usize == ITEM && may_merge {
                let only = at::<Item>(self.cursor - ITEM).read();
                if only.offset as usize + len as usize == item.offset as usize
                    && only.local + len as usize == item.local
                    && (len + request.len) as usize <= Loan::MAX_LEN
                {
                    (*head).header.len = len + request.len;
                    return Followed::Merged;
                }
            }
            if len != request.len || self.cursor + ITEM > self.limit {
                return Followed::No;
            }
            (*head).header.bytes = bytes + ITEM as u32;
            at::<Item>(self.advance(ITEM)).write(item);
        }
        Followed::Added
    }

    /// Lets requests like `latest`, which has just followed others on the tape, skip their checks. Its own side
    /// lies in `area`.
    #[inline(always)]
    pub fn begin_series(&mut self, latest: Transfer, area: Span) {
        // SAFETY: the head is the last run's, or else that of no run.
        let Header { len, bytes, offset_high, .. } = unsafe { (*at::<Head>(self.head)).header };
        self.series = match bytes as usize {
            _ if offset_high != 0 => return,
            ITEM => Series::merging(latest, area, Loan::MAX_LEN - len as usize),
            _ => Series::appending(latest, area, self.limit - ITEM),
        };
    }

    /// Adds a request of the series, as [`Tape::try_follow`] would.
    #[inline(always)]
    pub fn try_series(&mut self, transfer: Transfer, may_merge: impl FnOnce() -> bool) -> Followed {
        let Some(local) = self.series.admit(transfer) else { return Followed::No };
        // SAFETY: whatever else changes the tape ends the series. So the last run has requests like this one, a
        // series that appends has room for it, and one that merges has a run of one item that it continues.
        unsafe {
            if self.series.appends_at(self.cursor) {
                (*at::<Head>(self.head)).header.bytes += ITEM as u32;
                at::<Item>(self.advance(ITEM)).write(Item { offset: transfer.offset as u32, local });
                Followed::Added
            } else if self.series.is_continued_by(transfer) && may_merge() {
                self.series.pass(transfer);
                (*at::<Head>(self.head)).header.len += transfer.own.len() as u32;
                Followed::Merged
            } else {
                Followed::No
            }
        }
    }

    /// Starts a run with the request, if there is room.
    #[inline(always)]
    pub fn try_start(&mut self, Request { local, offset, target, len, holder }: Request) -> bool {
        let place = self.start_run(holder, target, offset, len, size_of::<usize>());
        // SAFETY: the run has this place for the address.
        place.map(|place| unsafe { at::<usize>(place).write_unaligned(local) }).is_some()
    }

    /// Like [`Tape::try_follow`] for `len` bytes of data, and returns their address. Messages need not be
    /// equally long, so each must be whole.
    ///
    /// # Safety
    /// The caller writes the data before the tape is read.
    #[inline(always)]
    pub unsafe fn try_follow_with_data(
        &mut self,
        target: Target,
        offset: usize,
        len: usize,
    ) -> Option<usize> {
        let head = at::<Head>(self.head);
        // SAFETY: as in `try_follow`.
        unsafe {
            if !(*head).admits(COPIED, target, offset) || self.cursor + OFFSET_BYTES + len > self.limit {
                return None;
            }
            let header = &mut (*head).header;
            if target.kind() == Kind::Put && header.bytes == OFFSET_BYTES as u32 + header.len {
                let first = at::<u32>(self.head + size_of::<Head>()).read_unaligned();
                if first as usize + header.len as usize == offset as u32 as usize {
                    (header.len, header.bytes) = (header.len + len as u32, header.bytes + len as u32);
                    return Some(self.advance(len));
                }
            }
            if header.len as usize != len {
                header.len = (target.kind() == Kind::Message).then_some(VARIED)?;
            }
            header.bytes += (OFFSET_BYTES + len) as u32;
            let item = self.advance(OFFSET_BYTES + len);
            at::<u32>(item).write_unaligned(offset as u32);
            Some(item + OFFSET_BYTES)
        }
    }

    /// Like [`Tape::try_start`] for `len` bytes of data, and returns their address.
    ///
    /// # Safety
    /// As for [`Tape::try_follow_with_data`].
    #[inline(always)]
    pub unsafe fn try_start_with_data(&mut self, target: Target, offset: usize, len: usize) -> Option<usize> {
        self.start_run(COPIED, target, offset, len as u32, len)
    }

    /// Writes a head and the first offset, and returns the place for the rest of the first item.
    #[inline(always)]
    fn start_run(
        &mut self,
        holder: Holder,
        target: Target,
        offset: usize,
        len: u32,
        rest: usize,
    ) -> Option<usize> {
        let (room, bytes) = (self.room(), OFFSET_BYTES + rest);
        if room < size_of::<Head>() + bytes {
            return None;
        }
        self.series.end();
        self.limit = self.cursor + room.min(LONGEST_RUN);
        self.head = self.advance(size_of::<Head>() + bytes);
        let header = Header { target, len, offset_high: (offset >> 32) as u32, bytes: bytes as u32 };
        // SAFETY: there is room for both.
        unsafe {
            at::<Head>(self.head).write(Head { holder, header });
            at::<u32>(self.head + size_of::<Head>()).write_unaligned(offset as u32);
        }
        Some(self.cursor - rest)
    }

    #[inline(always)]
    fn advance(&mut self, len: usize) -> usize {
        let place = self.cursor;
        self.cursor = place + len;
        place
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        // SAFETY: everything before the cursor has been written.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr(), self.len()) }
    }

    #[inline(always)]
    pub fn runs(&self) -> impl Iterator<Item = Queued<'_>> {
        let mut rest = self.bytes();
        std::iter::from_fn(move || Queued::take(&mut rest))
    }

    /// The run that starts `position` bytes into the tape, and where the next one starts.
    #[inline(always)]
    pub fn run_at(&self, position: usize) -> Option<(Queued<'_>, usize)> {
        let mut rest = &self.bytes()[position..];
        Queued::take(&mut rest).map(|queued| (queued, self.len() - rest.len()))
    }

    /// The next requests with addresses: at most `most`, and all of one run.
    #[inline(always)]
    pub fn read_on(&self, bookmark: &mut Bookmark, most: usize) -> Option<Queued<'_>> {
        let (mut queued, next) = self.run_at(bookmark.run)?;
        let items = &queued.run.items[bookmark.item..];
        queued.run.items = &items[..items.len().min(most * ITEM)];
        *bookmark = match queued.run.items.len() {
            taken if taken == items.len() => Bookmark { run: next, item: 0 },
            taken => Bookmark { item: bookmark.item + taken, ..*bookmark },
        };
        Some(queued)
    }

    /// Gives the run with addresses at `position` another holder, and each of its requests another place.
    pub fn relocate<E>(
        &mut self,
        position: usize,
        holder: Holder,
        mut new_place: impl FnMut(Span) -> Result<usize, E>,
    ) -> Result<(), E> {
        let (Queued { run, .. }, _) = self.run_at(position).expect("a run starts there");
        let (len, count) = (run.len, run.items.len() / ITEM);
        // SAFETY: a head and that many items lie there.
        unsafe {
            let head = self.memory.as_mut_ptr().add(position).cast::<Head>();
            for item in std::slice::from_raw_parts_mut(head.add(1).cast::<Item>(), count) {
                item.local = new_place(Span { addr: item.local, len })?;
            }
            (*head).holder = holder;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Followed {
    No,
    Merged,
    Added,
}

/// How far a tape has been read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bookmark {
    run: usize,
    item: usize,
}

/// A run on a tape.
#[derive(Clone, Copy)]
pub(crate) struct Queued<'a> {
    pub holder: Holder,
    pub run: Run<'a>,
}

impl<'a> Queued<'a> {
    #[inline(always)]
    fn take(tape: &mut &'a [u8]) -> Option<Self> {
        let (holder, rest) = tape.split_first_chunk()?;
        *tape = rest;
        Some(Self { holder: Holder::from_ne_bytes(*holder), run: Run::take(tape)? })
    }

    /// The number of requests, unless the data has been copied.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.run.items.len() / ITEM
    }

    /// Each request's offset, and the memory on this side. Copied data has none.
    #[inline(always)]
    pub fn places(&self) -> impl Iterator<Item = (usize, Span)> + Clone + use<'a> {
        let Run { len, offset_high, items, .. } = self.run;
        let items = if self.holder == COPIED { &[] } else { items.as_chunks::<ITEM>().0 };
        items.iter().map(move |item| {
            // SAFETY: an item is as long, has no alignment, and is valid with any bytes.
            let Item { offset, local } = unsafe { item.as_ptr().cast::<Item>().read() };
            (offset_high | offset as usize, Span { addr: local, len })
        })
    }

    /// The bytes that the requests move.
    pub fn volume(&self) -> usize {
        match self.holder {
            COPIED => self.run.items().map(|(_, data)| data.len()).sum(),
            _ => self.count() * self.run.len,
        }
    }
}
