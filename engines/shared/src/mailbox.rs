//! The exchange: delivers letters, ORs flags and acts as a barrier, in shared memory.
//!
//! A sender reuses an arena every second exchange. One arena would not do: a fast process could enter
//! exchange k + 1 and overwrite a letter of exchange k that a slow one is still reading. By k + 2 every
//! peer has entered k + 1, and so is done with k.
//!
//! A store to a line that its reader is polling takes two trips between the cores: one to take the line away, and
//! one for the reader to get it back. So a sender claims its lines two exchanges ahead, and writes each in
//! copies. The reader looks at a copy just once, and goes on to the next if it was too early. That takes one trip
//! if the two arrive within a trip of each other, which the exchange before has then seen to. Only the last copy
//! is polled.
#![allow(unsafe_code)]

use lpf_core::{Flags, Letter, Pid, Span};
use lpf_job::Spin;

use crate::board::{Board, COPIES, Envelope, INLINE, Line, RING, Shape};
use crate::cache::{self, LINE};
use crate::sync::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::waiting::Waiter;

/// The longest letter whose lines are watched along with the flags.
const WATCHED: usize = 512;

/// The lines between a process and one peer.
#[derive(Clone, Copy)]
struct Link {
    peer: Pid,
    outward: &'static [[Line; COPIES]; RING],
    inward: &'static [[Line; COPIES]; RING],
}

/// One process's end of a team's mailboxes.
pub(crate) struct Mailbox {
    board: Board,
    shape: Shape,
    /// For pairs. Each process starts with its successor, so that they do not all write to one at once.
    links: Vec<Link>,
    pid: usize,
    nprocs: usize,
    /// The number of the current exchange, from 1.
    round: usize,
    /// For each parity, where the latest letter lay if it was short but not inline.
    likely: [Span; 2],
    waiter: Waiter,
}

impl Mailbox {
    /// # Safety
    /// The board was made for `nprocs` and `shape`, and no other mailbox on it has this pid.
    pub unsafe fn new(board: Board, shape: Shape, pid: Pid, nprocs: Pid, spin: Spin) -> Self {
        assert!(pid < nprocs);
        let ring =
            |from: Pid, to: Pid| &board.lines.as_chunks().0.as_chunks().0[(from * nprocs + to) as usize];
        let peers = (pid + 1..nprocs).chain(0..pid).filter(|_| matches!(shape, Shape::Pairs));
        let links =
            peers.map(|peer| Link { peer, outward: ring(pid, peer), inward: ring(peer, pid) }).collect();
        Self {
            board,
            shape,
            links,
            pid: pid as usize,
            nprocs: nprocs as usize,
            round: 0,
            likely: Default::default(),
            waiter: Waiter::new(spin),
        }
    }

    pub fn pid(&self) -> Pid {
        self.pid as Pid
    }

    pub fn nprocs(&self) -> Pid {
        self.nprocs as Pid
    }

    /// # Safety
    /// As for `Transport::exchange`, with the limits of the board.
    #[inline(always)]
    pub unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Flags {
        self.round = self.round.wrapping_add(1);
        // SAFETY: the caller's promise.
        unsafe {
            let [link] = self.links[..] else { return self.exchange_among_many(flags, outgoing, incoming) };
            self.post(link, flags, outgoing.first(), &mut self.arena().addr);
            cache::hold_back();
            let seen = flags | self.collect(link, incoming);
            self.conclude();
            seen
        }
    }

    /// # Safety
    /// As for [`Mailbox::exchange`].
    #[inline(never)]
    unsafe fn exchange_among_many(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Flags {
        // SAFETY: the caller's promise.
        unsafe {
            if let Shape::Tree(fan_in) = self.shape {
                return self.exchange_by_tree(fan_in, flags, outgoing, incoming);
            }
        }
        let mut room = self.arena().addr;
        for &link in &self.links {
            // SAFETY: the caller's promise.
            unsafe {
                self.post(link, flags, outgoing.iter().find(|letter| letter.peer == link.peer), &mut room)
            };
        }
        cache::hold_back();
        let seen =
            (0..self.links.len()).fold(flags, |seen, index| seen | self.collect(self.links[index], incoming));
        self.conclude();
        seen
    }

    #[inline(always)]
    fn conclude(&mut self) {
        // Ringing only now is enough: nobody can go on before all have published, and the last to do so
        // never sleeps.
        self.board.bell.ring();
        cache::hold_back();
    }

    /// Publishes the flags and the letter for one peer, which takes its place from the address `room`.
    ///
    /// # Safety
    /// As for [`Mailbox::exchange`].
    #[inline(always)]
    unsafe fn post(&self, link: Link, flags: Flags, letter: Option<&Letter>, room: &mut usize) {
        let (bytes, place) = (letter.map_or(Span::default(), |letter| letter.bytes), *room);
        // SAFETY: the peer is done with these lines and this arena, and the limits leave room in it.
        unsafe {
            if bytes.len > INLINE {
                *room += bytes.len.next_multiple_of(LINE);
                bytes.copy_to(place);
            }
            // The last first: a store to one that the peer has looked at holds up those after it.
            for line in link.outward[self.round % RING].iter().rev() {
                if bytes.len > INLINE {
                    line.payload.get().cast::<usize>().write(place - self.board.arenas.addr);
                } else if bytes.len > 0 {
                    copy_short(bytes, line.payload.get().cast());
                }
                publish(line, self.round, flags, bytes.len);
            }
        }
        link.outward[self.round.wrapping_add(2) % RING]
            .iter()
            .for_each(|line| cache::claim(Span::new(line, 0).addr));
    }

    /// Waits for one peer's flags and letter.
    #[inline(always)]
    fn collect(&mut self, link: Link, incoming: &mut Vec<Letter>) -> Flags {
        let [early @ .., last] = &link.inward[self.round % RING];
        let is_there = |line: &&Line| {
            let is_there = line.stamp.load(Acquire) as u16 == self.round as u16;
            if !is_there {
                cache::hold_back();
            }
            is_there
        };
        // A program repeats itself. Watching those lines too lets their misses overlap with that of the flags.
        let likely = std::mem::take(&mut self.likely[self.round % 2]);
        let line = early.iter().find(is_there).unwrap_or(last);
        let (flags, len) = if likely.len == 0 {
            self.receive(line, || ())
        } else {
            self.receive(line, move || cache::fetch_start(likely))
        };
        if len > 0 {
            let mut bytes = Span::new(line.payload.get(), len);
            if len > INLINE {
                // SAFETY: the peer wrote it before the stamp, and leaves it until we enter our next exchange.
                bytes.addr = self.board.arenas.addr + unsafe { line.payload.get().cast::<usize>().read() };
                cache::fetch_start(bytes);
                if len <= WATCHED {
                    self.likely[self.round % 2] = bytes;
                }
            }
            incoming.push(Letter { peer: link.peer, bytes });
        }
        flags
    }

    /// # Safety
    /// As for [`Mailbox::exchange`].
    unsafe fn exchange_by_tree(
        &mut self,
        fan_in: usize,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Flags {
        let (board, parity) = (self.board, self.round % 2);
        let mut arena = self.arena();
        for &Letter { peer, bytes } in outgoing {
            let envelope = arena.take((size_of::<Envelope>() + bytes.len).next_multiple_of(LINE));
            let contents = envelope.addr + size_of::<Envelope>();
            // The receiver follows the list only after the barrier, which orders all of this.
            let next =
                board.heads[peer as usize].0[parity].swap((contents - board.arenas.addr) as u64, Relaxed);
            // SAFETY: the peers are done with this arena, and the limits leave room in it.
            unsafe {
                envelope.ptr().cast::<Envelope>().write(Envelope {
                    next,
                    sender: self.pid(),
                    len: bytes.len as u32,
                });
                bytes.copy_to(contents);
            }
        }

        let result = &board.lines[0];
        if let Some(all) = self.climb(fan_in, flags) {
            // One line is enough: the next result comes only after everyone has read this one and arrived.
            publish(result, self.round, all, 0);
            board.bell.ring();
        }
        let (seen, _) = self.receive(result, || ());

        let mut next = board.heads[self.pid].0[parity].swap(0, Relaxed);
        while next != 0 {
            let contents = Span { addr: board.arenas.addr + next as usize, len: 0 };
            // SAFETY: its sender wrote the envelope before the barrier, and leaves it until our next exchange.
            let envelope = unsafe { contents.ptr().cast::<Envelope>().sub(1).read() };
            incoming.push(Letter {
                peer: envelope.sender,
                bytes: Span { len: envelope.len as usize, ..contents },
            });
            next = envelope.next;
        }
        seen
    }

    /// Arrives at the tree. The last process to do so gets the flags of all.
    fn climb(&self, fan_in: usize, mut flags: Flags) -> Option<Flags> {
        let (mut level, mut width, mut index) = (self.board.nodes, self.nprocs, self.pid);
        while width > 1 {
            let node = &level[index / fan_in];
            let children = fan_in.min(width - index / fan_in * fan_in);
            node.bits.fetch_or(flags.bits.into(), Relaxed);
            node.digest.fetch_or(flags.digest, Relaxed);
            if node.arrived.fetch_add(1, AcqRel) as usize + 1 < children {
                return None;
            }
            // Nobody returns to this node before the result is out, which comes after this reset.
            node.arrived.store(0, Relaxed);
            flags = Flags { bits: node.bits.swap(0, Relaxed) as u16, digest: node.digest.swap(0, Relaxed) };
            (width, index) = (width.div_ceil(fan_in), index / fan_in);
            level = &level[width..];
        }
        Some(flags)
    }

    #[inline(always)]
    fn arena(&self) -> Span {
        let len = self.board.arena_len;
        Span { addr: self.board.arenas.addr + (2 * self.pid + self.round % 2) * len, len }
    }

    /// Waits until `line` is of this exchange, and returns its flags and its letter's length.
    #[inline(always)]
    fn receive(&mut self, line: &Line, meanwhile: impl Fn()) -> (Flags, usize) {
        let round = self.round as u16;
        self.waiter.until(self.board.bell, move || {
            meanwhile();
            line.stamp.load(Acquire) as u16 == round
        });
        let stamp = line.stamp.load(Relaxed);
        (Flags { bits: (stamp >> 16) as u16, digest: line.digest.load(Relaxed) }, (stamp >> 32) as usize)
    }
}

#[inline(always)]
fn publish(line: &Line, round: usize, flags: Flags, len: usize) {
    line.digest.store(flags.digest, Relaxed);
    line.stamp.store(u64::from(round as u16) | u64::from(flags.bits) << 16 | (len as u64) << 32, Release);
}

/// Copies at most [`INLINE`] bytes without a call, so that the line is written in one burst.
///
/// # Safety
/// As for [`Span::copy_to`].
#[inline(always)]
unsafe fn copy_short(source: Span, to: *mut u8) {
    // SAFETY: every piece lies within the first `source.len` bytes on both sides.
    unsafe {
        if source.len < 8 {
            return to.copy_from_nonoverlapping(source.ptr(), source.len);
        }
        if source.len <= 16 {
            return [0, source.len - 8]
                .into_iter()
                .for_each(|at| to.add(at).copy_from_nonoverlapping(source.ptr().add(at), 8));
        }
        let last = source.len - 16;
        for at in [0, last.min(16), last] {
            to.add(at).copy_from_nonoverlapping(source.ptr().add(at), 16);
        }
    }
}
