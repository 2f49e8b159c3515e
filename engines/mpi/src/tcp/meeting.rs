//! The handshake. Each visitor sends a [`Hello`]. When all have, the host closes its port and answers with
//! [`WELCOME`] and everybody's cards.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};
use lpf_core::Pid;
use rustix::event::{PollFd, PollFlags, poll};

use crate::Result;
use crate::census::Card;

type Word = [u8; 8];
const HELLO: Word = *b"lpf hi 1";
const WELCOME: Word = *b"lpf come";
const OTHER_COUNT: Word = *b"lpf size";
const PID_TAKEN: Word = *b"lpf used";

/// Beyond this many connections that have not said who they are, the oldest is dropped. A real visitor retries.
const MOST_CALLERS: usize = 128;
const RETRY_AFTER: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Hello {
    word: Word,
    pid: Pid,
    nprocs: Pid,
    pub card: Card,
}

impl Hello {
    pub fn new(pid: Pid, nprocs: Pid, card: Card) -> Self {
        Self { word: HELLO, pid, nprocs, card }
    }
}

struct Caller {
    socket: TcpStream,
    hello: Hello,
    heard: usize,
}

impl Caller {
    /// Reads what has come. Returns false for a stranger, and for a visitor that has given up.
    fn listen(&mut self) -> bool {
        let is_seated = self.has_spoken();
        let (hello, mut excess) = (bytemuck::bytes_of_mut(&mut self.hello), [0]);
        match self.socket.read(if is_seated { &mut excess } else { &mut hello[self.heard..] }) {
            Ok(len) if len > 0 && !is_seated => {
                self.heard += len;
                HELLO.starts_with(&hello[..self.heard.min(HELLO.len())])
            }
            Ok(_) => false,
            Err(error) => error.kind() == ErrorKind::WouldBlock,
        }
    }

    fn has_spoken(&self) -> bool {
        self.heard == size_of::<Hello>()
    }
}

/// Returns the sockets of the processes from 1 on, and all cards.
pub fn host(addresses: &[SocketAddr], own: &Hello, deadline: Instant) -> Result<(Vec<TcpStream>, Vec<Card>)> {
    let listener = TcpListener::bind(addresses).map_err(|cause| format!("cannot listen: {cause}"))?;
    listener.set_nonblocking(true)?;
    let (mut callers, mut seats) = (VecDeque::<Caller>::new(), BTreeMap::<Pid, Caller>::new());
    while seats.len() + 1 < own.nprocs as usize {
        let Some(left) = time_left(deadline) else {
            return Err(format!("only {} of {} processes came in time", seats.len() + 1, own.nprocs).into());
        };
        let sockets = callers.iter().chain(seats.values()).map(|caller| caller.socket.as_fd());
        let watch = |socket| PollFd::from_borrowed_fd(socket, PollFlags::IN);
        let mut watched: Vec<_> = sockets.chain([listener.as_fd()]).map(watch).collect();
        match poll(&mut watched, Some(&left.try_into()?)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        for _ in 0..MOST_CALLERS {
            let Some(socket) = accept(&listener)? else { break };
            callers.push_back(Caller { socket, hello: Hello::zeroed(), heard: 0 });
        }
        seats.retain(|_, seated| seated.listen());
        callers.retain_mut(Caller::listen);
        for mut caller in std::mem::take(&mut callers) {
            let Hello { pid, nprocs, .. } = caller.hello;
            // One that is turned away may not be there to hear why.
            if !caller.has_spoken() {
                callers.push_back(caller);
            } else if nprocs != own.nprocs || pid >= nprocs {
                let _ = caller.socket.write(&OTHER_COUNT);
            } else if pid == 0 || seats.contains_key(&pid) {
                let _ = caller.socket.write(&PID_TAKEN);
            } else {
                seats.insert(pid, caller);
            }
        }
        callers.drain(..callers.len().saturating_sub(MOST_CALLERS));
    }
    // A welcomed process may come straight back for another group, and must not find this one.
    drop(listener);
    let cards: Vec<_> =
        [own.card].into_iter().chain(seats.values().map(|seated| seated.hello.card)).collect();
    let welcome = [&WELCOME, bytemuck::cast_slice::<_, u8>(&cards)].concat();
    let admit = |Caller { mut socket, .. }| {
        socket.set_nonblocking(false)?;
        socket.write_all(&welcome).map(|()| socket)
    };
    Ok((seats.into_values().map(admit).collect::<io::Result<_>>()?, cards))
}

fn accept(listener: &TcpListener) -> io::Result<Option<TcpStream>> {
    match listener.accept() {
        Ok((socket, _)) => socket.set_nonblocking(true).map(|()| Some(socket)),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::ConnectionAborted) => {
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

/// Returns the socket to process 0, and all cards.
pub fn visit(server: &str, port: u16, own: &Hello, deadline: Instant) -> Result<(TcpStream, Vec<Card>)> {
    let mut cause = io::Error::from(ErrorKind::TimedOut);
    while time_left(deadline).is_some() {
        match call(server, port, own, deadline) {
            Ok((mut socket, WELCOME)) => {
                let mut cards = vec![Card::zeroed(); own.nprocs as usize];
                socket.read_exact(bytemuck::cast_slice_mut(&mut cards))?;
                socket.set_read_timeout(None)?;
                return Ok((socket, cards));
            }
            Ok((_, OTHER_COUNT)) => {
                return Err(format!("the group there is not of {} processes", own.nprocs).into());
            }
            Ok((_, PID_TAKEN)) => return Err("another process has this pid".into()),
            Ok(_) => cause = io::Error::other("something other than lpf answers there"),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                cause = io::Error::other("some did not come")
            }
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                cause = io::Error::other("process 0 hung up")
            }
            Err(error) => cause = error,
        }
        std::thread::sleep(RETRY_AFTER.min(time_left(deadline).unwrap_or_default()));
    }
    Err(format!("the group was not complete in time: {cause}").into())
}

/// Returns the first word of the answer.
fn call(server: &str, port: u16, own: &Hello, deadline: Instant) -> io::Result<(TcpStream, Word)> {
    let left = || time_left(deadline).ok_or(ErrorKind::TimedOut);
    let addresses = Vec::from_iter((server, port).to_socket_addrs()?);
    let mut socket = Err(ErrorKind::AddrNotAvailable.into());
    for address in &addresses {
        // An address that never answers must leave time for the others.
        socket = socket.or_else(|_| TcpStream::connect_timeout(address, left()? / addresses.len() as u32));
    }
    let (mut socket, mut answer) = (socket?, Word::default());
    socket.set_read_timeout(Some(left()?))?;
    socket.write_all(bytemuck::bytes_of(own))?;
    socket.read_exact(&mut answer)?;
    Ok((socket, answer))
}

fn time_left(deadline: Instant) -> Option<Duration> {
    deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero())
}
