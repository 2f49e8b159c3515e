//! Names for parts of buffers.

use std::marker::PhantomData;
use std::ops;

use lpf_core::{Area, SlotId};

use crate::{Context, Error, ErrorKind, Result};

/// An index or a range of them, as [`Buffer::at`](crate::Buffer::at) takes it.
///
/// ```
/// lpf::run(|cx| {
///     let row = cx.local(vec![0u8; 8]);
///     let regions = [row.at(3), row.at(2..4), row.at(..=4), row.at(6..), row.at(..)];
///     assert_eq!(regions.map(|region| region.len()), [1, 2, 5, 2, 8]);
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
pub trait Indices {
    /// The first index, and the one after the last unless the end is open.
    #[doc(hidden)]
    fn bounds(self) -> (usize, Option<usize>);
}

macro_rules! indices {
    ($($type:ty: $it:pat => $bounds:expr;)*) => {$(
        impl Indices for $type {
            #[inline(always)]
            fn bounds(self) -> (usize, Option<usize>) {
                let $it = self;
                $bounds
            }
        }
    )*};
}

/// No buffer has the index `usize::MAX`, so such a range is given an end before its start, and is rejected.
#[inline(always)]
fn through(first: usize, last: usize) -> (usize, Option<usize>) {
    last.checked_add(1).map_or((usize::MAX, Some(0)), |end| (first, Some(end)))
}

indices! {
    usize: index => through(index, index);
    ops::Range<usize>: range => (range.start, Some(range.end));
    ops::RangeInclusive<usize>: range => through(*range.start(), *range.end());
    ops::RangeFrom<usize>: range => (range.start, None);
    ops::RangeTo<usize>: range => (0, Some(range.end));
    ops::RangeToInclusive<usize>: range => through(0, range.end);
    ops::RangeFull: _ => (0, None);
}

/// Elements of a [`Buffer`](crate::Buffer), named by index. It borrows nothing.
///
/// As the caller's side of a transfer, an open end is the end of the local buffer. As the remote side it
/// stands for as many elements as the caller's side has.
///
/// ```
/// lpf::run(|cx| {
///     let row = cx.buffer(vec![1, 2, 0, 0, 0]);
///     let (front, back) = (row.at(..2), row.at(2..));
///     cx.hpput(front, cx.pid(), back)?;
///     cx.sync()?;
///     assert_eq!(row.view(cx), [1, 2, 1, 2, 0]);
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Region<T> {
    context: u64,
    slot: SlotId,
    start: usize,
    end: usize,
    is_open: bool,
    step: usize,
    element: PhantomData<fn(T) -> T>,
}

/// A checked region, in bytes. Its last element ends within `usize`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub slot: SlotId,
    pub offset: usize,
    /// The number of elements.
    pub count: usize,
    /// The size of an element, and the distance from one to the next.
    pub size: usize,
    pub stride: usize,
}

impl Layout {
    #[inline(always)]
    pub fn is_contiguous(&self) -> bool {
        self.stride == self.size
    }

    /// From the first element to the last, with the gaps.
    #[inline(always)]
    pub fn hull(&self) -> Area {
        let len = self.count.checked_sub(1).map_or(0, |steps| steps * self.stride + self.size);
        Area::new(self.slot, self.offset, len)
    }

    #[inline(always)]
    pub fn offset_of(&self, index: usize) -> usize {
        self.offset + index * self.stride
    }

    #[inline(always)]
    pub fn element(&self, index: usize) -> Area {
        Area::new(self.slot, self.offset_of(index), self.size)
    }
}

impl<T> Region<T> {
    #[inline(always)]
    pub(crate) fn new(context: u64, slot: SlotId, local_len: usize, indices: impl Indices) -> Self {
        let (start, end) = indices.bounds();
        let (end, is_open) = (end.unwrap_or(local_len), end.is_none());
        Self { context, slot, start, end, is_open, step: 1, element: PhantomData }
    }

    /// Every `step`-th element, from the first: a strided view. Transfers leave the gaps untouched.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let matrix = cx.buffer(vec![0; 2 * 3]); // two rows of three
    ///     cx.put(&[7, 8], cx.pid(), matrix.at(1..).step_by(3))?; // column 1
    ///     cx.sync()?;
    ///     assert_eq!(matrix.view(cx), [0, 7, 0, 0, 8, 0]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Panics
    /// If `step` is 0.
    ///
    /// # Cost
    /// O(1). A transfer of it queues one request for each element.
    #[inline]
    #[must_use]
    pub fn step_by(self, step: usize) -> Self {
        assert!(step > 0, "a step must be at least 1");
        Self { step: self.step.saturating_mul(step), ..self }
    }

    /// The number of elements that it names on this process.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(1, |cx| Ok(cx.local(vec![0u8; 7]).at(..).step_by(3).len()))?, [3]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline(always)]
    pub fn len(&self) -> usize {
        let span = self.end.saturating_sub(self.start);
        if self.step == 1 { span } else { span.div_ceil(self.step) }
    }

    /// Whether it names no element on this process.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(1, |cx| Ok(cx.local(vec![0u8; 7]).at(7..).is_empty()))?, [true]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// As the caller's side of a transfer. The core checks it against the buffer.
    #[inline(always)]
    pub(crate) fn here(&self, cx: &Context) -> Result<Layout> {
        if self.start > self.end {
            return Err(bad_range(self.slot, self.start, self.end, "start after their end"));
        }
        self.layout(cx, self.len())
    }

    /// As the remote side of a transfer of `count` elements.
    #[inline(always)]
    pub(crate) fn there(&self, cx: &Context, count: usize) -> Result<Layout> {
        if self.is_open {
            return self.layout(cx, count);
        }
        if self.len() != count {
            return Err(unequal_sides(self.slot, self.start, self.end, self.len(), count));
        }
        self.here(cx)
    }

    #[inline(always)]
    fn layout(&self, cx: &Context, count: usize) -> Result<Layout> {
        if self.context != cx.id {
            return Err(Error::new(ErrorKind::Slot, "the buffer belongs to another context"));
        }
        let (size, step) = (size_of::<T>(), if count > 1 { self.step } else { 1 });
        let last = count.saturating_sub(1).checked_mul(step).and_then(|steps| steps.checked_add(self.start));
        if last.is_none_or(|last| last >= usize::MAX / size) {
            return Err(bad_range(self.slot, self.start, self.end, "are out of range of any buffer"));
        }
        Ok(Layout { slot: self.slot, offset: self.start * size, count, size, stride: step * size })
    }
}

#[cold]
fn bad_range(slot: SlotId, start: usize, end: usize, why: &str) -> Error {
    Error::new(ErrorKind::Range, format_args!("elements {start}..{end} of buffer {} {why}", slot.0))
}

#[cold]
fn unequal_sides(slot: SlotId, start: usize, end: usize, remote: usize, local: usize) -> Error {
    bad_range(slot, start, end, &format!("number {remote}, but the other side of the transfer has {local}"))
}
