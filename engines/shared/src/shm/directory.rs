//! The start of the job's file: a desk for each process, where leaders leave their summons.
#![allow(unsafe_code)]

use lpf_core::{Pid, Span, TransportError};
use lpf_job::{Link, Spin};
use memmap2::{MmapOptions, MmapRaw};

use super::remote::Identity;
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::{AtomicU32, AtomicU64};
use crate::waiting::{Bell, Waiter};

/// The first word of the file, in every release: the version, which fixes the layout of all the rest.
const VERSION: u64 = {
    const fn number(digits: &str) -> u64 {
        match u64::from_str_radix(digits, 10) {
            Ok(number) => number,
            Err(_) => panic!("versions are numbers"),
        }
    }
    number(env!("CARGO_PKG_VERSION_MAJOR")) << 32
        | number(env!("CARGO_PKG_VERSION_MINOR")) << 16
        | number(env!("CARGO_PKG_VERSION_PATCH"))
};

/// An invitation to a team.
#[derive(Clone, Copy)]
pub(super) struct Summons {
    /// Where the team's memory is in the file.
    pub offset: u64,
    pub pid: Pid,
    pub nprocs: Pid,
}

#[repr(C)]
struct Desk {
    bell: Bell,
    /// The offset of a waiting summons, or 0. It is written last.
    summons: AtomicU64,
    pid: AtomicU32,
    nprocs: AtomicU32,
    /// How many have left the innermost team that this process leads.
    departed: AtomicU32,
    identity: [AtomicU64; 3],
}

pub(super) struct Directory {
    memory: MmapRaw,
    rank: Pid,
    size: Pid,
}

impl Directory {
    pub fn len(size: Pid) -> usize {
        // The version takes the place of one desk.
        (size as usize + 1) * size_of::<Desk>()
    }

    pub fn open(link: &'static Link) -> Result<Self, TransportError> {
        let memory = MmapOptions::new().len(Self::len(link.size())).map_raw(&link.memory())?;
        // SAFETY: the mapping is aligned and outlives this use, and all processes treat the word as atomic.
        let version = unsafe { AtomicU64::from_ptr(memory.as_mut_ptr().cast()) };
        if let Some(other) =
            version.compare_exchange(0, VERSION, Relaxed, Relaxed).err().filter(|&v| v != VERSION)
        {
            let other = format!("{}.{}.{}", other >> 32, other >> 16 & 0xffff, other & 0xffff);
            let own = env!("CARGO_PKG_VERSION");
            return Err(format!("this process has lpf version {own}, but another has version {other}").into());
        }
        let directory = Self { memory, rank: link.rank(), size: link.size() };
        // Peers read it only after an exchange with this process, which orders these stores.
        let own = directory.desk(directory.rank);
        own.identity.iter().zip(Identity::own().0).for_each(|(word, value)| word.store(value, Relaxed));
        Ok(directory)
    }

    fn desk(&self, rank: Pid) -> &Desk {
        assert!(rank < self.size);
        let desks = Span::new(self.memory.as_mut_ptr(), 0).ptr().cast::<Desk>();
        // SAFETY: the desk lies in the mapping, started as zeros, and consists of atomics.
        unsafe { &*desks.add(1 + rank as usize) }
    }

    pub fn identity(&self, rank: Pid) -> Identity {
        Identity(self.desk(rank).identity.each_ref().map(|word| word.load(Relaxed)))
    }

    pub fn summon(&self, rank: Pid, summons: Summons) {
        let desk = self.desk(rank);
        desk.pid.store(summons.pid, Relaxed);
        desk.nprocs.store(summons.nprocs, Relaxed);
        desk.summons.store(summons.offset, Release);
        desk.bell.ring();
    }

    pub fn await_summons(&self, spin: Spin) -> Summons {
        let desk = self.desk(self.rank);
        Waiter::new(spin).until(&desk.bell, || desk.summons.load(Acquire) != 0);
        Summons {
            offset: desk.summons.swap(0, Relaxed),
            pid: desk.pid.load(Relaxed),
            nprocs: desk.nprocs.load(Relaxed),
        }
    }

    /// Tells the leader that this process no longer touches the team's memory.
    pub fn depart(&self, leader: Pid) {
        let desk = self.desk(leader);
        desk.departed.fetch_add(1, AcqRel);
        desk.bell.ring();
    }

    pub fn await_departures(&self, followers: Pid, spin: Spin) {
        let desk = self.desk(self.rank);
        Waiter::new(spin).until(&desk.bell, || desk.departed.load(Acquire) == followers);
        desk.departed.store(0, Relaxed);
    }
}
