//! Loans that travel as messages, in pieces, straight from the owner's memory to the borrower's.
//!
//! Only a few sends and receives are open at once. That cannot deadlock, because everybody goes by the same
//! order: the distance from owner to borrower, then the owner's key. The first unfinished piece of the whole
//! team is therefore the oldest at both its ends.
#![allow(unsafe_code)]

use std::collections::VecDeque;

use lpf_core::{Loan, Pull, Span};

use super::{BY_MESSAGE, is_by_message};
use crate::Result;
use crate::exchange::room;
use crate::peers::{Peers, tag};
use crate::sys::Request;
use crate::tuning::OPEN_PIECES;
use crate::wait::Patience;

pub struct Parcels {
    piece: usize,
    lent: Vec<Loan>,
    /// The indices of the borrowed loans that come as messages.
    awaited: Vec<usize>,
    sends: VecDeque<Request>,
    /// Each with its piece, if that goes to `scratch`.
    receives: VecDeque<(Request, Option<Piece>)>,
    /// Takes one piece at a time that is not wanted whole in one place.
    scratch: Vec<u8>,
}

/// The bytes of one message.
#[derive(Clone, Copy)]
struct Piece {
    loan: usize,
    skip: usize,
    len: usize,
}

impl Parcels {
    pub fn new(piece: usize) -> Self {
        let (lent, awaited, sends, receives, scratch) = Default::default();
        Self { piece, lent, awaited, sends, receives, scratch }
    }

    /// Returns the loan's key. A send cannot be taken back, so none is posted before the flags show no failure.
    pub fn note(&mut self, loan: Loan) -> u64 {
        let key = BY_MESSAGE | self.lent.len() as u64;
        self.lent.push(Loan { key, ..loan });
        key
    }

    pub fn forget(&mut self) {
        self.lent.clear();
    }

    /// Sends what was noted, and receives every loan that comes as messages, whether or not it is wanted.
    ///
    /// # Safety
    /// As for [`super::Loans::pull`], and what was noted is still readable.
    pub unsafe fn deliver(
        &mut self,
        peers: &Peers,
        patience: Patience,
        borrowed: &[Loan],
        pulls: &mut [Pull],
    ) -> Result {
        let Self { piece, lent, awaited, sends, receives, scratch } = self;
        lent.sort_unstable_by_key(|loan| (peers.distance(peers.pid, loan.peer), loan.key));
        awaited.clear();
        awaited.extend((0..borrowed.len()).filter(|&loan| is_by_message(&borrowed[loan])));
        awaited.sort_unstable_by_key(|&loan| {
            (peers.distance(borrowed[loan].peer, peers.pid), borrowed[loan].key)
        });
        pulls.sort_unstable_by_key(|pull| (pull.loan, pull.skip));

        let mut unsent = (0..lent.len()).flat_map(|loan| Piece::cut(loan, lent[loan].span.len, *piece));
        let mut unposted =
            awaited.iter().flat_map(|&loan| Piece::cut(loan, borrowed[loan].span.len, *piece)).peekable();
        let mut scratch_is_free = true;
        loop {
            while receives.len() < OPEN_PIECES
                && let Some(&next) = unposted.peek()
            {
                let (into, diverted) = match next.wanted_parts(pulls).next() {
                    Some((_, into)) if into.len == next.len => (into, None),
                    _ if scratch_is_free => (Span::of_mut(room(scratch, next.len)?), Some(next)),
                    _ => break,
                };
                scratch_is_free &= diverted.is_none();
                // SAFETY: the caller vouches for a pull's destination, and no other receive has the scratch.
                let receive =
                    unsafe { peers.comm.receive(into, peers.rank(borrowed[next.loan].peer), tag::LOAN) };
                receives.push_back((receive?, diverted));
                unposted.next();
            }
            for next in unsent.by_ref().take(OPEN_PIECES - sends.len()) {
                let Loan { peer, span, .. } = lent[next.loan];
                let bytes = Span { addr: span.addr + next.skip, len: next.len };
                // SAFETY: lent memory is unchanged until the loans end, after this call.
                sends.push_back(unsafe { peers.comm.send(bytes, peers.rank(peer), tag::LOAN) }?);
            }
            if sends.is_empty() && receives.is_empty() {
                return Ok(());
            }
            let diverted = patience.until(|| {
                if let Some((oldest, _)) = receives.front_mut()
                    && oldest.is_complete()?
                {
                    return Ok(receives.pop_front().map(|(_, diverted)| diverted));
                }
                let sent = sends.front_mut().map_or(Ok(false), Request::is_complete)?;
                Ok(sent.then(|| sends.pop_front().and(None)))
            })?;
            if let Some(piece) = diverted {
                for (offset, into) in piece.wanted_parts(pulls) {
                    // SAFETY: the caller vouches for the destination.
                    unsafe { Span::of(&scratch[offset..][..into.len]).copy_to(into.addr) };
                }
                scratch_is_free = true;
            }
        }
    }
}

impl Piece {
    fn cut(loan: usize, len: usize, most: usize) -> impl Iterator<Item = Self> {
        (0..len).step_by(most).map(move |skip| Self { loan, skip, len: most.min(len - skip) })
    }

    /// Where its parts start in it, and where they go. `pulls` are sorted, and no two name the same byte.
    fn wanted_parts(self, pulls: &[Pull]) -> impl Iterator<Item = (usize, Span)> {
        let end = self.skip + self.len;
        let first =
            pulls.partition_point(|pull| (pull.loan, pull.skip + pull.into.len) <= (self.loan, self.skip));
        pulls[first..].iter().take_while(move |pull| pull.loan == self.loan && pull.skip < end).map(
            move |pull| {
                let (from, to) = (pull.skip.max(self.skip), end.min(pull.skip + pull.into.len));
                (from - self.skip, Span { addr: pull.into.addr + (from - pull.skip), len: to - from })
            },
        )
    }
}
