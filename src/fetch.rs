//! Gets that need no buffer of the caller's.

use std::marker::PhantomData;
use std::ops::Range;
use std::rc::Rc;

use crate::region::Layout;
use crate::transfers::queue_get;
use crate::{Buffer, Context, Error, ErrorKind, Pod, Region, Result};

/// Short gets share a buffer of this size, so that each costs no allocation.
const PAGE: usize = 4096;

/// The buffer that the next short gets go to.
#[derive(Default)]
pub(crate) struct Page {
    buffer: Option<Rc<Buffer<u8>>>,
    used: usize,
}

/// The elements that a [`Context::get`] delivers in the next sync.
///
/// ```
/// lpf::run(|cx| {
///     let pid = cx.buffer(vec![cx.pid()]);
///     let first: lpf::Fetch<usize> = cx.get(0, pid.at(0))?;
///     cx.sync()?;
///     assert_eq!(first.view(cx)?, [0]);
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the elements can be read only through this"]
pub struct Fetch<T> {
    buffer: Rc<Buffer<u8>>,
    bytes: Range<usize>,
    issued: u64,
    element: PhantomData<T>,
}

impl Context {
    /// Queues a read of `source` on process `from`, into memory that the library provides. An open end
    /// means the end of this process's part of the buffer.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let squares = cx.buffer((0..10).map(|n| n * n).collect());
    ///     let some = cx.get(cx.nprocs() - 1, squares.at(2..5))?;
    ///     cx.sync()?;
    ///     assert_eq!(some.view(cx)?, [4, 9, 16]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Context::put`].
    ///
    /// # Cost
    /// As [`Context::hpget`], plus zeroing as many bytes.
    #[inline]
    pub fn get<T: Pod>(&self, from: usize, source: Region<T>) -> Result<Fetch<T>> {
        // A full page is dropped only once the core is free again, so that it is released at once.
        let mut page = self.page.borrow_mut();
        let mut full = None;
        self.call("get", |core| {
            let there = source.here(self)?;
            let len = there.count * size_of::<T>();
            let start = page.used.next_multiple_of(align_of::<T>());
            let (buffer, start) = match &page.buffer {
                _ if len > PAGE / 4 => (Rc::new(self.landing_buffer(core, len)?), 0),
                Some(buffer) if start + len <= PAGE => {
                    let buffer = buffer.clone();
                    page.used = start + len;
                    (buffer, start)
                }
                _ => {
                    let buffer = Rc::new(self.landing_buffer(core, PAGE)?);
                    (full, page.used) = (page.buffer.replace(buffer.clone()), len);
                    (buffer, 0)
                }
            };
            let bytes = start..start + len;
            let place = buffer.at(bytes.clone()).here(self)?;
            queue_get(
                core,
                from,
                there,
                Layout { count: there.count, size: there.size, stride: there.size, ..place },
            )?;
            Ok(Fetch { buffer, bytes, issued: core.superstep(), element: PhantomData })
        })
    }
}

impl<T: Pod> Fetch<T> {
    /// The elements.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let value = cx.buffer(vec![42]);
    ///     let copy = cx.get(0, value.at(0))?;
    ///     assert!(copy.view(cx).is_err()); // too early
    ///     cx.sync()?;
    ///     assert_eq!(copy.view(cx)?[0], 42);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there has been no sync since the get, or the section has failed.
    ///
    /// # Panics
    /// If the get was made in another context.
    ///
    /// # Cost
    /// O(1).
    #[inline]
    pub fn view<'a>(&'a self, cx: &'a Context) -> Result<&'a [T]> {
        let (bytes, core) = (&self.buffer.view(cx)[self.bytes.clone()], cx.core());
        match core.fault() {
            Some(fault) => Err(fault.clone()),
            None if core.superstep() > self.issued => Ok(bytemuck::cast_slice(bytes)),
            None => {
                Err(Error::new(ErrorKind::Argument, "the elements of a get arrive only with the next sync"))
            }
        }
    }
}
