//! The memory that is registered once: two mailboxes for each process of the job, one outbox, and one shelf.
#![allow(unsafe_code)]

use std::sync::Arc;

use lpf_core::{Block, Pid, Span};
use rustix::process::{Resource, getrlimit};

use crate::Result;
use crate::sys::{Access, Device, Region};

/// All mailboxes of a process together, until each is down to the smallest size.
const BUDGET: usize = 2 << 20;
const LARGEST: usize = 16 << 10;
/// A cache line, so that the device never writes a line that is being read.
const SMALLEST: usize = 64;

pub const LONGEST_LETTER: usize = 128 << 10;
const OUTBOX: usize = 4 * LONGEST_LETTER;
/// It holds all that a process may send in one exchange.
pub const SHELF: usize = 2 << 20;

/// The size of one mailbox in a job of `size` processes.
fn capacity(size: Pid) -> usize {
    (BUDGET / 2 / size as usize).clamp(SMALLEST, LARGEST) / SMALLEST * SMALLEST
}

/// Memory that is deregistered before it is freed.
struct Pinned {
    region: Region,
    _block: Block,
}

// SAFETY: the block is from `Block::zeroed`: plain memory, which any thread may free.
unsafe impl Send for Pinned {}

impl Pinned {
    fn new(device: &Arc<Device>, len: usize, access: Access) -> Result<Self> {
        let block = Block::zeroed(len)?;
        // SAFETY: the memory serves no other purpose.
        let region = unsafe { Region::new(device, block.span(), access) }.map_err(|cause| {
            let limit = getrlimit(Resource::Memlock).current;
            let limit = limit.map_or("unlimited".into(), |bytes| format!("{} KiB", bytes >> 10));
            format!("cannot register {} KiB of mailboxes, and `ulimit -l` is {limit}: {cause}", len >> 10)
        })?;
        Ok(Self { region, _block: block })
    }
}

pub struct Mailboxes {
    pub capacity: usize,
    incoming: Pinned,
    /// The outbox, and then the shelf.
    outgoing: Pinned,
    /// The part of the outbox that no work names.
    vacant: Span,
    /// The part of the shelf that holds no letter.
    vacant_shelf: Span,
}

impl Mailboxes {
    pub fn new(device: &Arc<Device>, size: Pid) -> Result<Self> {
        let (capacity, (vacant, vacant_shelf)) = (capacity(size), Default::default());
        let outgoing = Pinned::new(device, OUTBOX + SHELF, Access::Outbox)?;
        let incoming = Pinned::new(device, 2 * size as usize * capacity, Access::Mailbox)?;
        let mut mailboxes = Self { capacity, incoming, outgoing, vacant, vacant_shelf };
        mailboxes.empty_outbox();
        mailboxes.empty_shelf();
        Ok(mailboxes)
    }

    /// Where `rank` writes in exchanges of this parity.
    pub fn address(&self, rank: Pid, parity: bool) -> usize {
        self.incoming.region.span.addr + (2 * rank as usize + usize::from(parity)) * self.capacity
    }

    pub fn remote_key(&self) -> u32 {
        self.incoming.region.remote_key
    }

    pub fn outbox_key(&self) -> u32 {
        self.outgoing.region.local_key
    }

    pub fn shelf_key(&self) -> u32 {
        self.outgoing.region.remote_key
    }

    /// The next `len` bytes of the outbox, unless it is too full.
    pub fn draft(&self, len: usize) -> Option<Span> {
        self.vacant.get(0, len)
    }

    /// Keeps the latest draft from being overwritten.
    pub fn keep(&mut self, draft: Span) {
        self.vacant.take(draft.len.next_multiple_of(SMALLEST));
    }

    /// Says that all work on the outbox is complete.
    pub fn empty_outbox(&mut self) {
        self.vacant = Span { len: OUTBOX, ..self.outgoing.region.span };
    }

    /// Takes `len` bytes of the shelf.
    pub fn shelve(&mut self, len: usize) -> Span {
        assert!(len <= self.vacant_shelf.len.min(LONGEST_LETTER), "letters keep to the limits");
        self.vacant_shelf.take(len)
    }

    /// Says that no peer reads the shelf any more.
    pub fn empty_shelf(&mut self) {
        self.vacant_shelf = Span { addr: self.outgoing.region.span.addr + OUTBOX, len: SHELF };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mailboxes_keep_to_the_budget_until_they_are_a_line_each() {
        assert!((1..=16384).all(|size| 2 * size as usize * capacity(size) <= BUDGET));
        assert_eq!([2, 64, 1024, 10_000, 1 << 20].map(capacity), [16 << 10, 16 << 10, 1024, 64, 64]);
    }
}
