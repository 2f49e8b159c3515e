//! What a collective reads and writes.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use lpf_core::{Area, Span};

use crate::region::Layout;
use crate::{Context, Error, Pod, Region, Result};

/// Elements that a collective reads: a reference to a slice, an array or a vector, or a [`Region`] of a
/// buffer, which may be strided. The calls convert their arguments to it.
///
/// ```
/// lpf::run_threads(2, |cx| {
///     let matrix = cx.local(vec![1, 2, 3, 4]);
///     assert_eq!(cx.allgather_var(&[1, 3])?.concat(), [1, 3, 1, 3]);
///     assert_eq!(cx.allgather_var(matrix.at(..).step_by(2))?.concat(), [1, 3, 1, 3]);
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
///
/// # Cost
/// O(1). The collective copies a strided region once more.
#[derive(Debug)]
pub struct Input<'a, T>(Place<T>, PhantomData<&'a [T]>);

/// Elements that a collective writes: a mutable reference to a slice, an array or a vector, or a [`Region`]
/// of a buffer. The gaps of a strided region stay untouched. The calls convert their arguments to it.
///
/// ```
/// lpf::run_threads(2, |cx| {
///     let (mut row, matrix) = ([0; 2], cx.local(vec![9; 4]));
///     cx.allgather_slice(&[cx.pid()], &mut row)?;
///     cx.allgather_slice(&[cx.pid()], matrix.at(1..).step_by(2))?;
///     assert_eq!((row, matrix.view(cx)), ([0, 1], &[9, 0, 9, 1][..]));
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
///
/// # Cost
/// O(1). The collective copies a strided region once more.
#[derive(Debug)]
pub struct Output<'a, T>(Place<T>, PhantomData<&'a mut [T]>);

#[derive(Debug)]
enum Place<T> {
    /// Borrowed for the lifetime of the [`Input`] or [`Output`] that holds it.
    Slice(Span),
    Region(Region<T>),
}

impl<'a, T, S: AsRef<[T]> + ?Sized> From<&'a S> for Input<'a, T> {
    #[inline(always)]
    fn from(elements: &'a S) -> Self {
        Self(Place::Slice(Span::of(elements.as_ref())), PhantomData)
    }
}

impl<'a, T, S: AsMut<[T]> + ?Sized> From<&'a mut S> for Output<'a, T> {
    #[inline(always)]
    fn from(elements: &'a mut S) -> Self {
        Self(Place::Slice(Span::of_mut(elements.as_mut())), PhantomData)
    }
}

impl<T> From<Region<T>> for Input<'_, T> {
    #[inline(always)]
    fn from(region: Region<T>) -> Self {
        Self(Place::Region(region), PhantomData)
    }
}

impl<T> From<Region<T>> for Output<'_, T> {
    #[inline(always)]
    fn from(region: Region<T>) -> Self {
        Self(Place::Region(region), PhantomData)
    }
}

impl<'a, T: Pod> Input<'a, T> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// # Safety
    /// As for [`Output::open`], and requests only read the area.
    #[inline(always)]
    pub(super) unsafe fn open(self, cx: &Context, core: &lpf_core::Context) -> Result<Operand<'a, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.open(cx, core) }
    }
}

impl<'a, T: Pod> Output<'a, T> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// # Safety
    /// No view of the context's buffers is alive while the operand is. Once a request names its area, the
    /// operand lives until the next sync ends, or else the context fails before that sync.
    #[inline(always)]
    pub(super) unsafe fn open(self, cx: &Context, core: &lpf_core::Context) -> Result<Operand<'a, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.0.open(cx, core) }
    }
}

impl<T: Pod> Place<T> {
    #[inline(always)]
    fn len(&self) -> usize {
        match self {
            Self::Slice(span) => span.len / size_of::<T>(),
            Self::Region(region) => region.len(),
        }
    }

    /// # Safety
    /// As for [`Output::open`], and a slice is borrowed for `'a`.
    #[inline(always)]
    unsafe fn open<'a>(self, cx: &Context, core: &lpf_core::Context) -> Result<Operand<'a, T>> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Slice(span) => Ok(Operand::at(Area::unregistered(span))),
                Self::Region(region) => Operand::of_region(region.here(cx)?, core),
            }
        }
    }
}

/// Contiguous elements for the algorithms.
pub(super) struct Operand<'a, T> {
    pub area: Area,
    /// A strided region, and the copy of its elements that `area` names.
    packed: Option<(Layout, Vec<T>)>,
    borrow: PhantomData<&'a ()>,
}

impl<T: Pod> Operand<'_, T> {
    #[inline(always)]
    fn at(area: Area) -> Self {
        Self { area, packed: None, borrow: PhantomData }
    }

    /// # Safety
    /// As for [`Output::open`].
    unsafe fn of_region(layout: Layout, core: &lpf_core::Context) -> Result<Self> {
        let hull = core.locate(layout.hull())?;
        if layout.is_contiguous() {
            return Ok(Self::at(layout.hull()));
        }
        let mut copy = Vec::new();
        let no_memory = |_| Error::out_of_memory(format_args!("{} elements", layout.count));
        copy.try_reserve_exact(layout.count).map_err(no_memory)?;
        // SAFETY: the hull lies in a live buffer, which nobody else uses.
        let elements: &[T] = bytemuck::cast_slice(unsafe { hull.bytes() });
        copy.extend(elements.iter().step_by(layout.stride / layout.size));
        // SAFETY: the operand owns the copy, and the caller keeps the operand for long enough.
        let area = unsafe { Area::unregistered(Span::of_mut(&mut copy)) };
        Ok(Self { packed: Some((layout, copy)), ..Self::at(area) })
    }

    /// Makes what a sync has written to the area show in the [`Output`].
    #[inline(always)]
    pub fn write_back(self, core: &lpf_core::Context) -> Result {
        let Some((layout, copy)) = self.packed else { return Ok(()) };
        // SAFETY: the hull lies in a buffer that is still live, and `open` was promised that no view is.
        let elements: &mut [T] = bytemuck::cast_slice_mut(unsafe { core.locate(layout.hull())?.bytes_mut() });
        elements.iter_mut().step_by(layout.stride / layout.size).zip(copy).for_each(|(to, from)| *to = from);
        Ok(())
    }
}
