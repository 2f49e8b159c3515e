//! Bump allocation upwards, so that data copied in one after the other is adjacent and can be merged.
#![allow(unsafe_code)]

use crate::{Block, Error, Result, Span};

const FIRST_CHUNK: usize = 512;
/// Chunks stop doubling here, which bounds the unused tail.
const LARGEST_STEP: usize = 64 << 20;

/// Uninitialised space that stays where it is until [`Arena::clear`].
#[derive(Debug, Default)]
pub(crate) struct Arena {
    /// They are used in this order, and again after each clearing.
    chunks: Vec<Block>,
    /// How many of them have been begun.
    begun: usize,
    free: Span,
    /// Where the free space began after the last clearing.
    start: usize,
}

impl Arena {
    #[inline(always)]
    pub fn alloc(&mut self, len: usize, align: usize) -> Result<Span> {
        self.alloc_from(len, align, |_| None)
    }

    /// The same, with first call on the `preferred` memory if it needs more.
    #[inline(always)]
    pub fn alloc_from(
        &mut self,
        len: usize,
        align: usize,
        mut preferred: impl FnMut(usize) -> Option<Block>,
    ) -> Result<Span> {
        let padding = |free: Span| free.addr.wrapping_neg() & (align - 1);
        if self.free.get(padding(self.free), len).is_none() {
            self.begin_chunk(len, align, &mut preferred)?;
        }
        self.free.take(padding(self.free));
        Ok(self.free.take(len))
    }

    #[cold]
    fn begin_chunk(
        &mut self,
        len: usize,
        align: usize,
        preferred: &mut dyn FnMut(usize) -> Option<Block>,
    ) -> Result {
        let (needed, step) =
            (len.saturating_add(align - 1), self.capacity().clamp(FIRST_CHUNK, LARGEST_STEP));
        // Unused chunks that are too short go, or else ever longer data would pile them up.
        self.begun -= usize::from(self.begun == 1 && self.free.addr == self.start);
        (self.free, self.start) = (Span::default(), usize::MAX);
        let too_short =
            self.chunks[self.begun..].iter().take_while(|chunk| chunk.span().len < needed).count();
        self.chunks.drain(self.begun..self.begun + too_short);
        if self.begun == self.chunks.len() {
            let chunk = preferred(needed.max(step)).or_else(|| Block::blank(needed.max(step)));
            self.chunks
                .push(chunk.ok_or_else(|| Error::out_of_memory(format_args!("a copy of {len} bytes")))?);
        }
        self.free = self.chunks[self.begun].span();
        self.begun += 1;
        Ok(())
    }

    /// # Safety
    /// `source` is readable.
    #[inline(always)]
    pub unsafe fn copy(&mut self, source: Span) -> Result<Span> {
        let copy = self.alloc(source.len, 1)?;
        // SAFETY: the space is fresh, and the caller vouches for the source.
        unsafe { source.copy_to(copy.addr) };
        Ok(copy)
    }

    /// Of the chunks that have been begun.
    fn capacity(&self) -> usize {
        self.chunks[..self.begun].iter().map(|chunk| chunk.span().len).sum()
    }

    pub fn used(&self) -> usize {
        self.capacity() - self.free.len
    }

    pub fn held(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.span().len).sum()
    }

    /// Gives up all space, and keeps the chunks for what comes next. Returns how much was in use.
    #[inline(always)]
    pub fn clear(&mut self) -> usize {
        if self.free.addr == self.start { 0 } else { self.reset() }
    }

    fn reset(&mut self) -> usize {
        let used = self.used();
        self.free = self.chunks.first().map_or(Span::default(), Block::span);
        (self.begun, self.start) = (self.chunks.len().min(1), self.free.addr);
        used
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_requests_get_the_same_places_again() {
        let mut arena = Arena::default();
        let mut round = || {
            arena.clear();
            [100, 3000, 7, 50_000, 600].map(|len| arena.alloc(len, 8).unwrap())
        };
        let settled = (0..3).map(|_| round()).last().unwrap();
        assert_eq!(round(), settled);
    }

    #[test]
    fn ever_longer_requests_do_not_pile_chunks_up() {
        let mut arena = Arena::default();
        for len in (1000..100_000).step_by(1000) {
            arena.clear();
            arena.alloc(1, 1).unwrap();
            arena.alloc(len, 64).unwrap();
            assert!(arena.held() < 2 * len + 2 * FIRST_CHUNK, "{} bytes are held for {len}", arena.held());
        }
    }
}
