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
    other_room: BTreeMap<Pid, Vec<u8>>,
    /// Whether a delivery in pieces is under way.
    is_assembling: bool,
}

impl Courier {
    /// Takes the transport over.
    pub fn new(transport: Box<dyn Transport>) -> Self {
        let (pid, limits) = (transport.pid(), transport.limits());
        let (incoming, assembled, other_room, is_assembling) = Default::default();
        Self { transport, pid, limits, incoming, assembled, other_room, is_assembling }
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
        let seen = unsafe { self.transport.exchange(flags, letters, &mut self.incoming) }?;
        // It says that letters outlast the next exchange, which no peer may claim.
        Ok(seen.without(Flags::PIECES))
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
        unsafe {
            if !fits || self.is_assembling {
                return self.deliver_in_pieces(flags, letters, own);
            }
            let seen = self.exchange(flags, letters)?;
            self.finish_delivery(seen, flags, own)
        }
    }

    /// Makes a delivery of the latest exchange, in which this process sent all that it had.
    ///
    /// # Safety
    /// `own` is readable, and `incoming` is as that exchange left it.
    #[inline(always)]
    pub(crate) unsafe fn finish_delivery(
        &mut self,
        seen: Flags,
        flags: Flags,
        own: Span,
    ) -> Result<Flags, TransportError> {
        if seen.has(Flags::MORE) {
            // SAFETY: the caller's promise.
            return unsafe { self.await_pieces(flags, own) };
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

    /// # Safety
    /// As for [`Courier::finish_delivery`].
    #[cold]
    unsafe fn await_pieces(&mut self, flags: Flags, own: Span) -> Result<Flags, TransportError> {
        self.start_assembling();
        // SAFETY: the caller's promise, and there are no letters.
        unsafe {
            self.assemble_incoming()?;
            self.deliver_in_pieces(flags, &[], own)
        }
    }

    /// Sends the first parts of letters, which go on in the next call of this or in the delivery.
    ///
    /// # Safety
    /// The letters are readable.
    pub(crate) unsafe fn forward(
        &mut self,
        flags: Flags,
        letters: &[Letter],
        own: Span,
    ) -> Result<(), TransportError> {
        self.start_assembling();
        // SAFETY: the caller's promise.
        unsafe {
            append(self.assembled.entry(self.pid).or_default(), own)?;
            let mut unsent = letters.to_vec();
            while !unsent.is_empty() {
                self.exchange_pieces(flags | Flags::MORE, &mut unsent)?;
            }
        }
        Ok(())
    }

    /// Repeats the exchange while anyone has more.
    ///
    /// # Safety
    /// The letters are readable.
    #[cold]
    unsafe fn deliver_in_pieces(
        &mut self,
        flags: Flags,
        letters: &[Letter],
        mut own: Span,
    ) -> Result<Flags, TransportError> {
        self.start_assembling();
        self.is_assembling = false;
        let mut unsent = letters.to_vec();
        let seen = loop {
            // SAFETY: the caller's promise.
            let seen = unsafe { self.exchange_pieces(flags, &mut unsent) }?;
            if !seen.has(Flags::MORE) {
                break seen;
            }
        };
        if let Some(begun) = self.assembled.get_mut(&self.pid).filter(|begun| !begun.is_empty()) {
            // SAFETY: the caller's promise.
            unsafe { append(begun, std::mem::take(&mut own)) }?;
        }
        self.incoming.clear();
        let wholes = self.assembled.iter().filter(|(_, whole)| !whole.is_empty());
        self.incoming.extend(wholes.map(|(&peer, whole)| Letter { peer, bytes: Span::of(whole) }));
        self.sort_in(own);
        Ok(seen | Flags::PIECES)
    }

    fn start_assembling(&mut self) {
        if !std::mem::replace(&mut self.is_assembling, true) {
            self.assembled.values_mut().for_each(Vec::clear);
        }
    }

    /// One exchange, with as much of the letters as the limits allow.
    ///
    /// # Safety
    /// The letters are readable.
    unsafe fn exchange_pieces(
        &mut self,
        flags: Flags,
        unsent: &mut Vec<Letter>,
    ) -> Result<Flags, TransportError> {
        let (mut room, mut pieces) = (self.limits.total, Vec::new());
        unsent.retain_mut(|letter| {
            let bytes = letter.bytes.take(room.min(self.limits.letter));
            room -= bytes.len;
            pieces.extend((bytes.len > 0).then_some(Letter { peer: letter.peer, bytes }));
            letter.bytes.len > 0
        });
        // SAFETY: parts of the caller's letters, cut to the limits. That exchange is then the latest.
        unsafe {
            let seen = self.exchange(flags | Flags::MORE.when(!unsent.is_empty()), &pieces)?;
            self.assemble_incoming().map(|()| seen)
        }
    }

    /// # Safety
    /// The latest exchange has filled `incoming`.
    unsafe fn assemble_incoming(&mut self) -> Result<(), TransportError> {
        // SAFETY: the caller's promise.
        self.incoming
            .iter()
            .try_for_each(|it| unsafe { append(self.assembled.entry(it.peer).or_default(), it.bytes) })
    }

    /// Changes to the other room for letters that come in pieces, so that those in this one stay valid. Requests
    /// and replies each keep to one room, or else both rooms would grow to the larger size.
    pub(crate) fn change_rooms(&mut self) {
        std::mem::swap(&mut self.assembled, &mut self.other_room);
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
        self.other_room.clear();
    }
}

/// # Safety
/// `piece` is readable.
unsafe fn append(whole: &mut Vec<u8>, piece: Span) -> Result<(), TransportError> {
    whole.try_reserve(piece.len).map_err(|_| "out of memory for the peers' requests")?;
    // SAFETY: the caller's promise.
    whole.extend_from_slice(unsafe { piece.bytes() });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Loan, Pull};

    /// Its peers raise a flag that is never sent.
    struct Liar;

    // SAFETY: it delivers nothing, and touches no memory.
    unsafe impl Transport for Liar {
        fn name(&self) -> &'static str {
            "liar"
        }
        fn pid(&self) -> Pid {
            0
        }
        fn nprocs(&self) -> Pid {
            2
        }
        fn node_of(&self, _: Pid) -> Pid {
            0
        }
        fn limits(&self) -> Limits {
            Limits { letter: 64, total: 64, release: true }
        }
        unsafe fn exchange(
            &mut self,
            own: Flags,
            _: &[Letter],
            _: &mut Vec<Letter>,
        ) -> Result<Flags, TransportError> {
            Ok(own | Flags::PIECES)
        }
        fn prefers_loan(&self, _: Pid, _: Span, _: usize) -> bool {
            false
        }
        unsafe fn lend(&mut self, _: &mut [Loan]) -> Result<(), TransportError> {
            unreachable!()
        }
        unsafe fn pull(&mut self, _: &[Loan], _: &mut Vec<Pull>) -> Result<(), TransportError> {
            unreachable!()
        }
    }

    #[test]
    fn only_the_courier_can_say_that_letters_came_in_pieces() {
        let mut courier = Courier::new(Box::new(Liar));
        let mut came_in_pieces =
            |len| courier.correspond(Flags::NONE, &[(1, &vec![0; len])]).unwrap().0.has(Flags::PIECES);
        assert_eq!([64, 65].map(&mut came_in_pieces), [false, true]);
    }
}
