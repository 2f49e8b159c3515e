//! This process's region of the job's file, and its views of the peers' regions.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use lpf_core::{Pid, Span};
use lpf_job::Link;
use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;
use range_alloc::RangeAllocator;
use rustix::fs::FallocateFlags;
use rustix::process::Resource;

/// More than any host's memory, and small enough that the file's size fits for every job.
const REGION: u64 = 1 << 46;
/// A multiple of every page size.
const GRAIN: u64 = 64 << 10;
/// The first view of a peer's region. Each further one is at least twice as long.
const FIRST_VIEW: u64 = 16 << 20;

pub(super) struct Heap {
    link: &'static Link,
    /// Where the first region starts, and the length of each.
    start: u64,
    region: u64,
    /// Nothing larger could ever be filled, and the kernel does not refuse a shared mapping.
    host_memory: u64,
    state: Mutex<State>,
}

struct State {
    free: RangeAllocator<u64>,
    /// By address: each live piece's length and offset in the file.
    pieces: BTreeMap<usize, (usize, u64)>,
}

/// A part of the region, mapped. Dropping it gives its pages back to the system.
pub(super) struct Piece {
    heap: Arc<Heap>,
    range: Range<u64>,
    memory: MmapRaw,
}

impl Heap {
    /// Sizes the file, as every process does alike, for `reserved` bytes followed by the regions.
    pub fn new(link: &'static Link, reserved: usize) -> io::Result<Self> {
        let start = (reserved as u64).next_multiple_of(GRAIN);
        // Passing `ulimit -f` would raise SIGXFSZ, though this is no file on a disk.
        let limit = rustix::process::getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let region = REGION.min(limit.saturating_sub(start) / u64::from(link.size()) / GRAIN * GRAIN);
        if region == 0 {
            return Err(io::Error::other(
                "the limit on file sizes (ulimit -f) leaves no room for shared memory",
            ));
        }
        rustix::fs::ftruncate(link.memory(), start + region * u64::from(link.size()))?;
        let own = start + region * u64::from(link.rank());
        let system = rustix::system::sysinfo();
        let host_memory = (system.totalram + system.totalswap) * u64::from(system.mem_unit);
        let state = State { free: RangeAllocator::new(own..own + region), pieces: BTreeMap::new() };
        Ok(Self { link, start, region, host_memory, state: Mutex::new(state) })
    }

    /// Zeroed memory that the peers can map.
    pub fn alloc(self: &Arc<Self>, len: usize) -> io::Result<Piece> {
        let mut state = self.state.lock();
        let range = Some(len as u64)
            .filter(|&len| len <= self.host_memory)
            .and_then(|len| state.free.allocate_range(len.next_multiple_of(GRAIN)).ok())
            .ok_or_else(|| {
                io::Error::other(format!("no room for {len} bytes of shared memory (see ulimit -f)"))
            })?;
        let memory = self.map(range.start, len).inspect_err(|_| state.free.free_range(range.clone()))?;
        state.pieces.insert(memory.as_mut_ptr().addr(), (len, range.start));
        Ok(Piece { heap: self.clone(), range, memory })
    }

    /// Maps any part of the file.
    pub fn map(&self, offset: u64, len: usize) -> io::Result<MmapRaw> {
        MmapOptions::new().offset(offset).len(len).map_raw(&self.link.memory())
    }

    /// Finds the offsets in the file of this process's memory, where it has any.
    pub fn locator(&self) -> impl Fn(Span) -> Option<u64> {
        let state = self.state.lock();
        move |span| {
            let (&addr, &(len, offset)) = state.pieces.range(..=span.addr).next_back()?;
            (span.end() <= addr + len).then(|| offset + (span.addr - addr) as u64)
        }
    }
}

impl Piece {
    pub fn span(&self) -> Span {
        Span::new(self.memory.as_mut_ptr(), self.memory.len())
    }

    pub fn offset(&self) -> u64 {
        self.range.start
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let zeroed = rustix::fs::fallocate(
            self.heap.link.memory(),
            hole,
            self.range.start,
            self.range.end - self.range.start,
        );
        let mut state = self.heap.state.lock();
        state.pieces.remove(&self.span().addr);
        // A range is handed out again only as zeros.
        if zeroed.is_ok() {
            state.free.free_range(self.range.clone());
        }
    }
}

/// Read-only mappings of the front of one peer's region. They are keyed by offset in the file, which never
/// goes stale as an address would. Shorter ones stay mapped, since a loan in them may be in use.
#[derive(Default)]
pub(super) struct Views(Vec<MmapRaw>);

impl Views {
    /// The address of the `len` bytes at `offset` in the file, which lie in the region of `rank`.
    #[inline]
    pub fn locate(&mut self, heap: &Heap, rank: Pid, offset: u64, len: usize) -> Option<usize> {
        let region = heap.start + heap.region * u64::from(rank);
        let within = offset.checked_sub(region)?;
        let end = Some(within + len as u64).filter(|&end| end <= heap.region)?;
        if self.0.last().is_none_or(|view| (view.len() as u64) < end) {
            let len = end.next_power_of_two().max(FIRST_VIEW).min(heap.region) as usize;
            self.0.push(
                MmapOptions::new().offset(region).len(len).map_raw_read_only(&heap.link.memory()).ok()?,
            );
        }
        Some(self.0.last()?.as_ptr().expose_provenance() + within as usize)
    }
}
