//! Letters that are longer than a mailbox. They wait on their sender's shelf until their receiver has read them.

use bytemuck::{Pod, Zeroable};
use lpf_core::{Pid, Span};

use super::{Endpoint, FETCHED};
use crate::Result;
use crate::sys::{Operation, Work};

/// Where a letter lies on its sender's shelf.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Ticket {
    addr: u64,
    key: u32,
    pub len: u32,
}

impl Endpoint {
    /// Keeps a copy of `letter` until `rank` has fetched it.
    pub fn shelve(&mut self, rank: Pid, letter: &[u8]) -> Ticket {
        let place = self.mailboxes.shelve(letter.len());
        // SAFETY: the place is vacant, and as long as the letter.
        unsafe { Span::of(letter).copy_to(place.addr) };
        self.link(rank).debts += 1;
        self.fetches_due += 1;
        Ticket { addr: place.addr as u64, key: self.mailboxes.shelf_key(), len: place.len as u32 }
    }

    /// Returns the letters of these ranks, end to end, and tells each sender that its place is free.
    pub fn fetch(&mut self, mut tickets: &[(Pid, Ticket)]) -> Result<Vec<u8>> {
        let mut letters = Vec::new();
        let total = tickets.iter().map(|(_, ticket)| ticket.len as usize).sum();
        letters.try_reserve_exact(total).map_err(|_| "out of memory for the peers' letters")?;
        while !tickets.is_empty() {
            // They pass through the outbox, since the kernel may refuse to register any other memory.
            self.empty_outbox()?;
            let mut read = Vec::new();
            while let [(rank, ticket), rest @ ..] = tickets
                && let Some(local) = self.mailboxes.draft(ticket.len as usize)
            {
                self.mailboxes.keep(local);
                let (local_key, remote, remote_key) = (self.mailboxes.outbox_key(), ticket.addr, ticket.key);
                let work = Work { operation: Operation::Read, local, local_key, remote, remote_key };
                // SAFETY: the outbox is always registered, and this part of it is kept until after the drain.
                unsafe { self.read(*rank, [work].into_iter()) }?;
                read.push((*rank, local));
                tickets = rest;
            }
            self.drain()?;
            for (rank, letter) in read {
                // SAFETY: its read is complete, and nothing has been drafted since.
                letters.extend_from_slice(unsafe { letter.bytes() });
                let work = self.write(rank, false, Span::default(), Operation::WriteAndTell(FETCHED));
                // SAFETY: the write names no memory.
                unsafe { self.post(rank, &[work]) }?;
            }
        }
        Ok(letters)
    }

    /// Waits until every letter has been fetched.
    pub fn empty_shelf(&mut self) -> Result {
        self.wait(None, |this| this.fetches_due == 0)?;
        self.mailboxes.empty_shelf();
        Ok(())
    }
}
