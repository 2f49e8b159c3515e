//! The transport of a group that met over TCP.
//!
//! In an exchange everybody sends process 0 one frame and gets one back. A frame is the flags, the length of
//! the rest, and letters, each after its peer and its length.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::net::TcpStream;

use lpf_core::{Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport};
use lpf_job::Engine;

use crate::exchange::{FLAG_BYTES, decode, encode, room};
use crate::tuning::{LOAN_IN_FULL_LETTER, letter_limit};
use crate::{Result, sys};

const FRAME_HEAD: usize = FLAG_BYTES + size_of::<u32>();
const LETTER_HEAD: usize = size_of::<[u32; 2]>();

pub struct Star {
    pid: Pid,
    hosts: Vec<Pid>,
    /// Process 0 has one to each other process, and those have one to it.
    sockets: Vec<TcpStream>,
    /// One for each socket.
    frames: Vec<Vec<u8>>,
    /// The letters of the frame that process 0 is relaying.
    relayed: Vec<u8>,
    /// This process's own letters.
    inbox: Vec<u8>,
}

impl Star {
    pub fn new(pid: Pid, hosts: Vec<Pid>, sockets: Vec<TcpStream>) -> io::Result<Self> {
        for socket in &sockets {
            socket.set_nodelay(true)?;
            rustix::net::sockopt::set_socket_keepalive(socket, true)?;
        }
        let frames = vec![vec![0; FRAME_HEAD]; sockets.len()];
        Ok(Self { pid, hosts, sockets, frames, relayed: Vec::new(), inbox: Vec::new() })
    }

    fn longest_frame(&self) -> usize {
        self.hosts.len() * (LETTER_HEAD + self.limits().letter)
    }

    /// Process 0's part. It reads all frames before it writes any, and the others do the opposite.
    fn relay(&mut self, mut flags: Flags) -> Result<Flags> {
        let longest = self.longest_frame();
        let Self { sockets, frames, relayed, inbox, .. } = self;
        inbox.clear();
        for (socket, from) in sockets.iter_mut().zip(1..) {
            flags |= read_frame(socket, from, longest, relayed)?;
            for_letters(relayed, |to, bytes| {
                let bound = match to.checked_sub(1) {
                    None => &mut *inbox,
                    Some(index) => frames.get_mut(index as usize).ok_or("a letter is for no process")?,
                };
                append(bound, from, bytes)
            })?;
        }
        for ((socket, frame), to) in sockets.iter_mut().zip(frames).zip(1..) {
            write_frame(socket, to, flags, frame)?;
        }
        Ok(flags)
    }
}

fn append(frame: &mut Vec<u8>, peer: Pid, bytes: &[u8]) -> Result {
    frame.try_reserve(LETTER_HEAD + bytes.len())?;
    frame.extend_from_slice(bytemuck::bytes_of(&[peer, bytes.len() as u32]));
    frame.extend_from_slice(bytes);
    Ok(())
}

fn for_letters(mut letters: &[u8], mut each: impl FnMut(Pid, &[u8]) -> Result) -> Result {
    while let Some(head) = letters.split_off(..LETTER_HEAD) {
        let [peer, len] = bytemuck::pod_read_unaligned::<[u32; 2]>(head);
        each(peer, letters.split_off(..len as usize).ok_or("a letter is cut short")?)?;
    }
    Ok(())
}

/// The core trusts a letter's sender, above all if that is the process itself. Senders come in ascending order.
fn unpack(inbox: &[u8], pid: Pid, nprocs: Pid, incoming: &mut Vec<Letter>) -> Result {
    let mut senders = 0..nprocs;
    for_letters(inbox, |peer, bytes| {
        if peer == pid || !senders.contains(&peer) || bytes.is_empty() {
            return Err(format!("a letter in the name of process {peer} is malformed").into());
        }
        senders.start = peer + 1;
        incoming.push(Letter { peer, bytes: Span::of(bytes) });
        Ok(())
    })
}

/// Leaves the frame empty for the next exchange.
fn write_frame(socket: &mut TcpStream, peer: Pid, flags: Flags, frame: &mut Vec<u8>) -> Result {
    let len = u32::try_from(frame.len() - FRAME_HEAD)?;
    frame[..FLAG_BYTES].copy_from_slice(&encode(flags));
    frame[FLAG_BYTES..FRAME_HEAD].copy_from_slice(&len.to_ne_bytes());
    socket.write_all(frame).map_err(|cause| lost(peer, &cause))?;
    frame.truncate(FRAME_HEAD);
    Ok(())
}

fn read_frame(socket: &mut TcpStream, peer: Pid, longest: usize, letters: &mut Vec<u8>) -> Result<Flags> {
    let mut head = [0; FRAME_HEAD];
    socket.read_exact(&mut head).map_err(|cause| lost(peer, &cause))?;
    let len = bytemuck::pod_read_unaligned::<u32>(&head[FLAG_BYTES..]) as usize;
    if len > longest {
        return Err(format!("process {peer} announced a frame of {len} bytes, which none can have").into());
    }
    socket.read_exact(room(letters, len)?).map_err(|cause| lost(peer, &cause))?;
    letters.truncate(len);
    Ok(decode(&head))
}

fn lost(peer: Pid, cause: &io::Error) -> String {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => format!("lost the connection to process {peer}, which has ended"),
        _ => format!("lost the connection to process {peer}: {cause}"),
    }
}

// SAFETY: it copies the outgoing letters and touches no other memory. `inbox` changes only in an exchange.
unsafe impl Transport for Star {
    fn name(&self) -> &'static str {
        Engine::MpiMsg.name()
    }

    fn pid(&self) -> Pid {
        self.pid
    }

    fn nprocs(&self) -> Pid {
        self.hosts.len() as Pid
    }

    fn node_of(&self, pid: Pid) -> Pid {
        self.hosts[pid as usize]
    }

    fn limits(&self) -> Limits {
        // Process 0 holds what all the others send.
        let letter = letter_limit(self.hosts.len());
        Limits { letter, total: letter, release: true }
    }

    unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags> {
        for &Letter { peer, bytes } in outgoing {
            let (frame, label) = if self.pid == 0 { (peer as usize - 1, 0) } else { (0, peer) };
            // SAFETY: the caller's promise.
            append(&mut self.frames[frame], label, unsafe { bytes.bytes() })?;
        }
        let seen = if self.pid == 0 {
            self.relay(flags)?
        } else {
            write_frame(&mut self.sockets[0], 0, flags, &mut self.frames[0])?;
            let longest = self.longest_frame();
            read_frame(&mut self.sockets[0], 0, longest, &mut self.inbox)?
        };
        unpack(&self.inbox, self.pid, self.nprocs(), incoming)?;
        Ok(seen)
    }

    /// The core streams a refused loan, and so needs no copy of the whole.
    fn prefers_loan(&self, _peer: Pid, source: Span, volume: usize) -> bool {
        source.len >= LOAN_IN_FULL_LETTER && volume > self.limits().letter
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result {
        loans.iter_mut().for_each(|loan| loan.key = Loan::REFUSED);
        Ok(())
    }

    unsafe fn pull(&mut self, _borrowed: &[Loan], _pulls: &mut Vec<Pull>) -> Result {
        Ok(())
    }

    fn abort(&self, status: i32) -> ! {
        sys::abort(status)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn each_peer_sends_at_most_one_letter_and_no_empty_one() {
        let accepts = |letters: &[(Pid, &str)]| {
            let mut inbox = Vec::new();
            letters.iter().for_each(|(peer, text)| append(&mut inbox, *peer, text.as_bytes()).unwrap());
            unpack(&inbox, 1, 3, &mut Vec::new()).is_ok()
        };
        assert!(accepts(&[(0, "a"), (2, "b")]));
        for bad in [&[(1, "own")][..], &[(3, "nobody's")], &[(0, "")], &[(2, "a"), (2, "b")]] {
            assert!(!accepts(bad), "{bad:?}");
        }
    }

    #[test]
    fn a_made_up_length_takes_no_memory() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        TcpStream::connect(listener.local_addr().unwrap()).unwrap().write_all(&[0xff; FRAME_HEAD]).unwrap();
        let mut letters = Vec::new();
        assert!(read_frame(&mut listener.accept().unwrap().0, 1, 1000, &mut letters).is_err());
        assert_eq!(letters.capacity(), 0);
    }
}
