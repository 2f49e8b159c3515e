//! Bump allocation upwards, so that data copied in one after the other is adjacent and can be merged.
#![allow(unsafe_code)]

use crate::{Error, Result, Span};

const FIRST_CHUNK: usize = 512;
/// Chunks stop doubling here, which bounds the unused tail.
const LARGEST_STEP: usize = 64 << 20;

/// Uninitialised space that stays where it is until [`Arena::clear`].
#[derive(Debug, Default)]
pub(crate) struct Arena {
    /// Only their capacity is used.
    chunks: Vec<Vec<u8>>,
    free: Span,
    /// Where the free space began after the last clearing.
    start: usize,
}

impl Arena {
    #[inline(always)]
    pub fn alloc(&mut self, len: usize, align: usize) -> Result<Span> {
        let padding = self.free.addr.wrapping_neg() & (align - 1);
        if self.free.get(padding, len).is_none() {
            return self.alloc_in_new_chunk(len, align);
        }
        self.free.take(padding);
        Ok(self.free.take(len))
    }

    #[cold]
    fn alloc_in_new_chunk(&mut self, len: usize, align: usize) -> Result<Span> {
        let step = self.capacity().clamp(FIRST_CHUNK, LARGEST_STEP);
        let mut chunk = Vec::new();
        chunk
            .try_reserve_exact(len.saturating_add(align).max(step))
            .map_err(|_| Error::out_of_memory(format_args!("a copy of {len} bytes")))?;
        self.free = Span::new(chunk.as_mut_ptr(), chunk.capacity());
        // The free space can never come back to this address.
        self.start = usize::MAX;
        self.chunks.push(chunk);
        self.alloc(len, align)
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

    pub fn holds(&self, memory: Span) -> bool {
        self.chunks.iter().rev().any(|chunk| Span::new(chunk.as_ptr(), chunk.capacity()).overlaps(memory))
    }

    fn capacity(&self) -> usize {
        self.chunks.iter().map(Vec::capacity).sum()
    }

    /// Gives up all space, and keeps the largest chunk for what comes next. Returns how much was in use.
    #[inline(always)]
    pub fn clear(&mut self) -> usize {
        if self.free.addr == self.start { 0 } else { self.reset() }
    }

    fn reset(&mut self) -> usize {
        let used = self.capacity() - self.free.len;
        if self.chunks.len() > 1 {
            self.chunks.sort_unstable_by_key(|chunk| std::cmp::Reverse(chunk.capacity()));
            self.chunks.truncate(1);
        }
        if let Some(chunk) = self.chunks.first_mut() {
            self.free = Span::new(chunk.as_mut_ptr(), chunk.capacity());
        }
        self.start = self.free.addr;
        used
    }
}
