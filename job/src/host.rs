//! The launcher's end of the links.

use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    process,
    sync::atomic::Ordering,
};

use rustix::pipe::{PipeFlags, pipe_with};

pub use crate::door::{Caller, Door};
use crate::{
    Activity,
    board::{self, Board},
};

/// What one job's processes attach to.
#[derive(Debug)]
pub struct Host {
    /// Where they call.
    pub door: Door,
    size: u32,
    timed: bool,
    board: Board,
    board_file: OwnedFd,
    memory: OwnedFd,
}

/// Dropping this kills the process that was admitted with it.
#[derive(Debug)]
pub struct Lifeline {
    _write_end: OwnedFd,
}

impl Host {
    /// Hosts `size` OS processes that run `procs` pids between them. If `timed`, they report their progress.
    pub fn new(size: u32, procs: u32, timed: bool) -> io::Result<Self> {
        let board_file = Board::create_file(procs.max(size))?;
        let board = Board::map(&board_file)?;
        Ok(Self {
            door: Door::open()?,
            size,
            timed,
            board,
            board_file,
            memory: board::private_file("lpf-memory")?,
        })
    }

    /// The value of [`var::JOB`](crate::var::JOB) for the OS process `rank`.
    pub fn ticket(&self, rank: u32) -> String {
        format!("{}:{rank}", self.door.name())
    }

    /// Makes `caller` a member. It is no error if it has died meanwhile.
    pub fn admit(&self, caller: Caller) -> io::Result<Lifeline> {
        let (read_end, write_end) = pipe_with(PipeFlags::CLOEXEC)?;
        let files = [read_end.as_fd(), self.board_file.as_fd(), self.memory.as_fd()];
        caller.welcome([self.size, self.timed.into(), process::id()], &files)?;
        Ok(Lifeline { _write_end: write_end })
    }

    /// Whether the OS process `rank` has called [`Link::finish`](crate::Link::finish).
    pub fn has_finished(&self, rank: u32) -> bool {
        self.board.cells()[rank as usize].finished.load(Ordering::Acquire)
    }

    /// What the job's process `pid` last reported.
    pub fn activity(&self, pid: u32) -> Activity {
        self.board.cells()[pid as usize].activity()
    }
}
