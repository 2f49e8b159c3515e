//! Packs the threads' letters into one bundle for each OS process, and carries those within the inner limits.
#![allow(unsafe_code)]

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use lpf_core::{Flags, Letter, Limits, Pid, Span, Transport};

use crate::Result;

/// Some bundle did not fit, so the inner exchange is repeated. The core's own signals count from bit 0.
const MORE: u16 = 1 << 15;

/// Precedes each letter in a bundle.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Label {
    from: Pid,
    to: Pid,
    len: u32,
}

pub struct Bundles {
    limits: Limits,
    /// By receiving process.
    packed: Vec<Vec<u8>>,
    /// What is still to be sent of those that are not empty.
    unsent: Vec<Letter>,
    pieces: Vec<Letter>,
    arrived: Vec<Letter>,
    /// Bundles that came in pieces, by sending process.
    assembled: BTreeMap<Pid, Vec<u8>>,
}

impl Bundles {
    pub fn new(inner: &dyn Transport) -> Self {
        let (unsent, pieces, arrived, assembled) = Default::default();
        let packed = vec![Vec::new(); inner.nprocs() as usize];
        Self { limits: inner.limits(), packed, unsent, pieces, arrived, assembled }
    }

    pub fn add(&mut self, process: Pid, from: Pid, to: Pid, letter: &[u8]) -> Result {
        let bundle = &mut self.packed[process as usize];
        if bundle.is_empty() {
            self.unsent.push(Letter { peer: process, bytes: Span::default() });
        }
        append(bundle, bytemuck::bytes_of(&Label { from, to, len: letter.len().try_into()? }))?;
        append(bundle, letter)
    }

    /// Sends what was added, and returns the flags of all. `hand_out` gets each letter that has come, after
    /// the pid that it is for. Its bytes are valid until the next exchange.
    pub fn exchange(
        &mut self,
        inner: &mut dyn Transport,
        flags: Flags,
        mut hand_out: impl FnMut(Pid, Letter) -> Result,
    ) -> Result<Flags> {
        let seen = self.carry(inner, flags)?;
        for &Letter { mut bytes, .. } in &self.arrived {
            while bytes.len > 0 {
                // SAFETY: it came with the latest exchange, or lies in `assembled`.
                let label = unsafe { bytes.take(size_of::<Label>()).bytes() };
                let Label { from, to, len } = bytemuck::pod_read_unaligned(label);
                hand_out(to, Letter { peer: from, bytes: bytes.take(len as usize) })?;
            }
        }
        Ok(seen)
    }

    /// Leaves the whole bundles in `arrived`. They are copied only if somebody's took several exchanges.
    fn carry(&mut self, inner: &mut dyn Transport, flags: Flags) -> Result<Flags> {
        debug_assert_eq!(flags.bits & MORE, 0);
        self.unsent.iter_mut().for_each(|bundle| bundle.bytes = Span::of(&self.packed[bundle.peer as usize]));
        self.assembled.clear();
        let mut seen = self.send_pieces(inner, flags)?;
        if seen.bits & MORE == 0 {
            return Ok(seen);
        }
        loop {
            for piece in &self.arrived {
                // SAFETY: it came with the latest exchange.
                append(self.assembled.entry(piece.peer).or_default(), unsafe { piece.bytes.bytes() })?;
            }
            if seen.bits & MORE == 0 {
                break;
            }
            seen = self.send_pieces(inner, flags)?;
        }
        self.arrived.clear();
        self.arrived
            .extend(self.assembled.iter().map(|(&peer, whole)| Letter { peer, bytes: Span::of(whole) }));
        Ok(seen)
    }

    /// One inner exchange, with as much as fits.
    fn send_pieces(&mut self, inner: &mut dyn Transport, mut flags: Flags) -> Result<Flags> {
        let mut room = self.limits.total;
        self.pieces.clear();
        for bundle in &mut self.unsent {
            let bytes = bundle.bytes.take(room.min(self.limits.letter));
            room -= bytes.len;
            self.pieces.extend((bytes.len > 0).then_some(Letter { peer: bundle.peer, bytes }));
            flags.bits |= if bundle.bytes.len > 0 { MORE } else { 0 };
        }
        self.arrived.clear();
        // SAFETY: the pieces lie in `packed`, and were cut to the limits.
        let seen = unsafe { inner.exchange(flags, &self.pieces, &mut self.arrived) }?;
        for sent in self.unsent.extract_if(.., |bundle| bundle.bytes.len == 0) {
            self.packed[sent.peer as usize].clear();
        }
        Ok(seen)
    }
}

fn append(bundle: &mut Vec<u8>, bytes: &[u8]) -> Result {
    bundle.try_reserve(bytes.len()).map_err(|_| "out of memory for the threads' letters")?;
    bundle.extend_from_slice(bytes);
    Ok(())
}
