//! The one fallback: loans that the transport cannot serve travel through its mailboxes, piece by piece.
//!
//! The borrower lists what it wants in the release exchange. The owner then streams those bytes, in that
//! order, straight from its memory, and the borrower copies each piece straight into place.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};

use crate::courier::Courier;
use crate::landing::Landing;
use crate::{Flags, Letter, Pid, Pull, Span, TransportError};

/// Ranges by peer, in the order in which their bytes travel.
type Streams = BTreeMap<Pid, VecDeque<Span>>;

/// Makes the release exchange, and has the `unserved` pulls carried out by their owners.
///
/// # Safety
/// The destinations of the pulls are writable, and what is lent is readable.
pub(crate) unsafe fn release(
    courier: &mut Courier,
    landing: &mut Landing,
    unserved: &[Pull],
    flags: Flags,
) -> Result<Flags, TransportError> {
    let mut destinations = Streams::new();
    let mut wanted: BTreeMap<Pid, Vec<[usize; 2]>> = BTreeMap::new();
    for pull in unserved {
        let loan = landing.borrowed()[pull.loan];
        destinations.entry(loan.peer).or_default().push_back(pull.into);
        wanted.entry(loan.peer).or_default().push([loan.span.addr + pull.skip, pull.into.len]);
    }
    let letters: Vec<_> = wanted.iter().map(|(&peer, list)| Letter { peer, bytes: Span::of(list) }).collect();
    // SAFETY: the letters lie in `wanted`.
    let seen = unsafe {
        courier.deliver(flags | Flags::WANTS.when(!letters.is_empty()), &letters, Span::default())
    }?;
    if !seen.has(Flags::WANTS) {
        return Ok(seen);
    }

    let mut sources = Streams::new();
    for letter in &courier.incoming {
        // SAFETY: delivered by the latest exchange.
        for want in unsafe { letter.bytes.bytes() }.chunks_exact(size_of::<[usize; 2]>()) {
            let [addr, len] = bytemuck::pod_read_unaligned::<[usize; 2]>(want);
            if addr.checked_add(len).is_none() || !landing.lent.covers(Span { addr, len }) {
                return Err(format!("process {} asked for memory that was not lent", letter.peer).into());
            }
            sources.entry(letter.peer).or_default().push_back(Span { addr, len });
        }
    }
    // SAFETY: the caller's promise, and every source was just found among what is lent.
    unsafe { stream(courier, sources, destinations) }?;
    Ok(seen)
}

/// # Safety
/// The sources are readable, and the destinations writable and disjoint from them.
unsafe fn stream(
    courier: &mut Courier,
    mut sources: Streams,
    mut destinations: Streams,
) -> Result<(), TransportError> {
    let limits = courier.limits;
    let (mut letters, mut gathered) = (Vec::new(), Vec::<u8>::with_capacity(limits.total));
    loop {
        letters.clear();
        gathered.clear();
        let mut room = limits.total;
        for (&peer, ranges) in &mut sources {
            let most = room.min(limits.letter);
            let bytes = if ranges.len() == 1 || ranges[0].len >= most / 2 {
                take_front(ranges, most)
            } else {
                // Short ranges share a letter. `gathered` has room for all letters, so it never moves.
                let start = gathered.len();
                while gathered.len() - start < most && !ranges.is_empty() {
                    let piece = take_front(ranges, most - (gathered.len() - start));
                    // SAFETY: the caller's promise.
                    gathered.extend_from_slice(unsafe { piece.bytes() });
                }
                Span::of(&gathered[start..])
            };
            room -= bytes.len;
            letters.extend((bytes.len > 0).then_some(Letter { peer, bytes }));
        }
        sources.retain(|_, ranges| !ranges.is_empty());

        // SAFETY: the letters are sources or lie in `gathered`, and were cut to the limits.
        let seen = unsafe { courier.exchange(Flags::MORE.when(!sources.is_empty()), &letters) }?;
        for &Letter { peer, mut bytes } in &courier.incoming {
            while bytes.len > 0 {
                let ranges = destinations.get_mut(&peer).filter(|ranges| !ranges.is_empty());
                let into = take_front(ranges.ok_or("a peer sent more than was asked of it")?, bytes.len);
                // SAFETY: the bytes came with the latest exchange; the caller vouches for the destination.
                unsafe { bytes.take(into.len).copy_to(into.addr) };
            }
        }
        if !seen.has(Flags::MORE) {
            let is_complete = destinations.values().all(VecDeque::is_empty);
            return if is_complete { Ok(()) } else { Err("a peer sent less than was asked of it".into()) };
        }
    }
}

/// Up to `most` bytes of the first range.
fn take_front(ranges: &mut VecDeque<Span>, most: usize) -> Span {
    let piece = ranges[0].take(most);
    if ranges[0].len == 0 {
        ranges.pop_front();
    }
    piece
}
