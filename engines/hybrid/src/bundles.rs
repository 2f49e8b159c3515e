//! Packs the threads' letters into one bundle for each OS process.
#![allow(unsafe_code)]

use bytemuck::{Pod, Zeroable};
use lpf_core::{Courier, Flags, Letter, Pid, Span};

use crate::Result;

/// Precedes each letter in a bundle.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Label {
    from: Pid,
    to: Pid,
    len: u32,
}

pub struct Bundles {
    /// By receiving process.
    packed: Vec<Vec<u8>>,
    /// One for each that is not empty.
    letters: Vec<Letter>,
}

impl Bundles {
    pub fn new(processes: Pid) -> Self {
        Self { packed: vec![Vec::new(); processes as usize], letters: Vec::new() }
    }

    pub fn add(&mut self, process: Pid, from: Pid, to: Pid, letter: &[u8]) -> Result {
        let (bundle, label) =
            (&mut self.packed[process as usize], Label { from, to, len: letter.len().try_into()? });
        if bundle.is_empty() {
            self.letters.push(Letter { peer: process, bytes: Span::default() });
        }
        bundle
            .try_reserve(size_of::<Label>() + letter.len())
            .map_err(|_| "out of memory for the threads' letters")?;
        bundle.extend_from_slice(bytemuck::bytes_of(&label));
        bundle.extend_from_slice(letter);
        Ok(())
    }

    /// Sends what was added, and returns the flags of all. `hand_out` gets each letter that has come, after
    /// the pid that it is for. Its bytes are valid until the next exchange.
    pub fn exchange(
        &mut self,
        courier: &mut Courier,
        flags: Flags,
        mut hand_out: impl FnMut(Pid, Letter) -> Result,
    ) -> Result<Flags> {
        self.letters
            .iter_mut()
            .for_each(|letter| letter.bytes = Span::of(&self.packed[letter.peer as usize]));
        // SAFETY: the letters lie in `packed`, which is next touched after the call.
        let seen = unsafe { courier.carry(flags, &self.letters) }?;
        self.letters.drain(..).for_each(|letter| self.packed[letter.peer as usize].clear());
        for &Letter { mut bytes, .. } in &courier.incoming {
            while bytes.len > 0 {
                // SAFETY: it came with the latest delivery.
                let label = unsafe { bytes.take(size_of::<Label>()).bytes() };
                let Label { from, to, len } = bytemuck::pod_read_unaligned(label);
                hand_out(to, Letter { peer: from, bytes: bytes.take(len as usize) })?;
            }
        }
        Ok(seen)
    }
}
