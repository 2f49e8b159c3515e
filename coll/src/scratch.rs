//! Working memory that is kept from one collective to the next.

use lpf_core::{Block, Result, Span};

const SMALLEST: usize = 4 << 10;
/// More than this is a spike. Reductions on a whole context stay below it, at any length, up to some
/// hundred processes.
const KEPT: usize = 16 << 20;

/// Initialised memory, aligned to 64 bytes, that holds whatever its last user left.
#[derive(Debug, Default)]
pub struct Scratch {
    block: Option<Block>,
    span: Span,
}

impl Scratch {
    /// `len` bytes, valid until the scratch is next used, trimmed or dropped.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Result<Span> {
        if len > self.span.len {
            self.grow(len)?;
        }
        Ok(Span { len, ..self.span })
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result {
        *self = Self::default();
        let block = Block::zeroed(if len < KEPT { len.max(SMALLEST).next_power_of_two() } else { len })?;
        *self = Self { span: block.span(), block: Some(block) };
        Ok(())
    }

    /// Gives a spike back.
    #[inline(always)]
    pub fn trim(&mut self) {
        if self.span.len > KEPT {
            (self.block, self.span) = (None, Span::default());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_sizes_are_kept_and_a_spike_is_not() {
        let mut scratch = Scratch::default();
        let first = scratch.take(KEPT).unwrap();
        scratch.trim();
        assert_eq!(scratch.take(8).unwrap(), Span { addr: first.addr, len: 8 });
        scratch.take(KEPT + 1).unwrap();
        scratch.trim();
        assert!(scratch.block.is_none());
    }

    #[test]
    fn it_works_after_a_refusal() {
        let mut scratch = Scratch::default();
        assert_eq!(scratch.take(usize::MAX).unwrap_err().kind(), lpf_core::ErrorKind::OutOfMemory);
        assert_eq!(scratch.take(100).unwrap().addr % 64, 0);
    }
}
