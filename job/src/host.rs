//! The launcher's end of the links.
//!
//! Processes call at an abstract socket that the environment names. An inherited descriptor would not
//! survive wrappers that close what they do not know.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
    process,
    sync::atomic::Ordering,
};

use rustix::{
    net::sockopt::socket_peercred,
    pipe::{PipeFlags, pipe_with},
    process::{Pid, geteuid},
    rand::{GetRandomFlags, getrandom},
};

use crate::{
    Activity,
    board::{self, Board},
    wire,
};

/// What one job's processes attach to. As a descriptor it is readable when one calls.
#[derive(Debug)]
pub struct Host {
    name: String,
    listener: UnixListener,
    size: u32,
    timed: bool,
    board: Board,
    board_file: OwnedFd,
    memory: OwnedFd,
}

/// A process of this user that wants to attach. As a descriptor it is readable when it has said its rank.
#[derive(Debug)]
pub struct Caller {
    socket: UnixStream,
    /// Its id in the OS.
    pub os_pid: Pid,
}

/// Dropping this kills the process that was admitted with it.
#[derive(Debug)]
pub struct Lifeline {
    _write_end: OwnedFd,
}

impl Host {
    /// Hosts `size` OS processes that run `procs` pids between them. If `timed`, they report their progress.
    pub fn new(size: u32, procs: u32, timed: bool) -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom(&mut random, GetRandomFlags::empty())?;
        let name = format!("lpf-{:032x}", u128::from_ne_bytes(random));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        let board_file = Board::create_file(procs.max(size))?;
        let board = Board::map(&board_file)?;
        Ok(Self {
            name,
            listener,
            size,
            timed,
            board,
            board_file,
            memory: board::private_file("lpf-memory")?,
        })
    }

    /// The value of [`var::JOB`](crate::var::JOB) for the OS process `rank`.
    pub fn ticket(&self, rank: u32) -> String {
        format!("{}:{rank}", self.name)
    }

    /// Waits for the next caller, and hangs up if it is another user's.
    pub fn accept(&self) -> io::Result<Option<Caller>> {
        let (socket, _) = self.listener.accept()?;
        let peer = socket_peercred(&socket)?;
        Ok((peer.uid == geteuid()).then_some(Caller { socket, os_pid: peer.pid }))
    }

    /// The rank that `caller` claims; `None` if it is gone or has been turned away.
    pub fn rank_of(&self, caller: &Caller) -> Option<u32> {
        let ([version, rank], _) = wire::receive(&caller.socket).ok()?;
        if version != wire::VERSION {
            caller.answer(wire::OTHER_VERSION);
        }
        (version == wire::VERSION && rank < self.size).then_some(rank)
    }

    /// Makes `caller` a member. It is no error if it has died meanwhile.
    pub fn admit(&self, caller: Caller) -> io::Result<Lifeline> {
        let (read_end, write_end) = pipe_with(PipeFlags::CLOEXEC)?;
        let answer = [wire::WELCOME, self.size, self.timed.into(), process::id()];
        match wire::send(
            &caller.socket,
            &answer,
            &[read_end.as_fd(), self.board_file.as_fd(), self.memory.as_fd()],
        ) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(Lifeline { _write_end: write_end }),
        }
    }

    /// Whether the OS process `rank` has called [`Link::finish`](crate::Link::finish).
    pub fn has_finished(&self, rank: u32) -> bool {
        self.board.cells()[rank as usize].finished.load(Ordering::Acquire)
    }

    /// What each pid last reported.
    pub fn activities(&self) -> impl Iterator<Item = Activity> {
        self.board.cells().iter().map(board::Cell::activity)
    }
}

impl Caller {
    /// Tells it that another process has its rank, so that it runs on its own.
    pub fn dismiss(self) {
        self.answer(wire::OUTSIDER);
    }

    /// Tells it that its rank has been used up, which is an error.
    pub fn refuse(self) {
        self.answer(wire::SPENT);
    }

    fn answer(&self, code: u32) {
        // A caller that is gone needs no answer.
        let _ = wire::send(&self.socket, &[code, 0, 0, 0], &[]);
    }
}

impl AsFd for Host {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl AsFd for Caller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
