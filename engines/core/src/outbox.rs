//! Builds the letters of one exchange in private memory, from which the transport copies them once.
#![allow(unsafe_code)]

use crate::courier::Courier;
use crate::lent::Lent;
use crate::slots::{COPIED, Holder, Slot, Slots};
use crate::span::with_constant_len;
use crate::tape::{ITEM, Queued};
use crate::wire::{self, Header, OFFSET_BYTES, Run, Ticket};
use crate::{Error, Flags, Letter, Loan, Pid, Result, Span, Transport, TransportError};

/// The data of a run, unless one request has more.
const LONGEST_RUN: usize = 1 << 20;
/// Loans go to the transport once there are this many, so that their list stays short.
const LOANS_AT_ONCE: usize = 4096;

#[derive(Debug, Default)]
pub(crate) struct Outbox {
    bytes: Vec<u8>,
    /// Until they are sent, addresses are offsets into `bytes`.
    letters: Vec<Letter>,
    own: Span,
    /// Where the letter being written starts.
    start: usize,
    /// Those that the transport has not heard of yet, and where each one's ticket ends.
    loans: Vec<Loan>,
    ticket_ends: Vec<usize>,
    /// Whether the transport has loans from this outbox.
    pub lends_to_peers: bool,
}

/// Who a letter is for, and how it gets there.
pub(crate) struct Route<'a> {
    pub peer: Pid,
    pub is_own: bool,
    pub transport: &'a dyn Transport,
    pub slots: &'a Slots,
    pub lent: &'a mut Lent,
}

impl Outbox {
    /// Drops the letters. Loans that the transport has stay.
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.letters.clear();
        self.loans.clear();
        self.ticket_ends.clear();
        (self.own, self.start) = (Span::default(), 0);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Appends gets to the current letter.
    #[inline(always)]
    pub fn write_gets(&mut self, gets: Queued) -> Result {
        let mut to = self.start_run(gets.run.header(gets.count() * OFFSET_BYTES))?;
        // SAFETY: `start_run` made room for every offset.
        unsafe {
            gets.places().for_each(|(offset, _)| to.put(offset as u32));
            self.commit(to);
        }
        Ok(())
    }

    /// Appends puts, posts or messages to the current letter, and leaves in `sends` those that would make
    /// the run too long.
    ///
    /// # Safety
    /// Their sources are readable.
    #[inline(always)]
    pub unsafe fn write_sends(&mut self, route: Route, sends: &mut Queued) -> Result {
        let (mut these, len) = (*sends, sends.run.len);
        sends.run.items = &[];
        let Some((_, first)) = these.places().next() else {
            debug_assert_eq!(these.holder, COPIED);
            let mut to = self.start_run(these.run.header(these.run.items.len()))?;
            // SAFETY: `start_run` made room for the items.
            unsafe {
                to.put_bytes(Span::of(these.run.items));
                self.commit(to);
            }
            return Ok(());
        };
        if self.should_lend(&route, first, these.count()) {
            return self.write_loans(route, these);
        }
        if these.count() * len > LONGEST_RUN {
            (these.run.items, sends.run.items) = these.run.items.split_at((LONGEST_RUN / len).max(1) * ITEM);
        }
        with_constant_len(
            len,
            #[inline(always)]
            |len| {
                let mut to = self.start_run(these.run.header(these.count() * (OFFSET_BYTES + len)))?;
                // SAFETY: `start_run` made room for every item; the caller vouches for the sources.
                unsafe {
                    for (offset, source) in these.places() {
                        to.put(offset as u32);
                        to.put_bytes(Span { len, ..source });
                    }
                    self.commit(to);
                }
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn write_loans(&mut self, mut route: Route, sends: Queued) -> Result {
        let header = sends.run.header(sends.count() * (OFFSET_BYTES + size_of::<Ticket>()));
        let mut to = self.start_run(Header { target: sends.run.target.lent(), ..header })?;
        // SAFETY: `start_run` made room for every item.
        unsafe {
            for (offset, source) in sends.places() {
                to.put(offset as u32);
                self.write_ticket(&mut to, &mut route, source, sends.holder);
            }
            self.commit(to);
        }
        Ok(())
    }

    /// Writes a run's header, and returns where its items go. There is room for them.
    #[inline(always)]
    fn start_run(&mut self, header: Header) -> Result<Cursor> {
        let mut to = self.grow(size_of::<Header>() + header.bytes as usize)?;
        // SAFETY: `grow` has just made room.
        unsafe { to.put(header) };
        Ok(to)
    }

    /// Appends the replies to a run of gets from `slot`.
    ///
    /// # Safety
    /// The bytes of the slot that the gets name are readable.
    #[inline]
    pub unsafe fn write_replies(&mut self, mut route: Route, gets: &Run, slot: &Slot) -> Result {
        let first = slot.range(gets.first_offset(), gets.len)?;
        let (sources, count) = (gets.items_of(0).map(|(offset, _)| offset), gets.count_of(0));
        let lent = self.should_lend(&route, first, count);
        let each = if lent { size_of::<Ticket>() } else { gets.len };
        let mut to = self.grow(count * (1 + each))?;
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
                        self.write_ticket(&mut to, &mut route, source, slot.holder)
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
    fn should_lend(&self, route: &Route, first: Span, count: usize) -> bool {
        let volume = self.bytes.len() - self.start + count * first.len;
        first.len >= Loan::MIN_LEN
            && (route.is_own || route.transport.prefers_loan(route.peer, first, volume))
    }

    /// # Safety
    /// `to` came from [`Outbox::grow`], and has room for a ticket.
    #[inline(always)]
    unsafe fn write_ticket(&mut self, to: &mut Cursor, route: &mut Route, source: Span, holder: Holder) {
        // SAFETY: the caller's promise.
        unsafe { to.put(Ticket { addr: source.addr as u64, key: Loan::DIRECT }) };
        route.lent.add(source);
        if !route.is_own {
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

    /// Ends the current letter, which is for `peer`.
    #[inline(always)]
    pub fn close(&mut self, peer: Pid, is_own: bool) {
        let bytes = Span { addr: self.start, len: self.bytes.len() - self.start };
        self.start = self.bytes.len();
        if is_own {
            self.own = bytes;
        } else if bytes.len > 0 {
            self.letters.push(Letter { peer, bytes });
        }
    }

    #[inline(always)]
    pub fn has_many_loans(&self) -> bool {
        self.loans.len() >= LOANS_AT_ONCE
    }

    /// Lends what the new tickets stand for. Returns the flags that all tickets so far raise.
    ///
    /// # Safety
    /// The lent memory stays readable and unchanged until the transport's loans are ended.
    #[inline(always)]
    pub unsafe fn seal(&mut self, transport: &mut dyn Transport) -> Result<Flags, TransportError> {
        if !self.loans.is_empty() {
            self.lends_to_peers = true;
            // SAFETY: the caller's promise.
            unsafe { transport.lend(&mut self.loans) }?;
            for (loan, end) in self.loans.drain(..).zip(self.ticket_ends.drain(..)) {
                self.bytes[end - size_of::<u64>()..end].copy_from_slice(&loan.key.to_ne_bytes());
            }
        }
        Ok(Flags::LOANS.when(self.lends_to_peers))
    }

    /// Sends the letters. The one to the process itself stays valid until the outbox is cleared.
    ///
    /// # Safety
    /// It is sealed, and has been cleared since it was last delivered.
    #[inline(always)]
    pub unsafe fn deliver(&mut self, courier: &mut Courier, flags: Flags) -> Result<Flags, TransportError> {
        let own = self.address_letters();
        // SAFETY: the letters lie side by side in `bytes`.
        unsafe { courier.deliver_at_most(self.bytes.len(), flags, &self.letters, own) }
    }

    /// Sends the letters as far as they have been written, and starts afresh with what follows.
    ///
    /// # Safety
    /// As for [`Outbox::deliver`].
    #[cold]
    pub unsafe fn forward(&mut self, courier: &mut Courier, flags: Flags) -> Result<(), TransportError> {
        let own = self.address_letters();
        // SAFETY: the letters lie in `bytes`.
        unsafe { courier.forward(flags, &self.letters, own) }?;
        self.clear();
        Ok(())
    }

    /// Turns offsets into addresses, and returns the letter to the process itself.
    #[inline(always)]
    fn address_letters(&mut self) -> Span {
        let base = self.bytes.as_ptr().expose_provenance();
        match &mut self.letters[..] {
            [only] => only.bytes.addr += base,
            letters => letters.iter_mut().for_each(|letter| letter.bytes.addr += base),
        }
        Span { addr: self.own.addr + base, ..self.own }
    }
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
