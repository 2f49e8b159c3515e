//! The exchange of a small team: every process sends every other one message, its head.
//!
//! A head holds the flags and, if it fits, the whole letter. A head of the full size holds the flags, the
//! letter's length and its start; the rest follows straight from the outbox.
#![allow(unsafe_code)]

use lpf_core::{Flags, Letter, Pid, Span};

use super::{FLAG_BYTES, decode, encode, room};
use crate::Result;
use crate::peers::{Peers, tag};
use crate::sys::Request;
use crate::tuning::{EAGER_MESSAGE, EAGER_TRAIN};
use crate::wait::Patience;

/// Where a long letter starts in its head.
const LONG_START: usize = FLAG_BYTES + size_of::<u32>();

pub struct Direct {
    /// By pid.
    lanes: Vec<Lane>,
    /// The receives of heads, from the nearest predecessor on.
    heads: Vec<Request>,
    /// All other requests.
    open: Vec<Request>,
}

struct Lane {
    letter: Span,
    head: Box<[u8; EAGER_MESSAGE]>,
    /// At least as long as a head.
    inbox: Vec<u8>,
}

impl Direct {
    pub fn new(nprocs: Pid) -> Self {
        let lane = |_| Lane {
            letter: Span::default(),
            head: Box::new([0; EAGER_MESSAGE]),
            inbox: vec![0; EAGER_MESSAGE],
        };
        Self { lanes: (0..nprocs).map(lane).collect(), heads: Vec::new(), open: Vec::new() }
    }

    /// # Safety
    /// As for [`lpf_core::Transport::exchange`]. After an error, neither this nor the letters are freed.
    #[inline(always)]
    pub unsafe fn exchange(
        &mut self,
        peers: &Peers,
        patience: Patience,
        mut flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags> {
        for letter in outgoing {
            self.lanes[letter.peer as usize].letter = letter.bytes;
        }
        // The sends come first, so that posting the receives overlaps with their flight.
        for distance in 1..peers.count() {
            // SAFETY: the caller's promise; `open` is completed below.
            unsafe { self.send(peers, peers.after(distance), flags) }?;
        }
        self.heads.clear();
        for peer in (1..peers.count()).map(|distance| peers.before(distance)) {
            let into = Span::of_mut(&mut self.lanes[peer as usize].inbox[..EAGER_MESSAGE]);
            // SAFETY: the inbox is next touched once this head has come.
            self.heads.push(unsafe { peers.comm.receive(into, peers.rank(peer), tag::EXCHANGE) }?);
        }
        for (head, distance) in self.heads.iter_mut().zip(1..) {
            let peer = peers.before(distance);
            let len = patience.until(|| head.received())?;
            let inbox = &mut self.lanes[peer as usize].inbox;
            flags |= decode(&inbox[..len]);
            if len == EAGER_MESSAGE {
                // SAFETY: `open` is completed below.
                let bytes = unsafe { receive_rest(peers, peer, inbox, &mut self.open) }?;
                incoming.push(Letter { peer, bytes });
            } else if len > FLAG_BYTES {
                incoming.push(Letter { peer, bytes: Span::of(&inbox[FLAG_BYTES..len]) });
            }
        }
        patience.sleepless().complete_all(&mut self.open)?;
        Ok(flags)
    }

    /// # Safety
    /// The lane's letter is readable, and neither it nor the head is touched until `open` is complete.
    #[inline(always)]
    unsafe fn send(&mut self, peers: &Peers, peer: Pid, flags: Flags) -> Result {
        let Lane { letter, head, .. } = &mut self.lanes[peer as usize];
        let (mut rest, rank) = (std::mem::take(letter), peers.rank(peer));
        let (len, mut start) = (rest.len, FLAG_BYTES);
        head[..FLAG_BYTES].copy_from_slice(&encode(flags));
        if FLAG_BYTES + len >= EAGER_MESSAGE {
            head[FLAG_BYTES..LONG_START].copy_from_slice(&(len as u32).to_ne_bytes());
            start = LONG_START;
        }
        let first = rest.take(EAGER_MESSAGE - start);
        let head = &mut head[..start + first.len];
        // SAFETY: the caller's promise.
        unsafe {
            if first.len > 0 {
                head[start..].copy_from_slice(first.bytes());
            }
            self.open.push(peers.comm.send(Span::of(head), rank, tag::EXCHANGE)?);
            while rest.len > 0 {
                self.open.push(peers.comm.send(rest.take(piece_of(len)), rank, tag::EXCHANGE)?);
            }
        }
        Ok(())
    }
}

/// Starts to receive what follows the full head in `inbox`, and returns where the letter will be.
///
/// # Safety
/// The inbox is not touched until `open` is complete.
unsafe fn receive_rest(
    peers: &Peers,
    peer: Pid,
    inbox: &mut Vec<u8>,
    open: &mut Vec<Request>,
) -> Result<Span> {
    let len = bytemuck::pod_read_unaligned::<u32>(&inbox[FLAG_BYTES..LONG_START]) as usize;
    let letter = Span::of_mut(&mut room(inbox, LONG_START + len)?[LONG_START..]);
    let mut rest = letter;
    rest.take(EAGER_MESSAGE - LONG_START);
    while rest.len > 0 {
        // SAFETY: the caller's promise.
        open.push(unsafe { peers.comm.receive(rest.take(piece_of(len)), peers.rank(peer), tag::EXCHANGE) }?);
    }
    Ok(letter)
}

/// The size of the messages that follow the head of a letter of `len` bytes.
fn piece_of(len: usize) -> usize {
    if len <= EAGER_TRAIN { EAGER_MESSAGE } else { len }
}
