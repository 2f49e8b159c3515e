//! The handshake: a process sends `[VERSION, rank]`, and `lpfrun` answers and hangs up.
//!
//! The answer is `[code, size, timed, lpfrun's pid]`. With `WELCOME` it carries three descriptors: the
//! lifeline, the board and the job's memory.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use rustix::{
    cmsg_space,
    io::retry_on_intr,
    net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags},
    net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags},
};

/// Changes with the handshake or the board's layout.
pub(crate) const VERSION: u32 = 1;

pub(crate) const WELCOME: u32 = 0;
pub(crate) const OTHER_VERSION: u32 = 1;
pub(crate) const OUTSIDER: u32 = 2;
pub(crate) const SPENT: u32 = 3;

pub(crate) fn send(socket: &UnixStream, words: &[u32], files: &[BorrowedFd]) -> io::Result<()> {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let mut space = [MaybeUninit::new(0); cmsg_space!(ScmRights(4))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    assert!(control.push(SendAncillaryMessage::ScmRights(files)));
    retry_on_intr(|| net::sendmsg(socket, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

pub(crate) fn receive<const N: usize>(socket: &UnixStream) -> io::Result<([u32; N], Vec<OwnedFd>)> {
    let mut words = [[0; 4]; N];
    let mut space = [MaybeUninit::new(0); cmsg_space!(ScmRights(4))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut buffers = [IoSliceMut::new(words.as_flattened_mut())];
    let received =
        retry_on_intr(|| net::recvmsg(socket, &mut buffers, &mut control, RecvFlags::CMSG_CLOEXEC))?;
    if received.bytes < 4 * N {
        return Err(io::Error::other("it has ended, or belongs to another user"));
    }
    let files = control.drain().flat_map(|message| match message {
        RecvAncillaryMessage::ScmRights(files) => files.collect(),
        _ => Vec::new(),
    });
    Ok((words.map(u32::from_ne_bytes), files.collect()))
}
