//! Shared memory in which processes say how far they are. `lpfrun` reads it only when one ends or time is up.
#![allow(unsafe_code)]

use std::{
    io,
    os::fd::OwnedFd,
    slice,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

use memmap2::MmapRaw;
use rustix::fs::{self, MemfdFlags, Mode, SealFlags};
use serde::{Deserialize, Serialize};

/// Two cache lines, since processors fetch them in pairs.
#[derive(Debug)]
#[repr(C, align(128))]
pub(crate) struct Cell {
    /// The superstep, above two bits of state.
    activity: AtomicU64,
    pub(crate) finished: AtomicBool,
}

const COMPUTING: u64 = 1;
const WAITING: u64 = 2;

impl Cell {
    pub(crate) fn activity(&self) -> Activity {
        let word = self.activity.load(Ordering::Relaxed);
        match word & 3 {
            COMPUTING => Activity::Computing(word >> 2),
            WAITING => Activity::Waiting(word >> 2),
            _ => Activity::Unreported,
        }
    }
}

/// What a process last reported through its [`Progress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Activity {
    /// It is in the sync that ends this superstep.
    Waiting(u64),
    /// It has not reached the sync that ends this superstep.
    Computing(u64),
    /// Nothing yet.
    Unreported,
}

/// Where one process tells `lpfrun -timeout` what it is doing.
#[derive(Clone, Copy, Debug)]
pub struct Progress(pub(crate) &'static Cell);

impl Progress {
    /// The process has begun `superstep`.
    #[inline]
    pub fn computing(&self, superstep: u64) {
        self.0.activity.store(superstep << 2 | COMPUTING, Ordering::Relaxed);
    }

    /// The process has entered the sync that ends `superstep`.
    #[inline]
    pub fn waiting(&self, superstep: u64) {
        self.0.activity.store(superstep << 2 | WAITING, Ordering::Relaxed);
    }
}

/// An empty file without a name, which only this user can reopen.
pub(crate) fn private_file(name: &str) -> io::Result<OwnedFd> {
    let file = fs::memfd_create(name, MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
    Ok(file)
}

/// One cell per pid.
#[derive(Debug)]
pub(crate) struct Board(MmapRaw);

impl Board {
    pub(crate) fn create_file(procs: u32) -> io::Result<OwnedFd> {
        let file = private_file("lpf-board")?;
        fs::ftruncate(&file, u64::from(procs) * size_of::<Cell>() as u64)?;
        fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(file)
    }

    pub(crate) fn map(file: &OwnedFd) -> io::Result<Self> {
        MmapRaw::map_raw(file).map(Self)
    }

    pub(crate) fn cells(&self) -> &[Cell] {
        // SAFETY: the mapping is page-aligned, lives as long as `self`, and is sealed against shrinking. It
        // starts as zeros, which are valid cells, and every process touches it only through their atomics.
        unsafe { slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / size_of::<Cell>()) }
    }
}
