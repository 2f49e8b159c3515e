//! Where processes call on `lpfrun`.
//!
//! It is an abstract socket, whose name they are told. An inherited descriptor would not survive wrappers and
//! launchers that close what they do not know.

use std::{
    io,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
};

use rustix::{
    net::sockopt::socket_peercred,
    process::{Pid, geteuid},
    rand::{GetRandomFlags, getrandom},
};

use crate::wire;

/// As a descriptor it is readable when a process calls.
#[derive(Debug)]
pub struct Door {
    name: String,
    listener: UnixListener,
}

/// One end of a call between two processes of this user. As a descriptor it is readable when the other has
/// spoken or hung up.
#[derive(Debug)]
pub struct Caller {
    pub(crate) socket: UnixStream,
    /// The OS's id of the process at the other end.
    pub os_pid: Pid,
}

impl Door {
    /// Opens one under a name that cannot be guessed.
    pub fn open() -> io::Result<Self> {
        let mut random = [0; 16];
        getrandom(&mut random, GetRandomFlags::empty())?;
        let name = format!("lpf-{:032x}", u128::from_ne_bytes(random));
        Ok(Self { listener: UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?, name })
    }

    /// What callers need to find it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Waits for the next caller, and hangs up if it is another user's.
    pub fn accept(&self) -> io::Result<Option<Caller>> {
        Caller::of_this_user(self.listener.accept()?.0)
    }

    /// Calls as `rank`, and gets what [`Caller::hand_over`] gives. `None` if this host has no such door of ours.
    pub fn fetch(name: &str, rank: u32) -> io::Result<Option<(Caller, Vec<OwnedFd>)>> {
        let call = match UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => None,
            socket => Caller::of_this_user(socket?)?,
        };
        let Some(call) = call else { return Ok(None) };
        wire::send(&call.socket, &[wire::VERSION, rank], &[])?;
        let (_, files) = wire::receive::<4>(&call.socket)?;
        Ok(Some((call, files)))
    }
}

impl Caller {
    fn of_this_user(socket: UnixStream) -> io::Result<Option<Self>> {
        let peer = socket_peercred(&socket)?;
        Ok((peer.uid == geteuid()).then_some(Self { socket, os_pid: peer.pid }))
    }

    /// The rank that it claims; `None` if it is gone or has been turned away.
    pub fn rank(&self) -> Option<u32> {
        let ([version, rank], _) = wire::receive(&self.socket).ok()?;
        if version != wire::VERSION {
            self.answer(wire::OTHER_VERSION);
        }
        (version == wire::VERSION).then_some(rank)
    }

    /// Answers [`Door::fetch`]. It is no error if the caller has died meanwhile.
    pub fn hand_over(&self, files: [BorrowedFd; 4]) -> io::Result<()> {
        self.welcome([0; 3], &files)
    }

    /// Tells it that another process has its rank, so that it runs on its own.
    pub fn dismiss(self) {
        self.answer(wire::OUTSIDER);
    }

    /// Tells it that its rank has been used up, which is an error.
    pub fn refuse(self) {
        self.answer(wire::SPENT);
    }

    pub(crate) fn welcome(&self, [a, b, c]: [u32; 3], files: &[BorrowedFd]) -> io::Result<()> {
        match wire::send(&self.socket, &[wire::WELCOME, a, b, c], files) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            result => result,
        }
    }

    fn answer(&self, code: u32) {
        // A caller that is gone needs no answer.
        let _ = wire::send(&self.socket, &[code, 0, 0, 0], &[]);
    }
}

impl AsFd for Door {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl AsFd for Caller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
