//! Memory that requests can name.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::rc::{Rc, Weak};

use lpf_core::{Scope, SlotId};

use crate::context::Shared;
use crate::{Context, Indices, Pod, Region, Result};

/// An array that requests can name, co-owned by its context.
///
/// Dropping it is never collective. Its memory serves requests until the next sync ends, and naming it
/// after that is an error.
///
/// ```
/// lpf::run(|cx| {
///     let (source, copy) = (cx.local(vec![7u32; 4]), cx.buffer(vec![0u32; 4]));
///     cx.hpput(source.at(..), cx.pid(), copy.at(..))?;
///     drop(source); // released after the transfer
///     cx.sync()?;
///     assert_eq!(copy.view(cx), [7; 4]);
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Debug)]
pub struct Buffer<T> {
    owner: Weak<Shared>,
    context: u64,
    slot: SlotId,
    /// Valid for as long as both this handle and the context are alive.
    elements: NonNull<[T]>,
}

impl Context {
    /// Makes a global buffer, which peers can name through their own handle. All processes create their
    /// global buffers in the same superstep and order, with the same element size. Lengths may differ.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let total = cx.buffer(vec![0.0; if cx.pid() == 0 { cx.nprocs() } else { 0 }]);
    ///     cx.put(&[0.5], 0, total.at(cx.pid()))?;
    ///     cx.sync()?;
    ///     assert!(total.view(cx).iter().all(|&x| x == 0.5));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Panics
    /// If memory runs out.
    ///
    /// # Cost
    /// No communication. The vector is taken over as it is, except that `shm` moves a long one to shared
    /// memory.
    pub fn buffer<T: Pod>(&self, elements: Vec<T>) -> Buffer<T> {
        self.adopt(Scope::Global, elements)
    }

    /// Makes a local buffer, which only this process's requests can name. It is not collective.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     if cx.pid() == 0 {
    ///         assert_eq!(cx.local(vec![1, 2]).view(cx), [1, 2]);
    ///     }
    ///     cx.sync()
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Panics
    /// If memory runs out.
    ///
    /// # Cost
    /// As [`Context::buffer`].
    pub fn local<T: Pod>(&self, elements: Vec<T>) -> Buffer<T> {
        self.adopt(Scope::Local, elements)
    }

    /// Makes a global buffer of `len` zeros, directly in the memory that the engine moves fastest. It is
    /// collective, like [`Context::buffer`].
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let table = cx.zeroed::<u64>(1 << 20)?;
    ///     assert_eq!(table.view(cx)[12345], 0);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// No communication. Pages of a long buffer are zeroed when first touched.
    pub fn zeroed<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.call("zeroed", |core| {
            core.zeroed_buffer::<T>(Scope::Global, len).and_then(|slot| self.handle(core, slot))
        })
    }

    /// `len` is not 0.
    pub(crate) fn landing_buffer(&self, core: &mut lpf_core::Context, len: usize) -> Result<Buffer<u8>> {
        core.landing_buffer(len).and_then(|slot| self.handle(core, slot))
    }

    fn adopt<T: Pod>(&self, scope: Scope, elements: Vec<T>) -> Buffer<T> {
        let made =
            self.call("buffer", |core| core.buffer(scope, elements).and_then(|slot| self.handle(core, slot)));
        made.unwrap_or_else(|error| panic!("{error}"))
    }

    fn handle<T>(&self, core: &lpf_core::Context, slot: SlotId) -> Result<Buffer<T>> {
        let area = core.slot_area(slot)?;
        let first = NonNull::new(area.ptr().cast()).expect("a buffer's memory has an address");
        let elements = NonNull::slice_from_raw_parts(first, area.len / size_of::<T>());
        Ok(Buffer { owner: Rc::downgrade(&self.shared), context: self.id, slot, elements })
    }
}

impl<T: Pod> Buffer<T> {
    /// The number of elements on this process.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| Ok(cx.buffer(vec![0u8; cx.pid()]).len()))?, [0, 1]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline]
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether it has no elements on this process.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| Ok(cx.buffer(vec![0u8; cx.pid()]).is_empty()))?, [true, false]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Names an element or a range, on this process or on a peer. The request that uses it checks it.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let row = cx.buffer(vec![0; 4]);
    ///     cx.put(&[1], cx.pid(), row.at(0))?;
    ///     cx.put(&[2, 3], cx.pid(), row.at(1..))?; // an open end takes as many as arrive
    ///     cx.sync()?;
    ///     assert_eq!(row.view(cx), [1, 2, 3, 0]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline(always)]
    pub fn at(&self, indices: impl Indices) -> Region<T> {
        Region::new(self.context, self.slot, self.len(), indices)
    }

    /// This process's elements. The view borrows the context, so it ends before the next sync.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let (from, to) = (cx.local(vec![1, 2, 3]), cx.buffer(vec![0; 2]));
    ///     cx.put(&from.view(cx)[1..], cx.pid(), to.at(..))?;
    ///     cx.sync()?;
    ///     assert_eq!(to.view(cx), [2, 3]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the buffer belongs to another context.
    ///
    /// # Cost
    /// O(1).
    #[inline]
    #[track_caller]
    pub fn view<'a>(&'a self, cx: &'a Context) -> &'a [T] {
        self.assert_belongs_to(cx);
        // SAFETY: handle and context are alive, so the memory is. Only a mutable borrow of one of them
        // lets anything write to it: `view_mut`, or a sync.
        unsafe { self.elements.as_ref() }
    }

    /// This process's elements, for writing. Take any [`Buffer::at`] that is needed meanwhile beforehand.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let mut row = cx.buffer(vec![0; 2]);
    ///     let second = row.at(1);
    ///     let mine = row.view_mut(cx);
    ///     mine[0] = 5;
    ///     cx.put(&mine[..1], cx.pid(), second)?;
    ///     cx.sync()?;
    ///     assert_eq!(row.view(cx), [5, 5]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Panics
    /// If the buffer belongs to another context.
    ///
    /// # Cost
    /// O(1).
    #[inline]
    #[track_caller]
    pub fn view_mut<'a>(&'a mut self, cx: &'a Context) -> &'a mut [T] {
        self.assert_belongs_to(cx);
        // SAFETY: as in `view`. This is the only handle, and calls that take `&Context` never read or
        // write a buffer's memory.
        unsafe { self.elements.as_mut() }
    }

    #[inline]
    #[track_caller]
    fn assert_belongs_to(&self, cx: &Context) {
        assert!(self.context == cx.id, "the buffer belongs to another context");
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.upgrade() {
            owner.retire(self.slot);
        }
    }
}
