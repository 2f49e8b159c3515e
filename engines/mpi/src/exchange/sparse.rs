//! The exchange of a large team: one message a letter, and a logarithmic number for the flags.
//!
//! A process joins the dissemination of the flags once its letters have been matched, and takes letters all
//! the while. So when it has everybody's flags, it has matched every letter that is meant for it.
#![allow(unsafe_code)]

use std::ffi::c_int;

use lpf_core::{Flags, Letter, Span};

use super::{FLAG_BYTES, decode, encode, room};
use crate::Result;
use crate::peers::{Peers, tag};
use crate::sys::Request;
use crate::wait::Patience;

#[derive(Default)]
pub struct Sparse {
    depth: u32,
    exchanges: u64,
    /// The flags of one round, going and coming.
    round: [[u8; FLAG_BYTES]; 2],
    sends: Vec<Request>,
    /// One for each letter of the latest exchange, in the order of arrival.
    inboxes: Vec<Vec<u8>>,
    receives: Vec<Request>,
}

impl Sparse {
    pub fn new(depth: u32) -> Self {
        Self { depth, ..Self::default() }
    }

    /// # Safety
    /// As for [`lpf_core::Transport::exchange`]. After an error, neither this nor the letters are freed.
    pub unsafe fn exchange(
        &mut self,
        peers: &Peers,
        patience: Patience,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags> {
        let Self { depth, exchanges, round, sends, inboxes, receives } = self;
        if *exchanges == 0 {
            // A member may still be in the last exchange of its previous team, and take our letters for that.
            disseminate(peers, round, flags, |request| patience.complete(request))?;
        }
        *exchanges += 1;
        let tag = tag::letter(*depth, *exchanges % 2 == 1);
        for letter in outgoing {
            // SAFETY: the caller's promise; the sends are completed below.
            sends.push(unsafe { peers.comm.send_acknowledged(letter.bytes, peers.rank(letter.peer), tag) }?);
        }
        let mut complete = |mut request: Request| {
            patience.until(|| {
                // SAFETY: the receives are completed below.
                unsafe { take_letters(peers, tag, inboxes, receives, incoming) }?;
                Ok(request.is_complete()?.then_some(()))
            })
        };
        sends.drain(..).try_for_each(&mut complete)?;
        let seen = disseminate(peers, round, flags, complete)?;
        patience.sleepless().complete_all(receives)?;
        Ok(seen)
    }
}

/// Returns the OR of everybody's flags. After the round of distance `d`, a process has those of the `2d` before it.
fn disseminate(
    peers: &Peers,
    [going, coming]: &mut [[u8; FLAG_BYTES]; 2],
    mut flags: Flags,
    mut complete: impl FnMut(Request) -> Result,
) -> Result<Flags> {
    let mut distance = 1;
    while distance < peers.count() {
        *going = encode(flags);
        let (to, from) = (peers.rank(peers.after(distance)), peers.rank(peers.before(distance)));
        // SAFETY: both requests are complete before their buffers are touched again.
        unsafe {
            let send = peers.comm.send(Span::of(going), to, tag::EXCHANGE)?;
            complete(peers.comm.receive(Span::of_mut(coming), from, tag::EXCHANGE)?)?;
            complete(send)?;
        }
        flags |= decode(coming);
        distance *= 2;
    }
    Ok(flags)
}

/// Starts to receive the letters that have come.
///
/// # Safety
/// The first `receives.len()` inboxes are not touched until the receives are complete.
unsafe fn take_letters(
    peers: &Peers,
    tag: c_int,
    inboxes: &mut Vec<Vec<u8>>,
    receives: &mut Vec<Request>,
    incoming: &mut Vec<Letter>,
) -> Result {
    while let Some(arrival) = peers.comm.probe(tag)? {
        let peer = peers.pid_of(arrival.source).ok_or("a letter came from outside the section")?;
        if inboxes.len() == receives.len() {
            inboxes.push(Vec::new());
        }
        let bytes = Span::of_mut(room(&mut inboxes[receives.len()], arrival.len)?);
        // SAFETY: the caller's promise.
        receives.push(unsafe { arrival.receive(bytes) }?);
        incoming.push(Letter { peer, bytes });
    }
    Ok(())
}
