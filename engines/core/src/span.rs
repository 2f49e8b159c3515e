//! Byte ranges by address, and the copies between them.
#![allow(unsafe_code)]

use std::ptr;

/// A range of bytes. It owns and borrows nothing, so every access is `unsafe`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// The address of the first byte, with its provenance exposed.
    pub addr: usize,
    /// The number of bytes.
    pub len: usize,
}

impl Span {
    /// All memory, in which an offset is an address.
    pub(crate) const ANYWHERE: Self = Self { addr: 0, len: usize::MAX };

    /// The `len` bytes at `start`.
    #[inline]
    pub fn new<T>(start: *const T, len: usize) -> Self {
        Self { addr: start.expose_provenance(), len }
    }

    /// The bytes of a slice, for reading.
    #[inline]
    pub fn of<T>(slice: &[T]) -> Self {
        Self::new(slice.as_ptr(), size_of_val(slice))
    }

    /// The bytes of a slice, for reading and writing.
    #[inline]
    pub fn of_mut<T>(slice: &mut [T]) -> Self {
        let len = size_of_val(slice);
        Self::new(slice.as_mut_ptr(), len)
    }

    /// The first byte.
    #[inline]
    pub fn ptr(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.addr)
    }

    /// The address after the last byte.
    #[inline]
    pub fn end(self) -> usize {
        self.addr + self.len
    }

    /// The `len` bytes at `offset`, if they lie within.
    #[inline]
    pub fn get(self, offset: usize, len: usize) -> Option<Self> {
        (offset.checked_add(len)? <= self.len).then(|| Self { addr: self.addr + offset, len })
    }

    /// Splits off and returns the first `len` bytes, or all if there are fewer.
    #[inline]
    pub fn take(&mut self, len: usize) -> Self {
        let front = Self { addr: self.addr, len: len.min(self.len) };
        *self = Self { addr: front.end(), len: self.len - front.len };
        front
    }

    /// Whether the two share a byte.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.addr.max(other.addr) < self.end().min(other.end())
    }

    /// Sorts `spans`, and joins those that overlap or touch.
    #[inline]
    pub fn merge(spans: &mut Vec<Self>) {
        spans.sort_unstable_by_key(|span| span.addr);
        spans.dedup_by(|next, merged| {
            let touches = next.addr <= merged.end();
            if touches {
                merged.len = merged.len.max(next.end() - merged.addr);
            }
            touches
        });
    }

    /// The bytes as a slice.
    ///
    /// # Safety
    /// They must be readable, and unchanged for `'a`.
    #[inline]
    pub unsafe fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise; an empty span may be null, so it is never dereferenced.
        if self.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.ptr(), self.len) } }
    }

    /// The bytes as a mutable slice.
    ///
    /// # Safety
    /// They must be writable, and nothing else may touch them for `'a`.
    #[inline]
    pub unsafe fn bytes_mut<'a>(self) -> &'a mut [u8] {
        // SAFETY: as in `bytes`.
        if self.len == 0 { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(self.ptr(), self.len) } }
    }

    /// Copies the bytes to the address `to`.
    ///
    /// # Safety
    /// They must be readable, and as many at `to` writable, disjoint from them and not in use.
    #[inline(always)]
    pub unsafe fn copy_to(self, to: usize) {
        let (from, to, len) = (self.ptr(), ptr::with_exposed_provenance_mut::<u8>(to), self.len);
        // SAFETY: the caller's promise. Two moves that overlap cover a short length without a call.
        unsafe {
            let ends = |size: usize| {
                ptr::copy_nonoverlapping(from, to, size);
                ptr::copy_nonoverlapping(from.add(len - size), to.add(len - size), size);
            };
            match len {
                8..=16 => ends(8),
                4..8 => ends(4),
                ..=LONG => ptr::copy_nonoverlapping(from, to, len),
                _ => self.copy_in_pieces(to.expose_provenance()),
            }
        }
    }

    /// The same in calls of `memcpy` that fit the second-level cache. Only for those does glibc use the string
    /// instruction, which need not fetch the lines that it overwrites.
    ///
    /// # Safety
    /// As for [`Span::copy_to`].
    #[inline(never)]
    pub(crate) unsafe fn copy_in_pieces(mut self, mut to: usize) {
        while self.len > 0 {
            let piece = self.take(PIECE);
            // SAFETY: the caller's promise.
            unsafe { ptr::copy_nonoverlapping(piece.ptr(), ptr::with_exposed_provenance_mut(to), piece.len) };
            to += piece.len;
        }
    }
}

const PIECE: usize = 256 << 10;
/// In pieces, 4 MiB from a peer took a quarter less time and 32 MiB a seventh, but 1 MiB from a far core more.
const LONG: usize = 3 << 20;

/// Calls `body(len)`, compiled apart for the sizes of single numbers: their copies then need no call.
#[inline(always)]
pub(crate) fn with_constant_len<R>(len: usize, body: impl FnOnce(usize) -> R) -> R {
    match len {
        8 => body(8),
        4 => body(4),
        16 => body(16),
        _ => body(len),
    }
}
