//! The memory that is registered once: two mailboxes for each process of the job, and one outbox.
#![allow(unsafe_code)]

use std::sync::Arc;

use lpf_core::{Block, Pid, Span};
use rustix::process::{Resource, getrlimit};

use crate::Result;
use crate::sys::{Access, Device, Region};

/// All mailboxes of a process together. They shrink as the job grows.
const BUDGET: usize = 4 << 20;
const LARGEST: usize = 128 << 10;
/// A cache line, so that the device never writes a line that is being read.
const SMALLEST: usize = 64;
const OUTBOX: usize = 4 * LARGEST;

/// The size of one mailbox in a job of `size` processes.
pub fn capacity(size: Pid) -> Result<usize> {
    match (BUDGET / 2 / size as usize).min(LARGEST) / SMALLEST * SMALLEST {
        0 => {
            Err(format!("{size} processes are more than the {} that it allows", BUDGET / 2 / SMALLEST).into())
        }
        capacity => Ok(capacity),
    }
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
    outbox: Pinned,
    /// The part of the outbox that no write is reading.
    vacant: Span,
}

impl Mailboxes {
    pub fn new(device: &Arc<Device>, size: Pid, capacity: usize) -> Result<Self> {
        let incoming = Pinned::new(device, 2 * size as usize * capacity, Access::Mailbox)?;
        let outbox = Pinned::new(device, OUTBOX, Access::Outbox)?;
        Ok(Self { capacity, incoming, vacant: outbox.region.span, outbox })
    }

    /// Where `rank` writes in exchanges of this parity.
    pub fn address(&self, rank: Pid, parity: bool) -> usize {
        self.incoming.region.span.addr + (2 * rank as usize + usize::from(parity)) * self.capacity
    }

    pub fn remote_key(&self) -> u32 {
        self.incoming.region.remote_key
    }

    pub fn outbox_key(&self) -> u32 {
        self.outbox.region.local_key
    }

    /// The next `len` bytes of the outbox, unless it is too full.
    pub fn draft(&self, len: usize) -> Option<Span> {
        self.vacant.get(0, len)
    }

    /// Keeps the latest draft from being overwritten.
    pub fn keep(&mut self, draft: Span) {
        self.vacant.take(draft.len.next_multiple_of(SMALLEST));
    }

    /// Says that every write from the outbox is complete.
    pub fn empty_outbox(&mut self) {
        self.vacant = self.outbox.region.span;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mailboxes_of_any_job_keep_to_the_budget() {
        for size in 1..=32768 {
            let capacity = capacity(size).unwrap();
            assert!(capacity >= SMALLEST && 2 * size as usize * capacity <= BUDGET, "{size}");
        }
        assert!(capacity(32769).unwrap_err().to_string().contains("more than the 32768"));
    }
}
