//! Builds the letters of one exchange in private memory, from which the transport copies them once.
#![allow(unsafe_code)]

use crate::courier::Courier;
use crate::queue::Request;
use crate::slots::{Holder, Slot, Slots};
use crate::span::with_constant_len;
use crate::wire::{self, Header, OFFSET_BYTES, Run, Target, Ticket};
use crate::{Error, Flags, Letter, Loan, Pid, Result, Span, Transport, TransportError};

/// Keeps a run within the first-level cache between finding its end and writing it.
const LONGEST_RUN: usize = 512;

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    bytes: Vec<u8>,
    /// Until [`Outbox::deliver`], addresses are offsets into `bytes`.
    letters: Vec<Letter>,
    own: Span,
    /// Where the letter being written starts.
    start: usize,
    loans: Vec<Loan>,
    /// For each loan, where its ticket ends.
    ticket_ends: Vec<usize>,
    /// What the process lends to itself.
    own_loans: Vec<Span>,
}

/// Who a letter is for, and how it gets there.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub peer: Pid,
    pub is_own: bool,
    pub transport: &'a dyn Transport,
    pub slots: &'a Slots,
}

impl<'a> Route<'a> {
    #[inline(always)]
    pub fn new(peer: Pid, courier: &'a Courier, slots: &'a Slots) -> Self {
        Self { peer, is_own: peer == courier.pid, transport: &*courier.transport, slots }
    }
}

impl Outbox {
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.letters.clear();
        self.loans.clear();
        self.ticket_ends.clear();
        self.own_loans.clear();
        (self.own, self.start) = (Span::default(), 0);
    }

    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn lends_to_peers(&self) -> bool {
        !self.loans.is_empty()
    }

    #[inline]
    pub fn lends(&self) -> bool {
        !(self.loans.is_empty() && self.own_loans.is_empty())
    }

    /// All memory that is read after the letters have left.
    pub fn lent(&self) -> impl Iterator<Item = Span> {
        self.loans.iter().map(|loan| loan.span).chain(self.own_loans.iter().copied())
    }

    /// Appends gets to the current letter.
    #[inline(always)]
    pub fn write_gets(&mut self, mut gets: &[Request]) -> Result {
        while let Some(run) = take_run(&mut gets) {
            let mut to = self.start_run(run, run[0].target, 0)?;
            // SAFETY: `start_run` made room for every offset.
            unsafe {
                run.iter().for_each(|request| to.put(request.offset as u32));
                self.commit(to);
            }
        }
        Ok(())
    }

    /// Appends puts, posts and messages to the current letter.
    ///
    /// # Safety
    /// Their sources are readable.
    #[inline(always)]
    pub unsafe fn write_sends(&mut self, route: Route, mut sends: &[Request]) -> Result {
        while let Some(run) = take_run(&mut sends) {
            if self.should_lend(route, run[0].span(), run.len()) {
                self.write_loans(route, run)?;
                continue;
            }
            with_constant_len(
                run[0].span().len,
                #[inline(always)]
                |len| -> Result {
                    let mut to = self.start_run(run, run[0].target, len)?;
                    // SAFETY: `start_run` made room for every item; the caller vouches for the sources.
                    unsafe {
                        for request in run {
                            to.put(request.offset as u32);
                            to.put_bytes(Span { addr: request.local, len });
                        }
                        self.commit(to);
                    }
                    Ok(())
                },
            )?;
        }
        Ok(())
    }

    #[inline(never)]
    fn write_loans(&mut self, route: Route, run: &[Request]) -> Result {
        let mut to = self.start_run(run, run[0].target.lent(), size_of::<Ticket>())?;
        // SAFETY: `start_run` made room for every item.
        unsafe {
            for request in run {
                to.put(request.offset as u32);
                self.write_ticket(&mut to, route, request.span(), request.holder);
            }
            self.commit(to);
        }
        Ok(())
    }

    /// Writes a run's header, and returns where its items go. There is room for them.
    #[inline(always)]
    fn start_run(&mut self, run: &[Request], target: Target, payload: usize) -> Result<Cursor> {
        let mut to = self.grow(size_of::<Header>() + run.len() * (OFFSET_BYTES + payload))?;
        let (len, offset_high) = (run[0].len, (run[0].offset >> 32) as u32);
        // SAFETY: `grow` has just made room.
        unsafe { to.put(Header { target, len, offset_high, count: run.len() as u32 }) };
        Ok(to)
    }

    /// Appends the replies to a run of gets from `slot`.
    ///
    /// # Safety
    /// The bytes of the slot that the gets name are readable.
    #[inline]
    pub unsafe fn write_replies(&mut self, route: Route, gets: &Run, slot: &Slot) -> Result {
        let first = slot.range(gets.first_offset(), gets.len)?;
        let sources = gets.items_of(0).map(|(offset, _)| offset);
        let lent = self.should_lend(route, first, gets.count);
        let each = if lent { size_of::<Ticket>() } else { gets.len };
        let mut to = self.grow(gets.count * (1 + each))?;
        // SAFETY: `grow` made room for every reply with its marker, and each source lies in the slot.
        unsafe {
            if gets.len < Loan::MIN_LEN {
                with_constant_len(
                    gets.len,
                    #[inline(always)]
                    |len| {
                        for offset in sources {
                            to.put_bytes(slot.range(offset, len)?);
                        }
                        Result::<()>::Ok(())
                    },
                )?;
            } else {
                for offset in sources {
                    let source = slot.range(offset, gets.len)?;
                    to.put(if lent { wire::REPLY_LENT } else { wire::REPLY_INLINE });
                    if lent {
                        self.write_ticket(&mut to, route, source, slot.holder)
                    } else {
                        to.put_bytes(source)
                    }
                }
            }
            self.commit(to);
        }
        Ok(())
    }

    #[inline(always)]
    fn should_lend(&self, route: Route, first: Span, count: usize) -> bool {
        let volume = self.bytes.len() - self.start + count * first.len;
        first.len >= Loan::MIN_LEN
            && (route.is_own || route.transport.prefers_loan(route.peer, first, volume))
    }

    /// # Safety
    /// `to` came from [`Outbox::grow`], and has room for a ticket.
    #[inline(always)]
    unsafe fn write_ticket(&mut self, to: &mut Cursor, route: Route, source: Span, holder: Holder) {
        // SAFETY: the caller's promise.
        unsafe { to.put(Ticket { addr: source.addr as u64, key: Loan::DIRECT }) };
        if route.is_own {
            self.own_loans.push(source);
        } else {
            let anchor = route.slots.anchor(holder);
            self.loans.push(Loan { peer: route.peer, span: source, key: Loan::REFUSED, anchor });
            self.ticket_ends.push(to.0 - self.bytes.as_ptr().addr());
        }
    }

    #[inline(always)]
    fn grow(&mut self, len: usize) -> Result<Cursor> {
        let reserved = self.bytes.try_reserve(len);
        reserved.map_err(|_| Error::out_of_memory("the requests of this superstep"))?;
        Ok(Cursor(self.bytes.as_mut_ptr().expose_provenance() + self.bytes.len()))
    }

    /// # Safety
    /// `to` came from the latest [`Outbox::grow`], and stayed within it.
    #[inline(always)]
    unsafe fn commit(&mut self, to: Cursor) {
        // SAFETY: everything before the cursor has been written.
        unsafe { self.bytes.set_len(to.0 - self.bytes.as_ptr().addr()) };
    }

    /// Ends the current letter.
    #[inline(always)]
    pub fn close(&mut self, route: Route) {
        let bytes = Span { addr: self.start, len: self.bytes.len() - self.start };
        self.start = self.bytes.len();
        if route.is_own {
            self.own = bytes;
        } else if bytes.len > 0 {
            self.letters.push(Letter { peer: route.peer, bytes });
        }
    }

    /// Lends what the tickets stand for. Returns the flags that this raises.
    ///
    /// # Safety
    /// The lent memory stays readable and unchanged until the transport's loans are ended.
    #[inline(always)]
    pub unsafe fn seal(&mut self, transport: &mut dyn Transport) -> Result<Flags, TransportError> {
        if !self.lends_to_peers() {
            return Ok(Flags::NONE);
        }
        // SAFETY: the caller's promise.
        unsafe { transport.lend(&mut self.loans) }?;
        for (loan, &end) in self.loans.iter().zip(&self.ticket_ends) {
            self.bytes[end - size_of::<u64>()..end].copy_from_slice(&loan.key.to_ne_bytes());
        }
        Ok(Flags::LOANS)
    }

    /// Sends the letters. The one to the process itself stays valid until the outbox is cleared.
    ///
    /// # Safety
    /// It has been cleared since it was last delivered.
    #[inline(always)]
    pub unsafe fn deliver(&mut self, courier: &mut Courier, flags: Flags) -> Result<Flags, TransportError> {
        let base = self.bytes.as_ptr().expose_provenance();
        match &mut self.letters[..] {
            [only] => only.bytes.addr += base,
            letters => letters.iter_mut().for_each(|letter| letter.bytes.addr += base),
        }
        let own = Span { addr: self.own.addr + base, ..self.own };
        // SAFETY: the letters lie side by side in `bytes`.
        unsafe { courier.deliver_at_most(self.bytes.len(), flags, &self.letters, own) }
    }
}

/// Splits off the requests that can share the first one's header.
#[inline(always)]
fn take_run<'a>(requests: &mut &'a [Request]) -> Option<&'a [Request]> {
    let (first, others) = requests.split_first()?;
    if others.is_empty() {
        return Some(std::mem::take(requests));
    }
    let alike = |other: &&Request| {
        other.target == first.target && other.len == first.len && other.offset >> 32 == first.offset >> 32
    };
    requests.split_off(..1 + others.iter().take(LONGEST_RUN - 1).take_while(alike).count())
}

/// The address of the next byte to write.
struct Cursor(usize);

impl Cursor {
    /// # Safety
    /// There is room for the value.
    #[inline(always)]
    unsafe fn put<T: bytemuck::Pod>(&mut self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::with_exposed_provenance_mut::<T>(self.0).write_unaligned(value) };
        self.0 += size_of::<T>();
    }

    /// # Safety
    /// There is room for the bytes, and they are readable.
    #[inline(always)]
    unsafe fn put_bytes(&mut self, source: Span) {
        // SAFETY: the caller's promise; the room is the outbox's own, so no source overlaps it.
        unsafe { source.copy_to(self.0) };
        self.0 += source.len;
    }
}
