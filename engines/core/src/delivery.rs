//! The receiver's side of a superstep: checks each record and hands it to the landing.
#![allow(unsafe_code)]

use crate::inboxes::Inboxes;
use crate::landing::Landing;
use crate::lanes::List;
use crate::queue::Queue;
use crate::scatter::scatter_by_len;
use crate::slots::{Holder, NO_HOLDER, Slots};
use crate::span::with_constant_len;
use crate::tape::Queued;
use crate::wire::{self, Kind, Run, Ticket};
use crate::{Error, ErrorKind, Letter, Loan, Pid, Result, Span, Transport};

/// An address, and the slot that it was named through.
type Place = (usize, Holder);

/// A faulty record is skipped and the rest go on, so that the transport gets to see every loan.
pub(crate) struct Delivery<'a> {
    pub slots: &'a Slots,
    pub landing: &'a mut Landing,
    pub transport: &'a mut dyn Transport,
    pub pid: Pid,
    /// Whether the flags have announced loans. Otherwise nobody would pull or release one.
    pub has_loans: bool,
    /// The first fault.
    pub fault: &'a mut Option<Error>,
}

impl Delivery<'_> {
    /// Lands the replies to the process's own gets.
    ///
    /// # Safety
    /// The replies are valid, their loans open, and the gets' destinations writable.
    #[inline]
    pub unsafe fn land_replies(&mut self, queue: &mut Queue, replies: &[Letter]) {
        for letter in replies {
            if let Some(lane) = queue.lane_mut(letter.peer) {
                lane.replies = letter.bytes;
            }
        }
        queue.for_gets(
            #[inline(always)]
            |owner, gets, replies| {
                // SAFETY: the caller's promise.
                unsafe { *replies = Span::of(self.land_gets(owner, gets, replies.bytes())) }
            },
        );
        for letter in replies {
            if queue.lane_mut(letter.peer).is_none_or(|lane| std::mem::take(&mut lane.replies).len > 0) {
                self.reject(letter.peer);
            }
        }
    }

    /// Returns the replies after theirs.
    ///
    /// # Safety
    /// As for [`Delivery::land_replies`].
    #[inline(always)]
    unsafe fn land_gets<'r>(&mut self, owner: Pid, gets: Queued, mut replies: &'r [u8]) -> &'r [u8] {
        let len = gets.run.len;
        // SAFETY: the caller's promise.
        unsafe {
            if len < Loan::MIN_LEN
                && self.landing.is_idle()
                && let Some((these, rest)) = replies.split_at_checked(gets.count() * len)
            {
                let places = || gets.places().map(|(_, into)| into.addr);
                scatter_by_len(
                    len,
                    gets.count(),
                    Span::ANYWHERE,
                    #[inline(always)]
                    |len| places().zip(these.chunks_exact(len)),
                );
                return rest;
            }
            for (_, into) in gets.places() {
                let lent = len >= Loan::MIN_LEN && replies.split_off_first() == Some(&wire::REPLY_LENT);
                let Some(payload) = replies.split_off(..if lent { size_of::<Ticket>() } else { len }) else {
                    self.reject(owner);
                    return &[];
                };
                self.land(owner, lent, payload, len, Some((into.addr, gets.holder)));
            }
        }
        replies
    }

    /// Lands a letter of puts, posts and messages.
    ///
    /// # Safety
    /// The letter is valid, its loans are open, and the bytes that it names in slots are writable, as are
    /// the places of the queue's expects.
    #[inline(always)]
    pub unsafe fn land_letter(&mut self, letter: Letter, queue: &mut Queue, inboxes: &mut Inboxes) {
        let mut unfilled = Span::default();
        // SAFETY: the caller's promise.
        unsafe {
            let mut rest = letter.bytes.bytes();
            while let Some(run) = Run::take(&mut rest) {
                match run.target.kind() {
                    Kind::Put => self.land_puts(letter.peer, &run),
                    Kind::Post => self.land_posts(letter.peer, &run, queue),
                    Kind::Message => self.land_messages(letter.peer, &run, inboxes, &mut unfilled),
                    Kind::Append => self.land_appends(letter.peer, &run, &mut unfilled),
                    Kind::Get => self.reject(letter.peer),
                }
            }
            if !rest.is_empty() || unfilled.len > 0 {
                self.reject(letter.peer);
            }
        }
    }

    /// # Safety
    /// As for [`Delivery::land_letter`].
    #[inline(always)]
    unsafe fn land_puts(&mut self, from: Pid, run: &Run) {
        let slot = self.slots.get(run.target.slot());
        if let Some(slot) = slot
            && !run.target.is_lent()
            && self.landing.is_clear(slot.area)
        {
            // SAFETY: nobody reads the slot, and the caller vouches for what the letter names in it.
            let all_in_range = unsafe {
                let count = with_constant_len(
                    run.len,
                    #[inline(always)]
                    |len| run.count_of(len),
                );
                scatter_by_len(
                    run.len,
                    count,
                    slot.area,
                    #[inline(always)]
                    |len| run.items_of(len),
                )
            };
            if all_in_range {
                return;
            }
        }
        // SAFETY: the caller's promise. Puts that landed above land again, in the same order.
        unsafe { self.land_puts_one_by_one(from, run) }
    }

    /// # Safety
    /// As for [`Delivery::land_letter`].
    #[inline(never)]
    unsafe fn land_puts_one_by_one(&mut self, from: Pid, run: &Run) {
        let slots = self.slots;
        for (offset, payload) in run.items() {
            let slot = slots.find(run.target.slot(), offset, run.len);
            let into = slot.and_then(|slot| Ok((slot.range(offset, run.len)?.addr, slot.holder)));
            let into =
                self.accept(into.map_err(|error| error.within(format_args!("a put from process {from}"))));
            // SAFETY: the range lies in the slot.
            unsafe { self.land(from, run.target.is_lent(), payload, run.len, into) };
        }
    }

    /// # Safety
    /// As for [`Delivery::land_letter`].
    #[inline(always)]
    unsafe fn land_posts(&mut self, from: Pid, run: &Run, queue: &mut Queue) {
        for (_, payload) in run.items() {
            let expected = queue.next_expect(from);
            let into = match expected {
                Some((into, holder)) if into.len == run.len => Some((into.addr, holder)),
                _ => self.accept(Err(unexpected(from, run.len, expected.map_or(0, |(into, _)| into.len)))),
            };
            // SAFETY: the expect names exactly this many bytes.
            unsafe { self.land(from, run.target.is_lent(), payload, run.len, into) };
        }
    }

    /// `unfilled` is the part of the latest message that is still to be appended.
    ///
    /// # Safety
    /// As for [`Delivery::land_appends`].
    unsafe fn land_messages(&mut self, from: Pid, run: &Run, inboxes: &mut Inboxes, unfilled: &mut Span) {
        let inbox = inboxes.of(run.target.channel());
        let (tag, is_inline) = (run.target.tag(), !run.target.is_lent());
        if run.is_varied() {
            self.accept(run.items().try_for_each(|(_, data)| inbox.add(from, tag, data)));
            return;
        }
        // The usual run holds whole messages, which get their space in one go.
        if is_inline && run.items_of(run.len).all(|(total, _)| total == run.len) {
            with_constant_len(
                run.len,
                #[inline(always)]
                |len| {
                    let spaces = self.accept(inbox.admit(from, tag, len, run.count_of(len)));
                    for ((_, data), into) in run.items_of(len).zip(spaces?) {
                        // SAFETY: the space is fresh, so nothing lent or planned overlaps it.
                        unsafe { Span::of(data).copy_to(into.addr) };
                    }
                    Some(())
                },
            );
            return;
        }
        for (total, payload) in run.items() {
            if unfilled.len > 0 {
                self.reject(from);
            }
            *unfilled = self
                .accept(inbox.admit(from, tag, total, 1))
                .and_then(|mut spaces| spaces.next())
                .unwrap_or_default();
            // SAFETY: the inbox has just set this space aside.
            unsafe { self.fill(from, run, payload, unfilled) };
        }
    }

    /// # Safety
    /// As for [`Delivery::land_letter`], and `unfilled` is space in an inbox.
    unsafe fn land_appends(&mut self, from: Pid, run: &Run, unfilled: &mut Span) {
        // SAFETY: the caller's promise.
        run.items().for_each(|(_, payload)| unsafe { self.fill(from, run, payload, unfilled) });
    }

    /// # Safety
    /// As for [`Delivery::land_appends`].
    #[inline(always)]
    unsafe fn fill(&mut self, from: Pid, run: &Run, payload: &[u8], unfilled: &mut Span) {
        let into = unfilled.take(run.len);
        if into.len < run.len {
            self.reject(from);
        }
        // SAFETY: the space is as long as the data, or else the data is dropped with its refused message.
        unsafe {
            self.land(
                from,
                run.target.is_lent(),
                payload,
                run.len,
                (into.len == run.len).then_some((into.addr, NO_HOLDER)),
            )
        };
    }

    /// Writes `len` bytes, which are the payload or the loan that it stands for, unless `to` is `None`.
    ///
    /// # Safety
    /// The loan is open, and the destination is writable until the sync ends.
    #[inline(always)]
    unsafe fn land(&mut self, from: Pid, lent: bool, payload: &[u8], len: usize, to: Option<Place>) {
        let mut source = Span::new(payload.as_ptr(), len);
        if lent {
            let loan = Ticket::read(payload, from, len);
            let mapped = match loan.key {
                _ if from == self.pid => Some(loan.span.addr),
                _ if !self.has_loans || loan.span.addr.checked_add(len).is_none() => {
                    return self.reject(from);
                }
                Loan::REFUSED => None,
                _ => self.transport.map(&loan),
            };
            let Some(addr) = mapped else {
                let anchor = self.slots.anchor(to.map_or(NO_HOLDER, |(_, holder)| holder));
                return self.landing.borrow(loan, to.map(|(addr, _)| addr), anchor);
            };
            source.addr = addr;
        }
        if let Some((to, _)) = to {
            // SAFETY: the caller's promise. What a process lends to itself is protected like any loan.
            let written = unsafe { self.landing.write(source, to) };
            self.accept(written);
        }
    }

    /// Notes the fault that a peer has not posted all that was expected of it.
    #[cold]
    pub fn report_unmet(mut self, queue: &Queue) {
        for (peer, lane) in queue.lanes() {
            if let Some(unmet) = lane.tape(List::Expects).read_on(&mut { lane.unmet }, 1) {
                self.accept::<()>(Err(unexpected(peer, 0, unmet.run.len)));
            }
        }
    }

    /// Notes the fault that a peer's letter is none that this library writes.
    #[cold]
    fn reject(&mut self, from: Pid) {
        self.fault.get_or_insert_with(|| Error::malformed(from));
    }

    #[inline(always)]
    fn accept<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| _ = self.fault.get_or_insert(error)).ok()
    }
}

#[cold]
fn unexpected(from: Pid, sent: usize, expected: usize) -> Error {
    let text =
        format_args!("in a collective, process {from} sent {sent} bytes where {expected} were expected");
    Error::new(ErrorKind::Disagreement, text)
}
