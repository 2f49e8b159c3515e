//! Writes many short items to their places.
#![allow(unsafe_code)]

use crate::Span;

/// Writes the `count` items of `items(len)`, each at its offset in `area`, in order. Returns false, part of the
/// way, if one is out of range. The sizes of single numbers are compiled apart.
///
/// # Safety
/// The bytes that the items name in the area are writable.
#[inline(always)]
pub(crate) unsafe fn scatter_by_len<'a, I: Iterator<Item = (usize, &'a [u8])>>(
    len: usize,
    count: usize,
    area: Span,
    items: impl Fn(usize) -> I,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        match len {
            8 => scatter_words::<8>(items(8), count, area),
            4 => scatter_words::<4>(items(4), count, area),
            len => scatter(items(len), area),
        }
    }
}

/// # Safety
/// As for [`scatter_by_len`].
#[inline(always)]
unsafe fn scatter<'a>(mut items: impl Iterator<Item = (usize, &'a [u8])>, area: Span) -> bool {
    items.all(|(offset, data)| {
        // SAFETY: the range lies in the area.
        area.get(offset, data.len()).map(|into| unsafe { Span::of(data).copy_to(into.addr) }).is_some()
    })
}

/// Reads four items of `N` bytes before it writes any: where loads may not pass stores of unknown address, as on
/// virtual machines that guard against store bypass, each would wait for the last.
///
/// # Safety
/// As for [`scatter_by_len`].
#[inline(always)]
unsafe fn scatter_words<'a, const N: usize>(
    mut items: impl Iterator<Item = (usize, &'a [u8])>,
    count: usize,
    area: Span,
) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        for _ in 0..count / 4 {
            let batch: [(usize, [u8; N]); 4] = std::array::from_fn(|_| {
                let (offset, data) = items.next().expect("there are as many items as were counted");
                (offset, data.try_into().expect("items are N bytes long"))
            });
            if !scatter(batch.iter().map(|(offset, data)| (*offset, &data[..])), area) {
                return false;
            }
        }
        scatter(items, area)
    }
}
