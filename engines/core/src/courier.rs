//! Flow control: delivers letters of any size through a transport of fixed capacity.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use crate::{Flags, Letter, Limits, Pid, Span, Transport, TransportError};

/// Letters with their senders, in pid order.
type Copies = Vec<(Pid, Vec<u8>)>;

/// A transport, with what it takes to get letters of any size through it.
pub struct Courier {
    /// Only the courier calls its `exchange`.
    pub transport: Box<dyn Transport>,
    pub(crate) pid: Pid,
    pub(crate) limits: Limits,
    /// What the latest exchange or delivery brought, valid until the next.
    pub incoming: Vec<Letter>,
    /// Letters that came in pieces, by sender.
    assembled: BTreeMap<Pid, Vec<u8>>,
}

impl Courier {
    /// Takes the transport over.
    pub fn new(transport: Box<dyn Transport>) -> Self {
        let (pid, limits) = (transport.pid(), transport.limits());
        Self { transport, pid, limits, incoming: Vec::new(), assembled: BTreeMap::new() }
    }

    /// Delivers whole letters for a transport that is built on this one, and passes its flags on unread.
    ///
    /// # Safety
    /// The letters are readable.
    pub unsafe fn carry(&mut self, flags: Flags, letters: &[Letter]) -> Result<Flags, TransportError> {
        self.give_back_memory();
        let flags = flags.without(Flags::MORE) | Flags::OUTER_MORE.when(flags.has(Flags::MORE));
        // SAFETY: the caller's promise.
        let seen = unsafe { self.deliver(flags, letters, Span::default()) }?;
        Ok(seen.without(Flags::OUTER_MORE | Flags::PIECES) | Flags::MORE.when(seen.has(Flags::OUTER_MORE)))
    }

    /// One exchange of the transport.
    ///
    /// # Safety
    /// The letters are readable, and within the limits.
    #[inline(always)]
    pub(crate) unsafe fn exchange(
        &mut self,
        flags: Flags,
        letters: &[Letter],
    ) -> Result<Flags, TransportError> {
        self.incoming.clear();
        // SAFETY: the caller's promise.
        unsafe { self.transport.exchange(flags, letters, &mut self.incoming) }
    }

    /// Delivers whole letters, and `own` to the process itself. `incoming` is then in pid order.
    ///
    /// # Safety
    /// The letters are readable.
    pub(crate) unsafe fn deliver(
        &mut self,
        flags: Flags,
        letters: &[Letter],
        own: Span,
    ) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise.
        unsafe {
            self.deliver_at_most(letters.iter().map(|letter| letter.bytes.len).sum(), flags, letters, own)
        }
    }

    /// The same, for a caller that knows a bound on the letters' total length.
    ///
    /// # Safety
    /// The letters are readable, and keep to the bound.
    #[inline(always)]
    pub(crate) unsafe fn deliver_at_most(
        &mut self,
        total: usize,
        flags: Flags,
        letters: &[Letter],
        own: Span,
    ) -> Result<Flags, TransportError> {
        let fits = total <= self.limits.letter
            || total <= self.limits.total
                && letters.iter().all(|letter| letter.bytes.len <= self.limits.letter);
        // SAFETY: the caller's promise, and `fits` checks the limits.
        let seen = unsafe {
            if fits { self.exchange(flags, letters) } else { self.deliver_in_pieces(flags, letters, None) }
        }?;
        self.finish_delivery(seen, flags, own)
    }

    /// Makes a delivery of the latest exchange, in which this process sent all that it had.
    #[inline(always)]
    pub(crate) fn finish_delivery(
        &mut self,
        mut seen: Flags,
        flags: Flags,
        own: Span,
    ) -> Result<Flags, TransportError> {
        if seen.has(Flags::MORE) {
            // SAFETY: there are no letters.
            seen = unsafe { self.deliver_in_pieces(flags, &[], Some(seen)) }?;
        }
        if own.len > 0 || self.incoming.len() > 1 {
            self.sort_in(own);
        }
        Ok(seen)
    }

    #[inline(never)]
    fn sort_in(&mut self, own: Span) {
        self.incoming.extend((own.len > 0).then_some(Letter { peer: self.pid, bytes: own }));
        self.incoming.sort_unstable_by_key(|letter| letter.peer);
    }

    /// Repeats the exchange while anyone has more. `first` holds the flags of one already made.
    ///
    /// # Safety
    /// The letters are readable.
    #[cold]
    unsafe fn deliver_in_pieces(
        &mut self,
        flags: Flags,
        letters: &[Letter],
        mut first: Option<Flags>,
    ) -> Result<Flags, TransportError> {
        self.assembled.values_mut().for_each(Vec::clear);
        let (mut unsent, mut pieces) = (letters.to_vec(), Vec::new());
        let seen = loop {
            let seen = match first.take() {
                Some(seen) => seen,
                None => {
                    let mut room = self.limits.total;
                    pieces.clear();
                    unsent.retain_mut(|letter| {
                        let bytes = letter.bytes.take(room.min(self.limits.letter));
                        room -= bytes.len;
                        pieces.extend((bytes.len > 0).then_some(Letter { peer: letter.peer, bytes }));
                        letter.bytes.len > 0
                    });
                    // SAFETY: parts of the caller's letters, cut to the limits.
                    unsafe { self.exchange(flags | Flags::MORE.when(!unsent.is_empty()), &pieces) }?
                }
            };
            for letter in &self.incoming {
                let whole = self.assembled.entry(letter.peer).or_default();
                whole.try_reserve(letter.bytes.len).map_err(|_| "out of memory for the peers' requests")?;
                // SAFETY: delivered by the latest exchange.
                whole.extend_from_slice(unsafe { letter.bytes.bytes() });
            }
            if !seen.has(Flags::MORE) {
                break seen;
            }
        };
        self.incoming.clear();
        let wholes = self.assembled.iter().filter(|(_, whole)| !whole.is_empty());
        self.incoming.extend(wholes.map(|(&peer, whole)| Letter { peer, bytes: Span::of(whole) }));
        Ok(seen | Flags::PIECES)
    }

    /// Delivers the protocol's own letters, at most one a peer, and returns copies of those received.
    pub(crate) fn correspond(
        &mut self,
        flags: Flags,
        letters: &[(Pid, &[u8])],
    ) -> Result<(Flags, Copies), TransportError> {
        let own =
            letters.iter().find(|(peer, _)| *peer == self.pid).map_or(Span::default(), |own| Span::of(own.1));
        let others = letters.iter().filter(|(peer, bytes)| *peer != self.pid && !bytes.is_empty());
        let others: Vec<_> = others.map(|&(peer, bytes)| Letter { peer, bytes: Span::of(bytes) }).collect();
        // SAFETY: the letters are borrowed slices, and what arrives is copied before the next exchange.
        unsafe {
            let seen = self.deliver(flags | Flags::CORRESPONDING, &others, own)?;
            Ok((
                seen,
                self.incoming.iter().map(|letter| (letter.peer, letter.bytes.bytes().to_vec())).collect(),
            ))
        }
    }

    pub(crate) fn give_back_memory(&mut self) {
        self.incoming.clear();
        self.assembled.clear();
    }
}
