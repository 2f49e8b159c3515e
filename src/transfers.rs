//! Puts and gets.

use lpf_core::{Area, Source};

use crate::context::to_pid;
use crate::region::Layout;
use crate::{Context, Pod, Region, Result};

impl Context {
    /// Queues a write of `source` to `into` on process `to`. The elements are copied now.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let pids = cx.buffer(vec![0; cx.nprocs()]);
    ///     for peer in 0..cx.nprocs() {
    ///         cx.put(&[cx.pid()], peer, pids.at(cx.pid()))?;
    ///     }
    ///     cx.sync()?;
    ///     assert!(pids.view(cx).iter().copied().eq(0..cx.nprocs()));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// Here, as in every request: if the pid is out of range, a buffer has gone or is of another context,
    /// the remote one is local, or a range does not fit. The section then fails. A range that passes the
    /// end of the remote buffer is found in the sync.
    ///
    /// # Cost
    /// One local copy now, and the bytes count towards h on both processes.
    #[inline(always)]
    pub fn put<T: Pod>(&self, source: &[T], to: usize, into: Region<T>) -> Result {
        self.call(
            "put",
            #[inline(always)]
            |core| {
                let (to, there) = (to_pid(core, to)?, into.there(self, source.len())?);
                if there.is_contiguous() {
                    return core.put(Source::Now(bytemuck::cast_slice(source)), to, there.slot, there.offset);
                }
                source.iter().enumerate().try_for_each(|(index, element)| {
                    core.put(Source::Now(bytemuck::bytes_of(element)), to, there.slot, there.offset_of(index))
                })
            },
        )
    }

    /// Queues a write of `source` to `into` on process `to`, without a copy: the source is read in the sync.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let (mut mine, theirs) = (cx.local(vec![0u64; 1000]), cx.buffer(vec![0u64; 1000]));
    ///     cx.hpput(mine.at(..), (cx.pid() + 1) % cx.nprocs(), theirs.at(..))?;
    ///     mine.view_mut(cx).fill(9); // still in time
    ///     cx.sync()?;
    ///     assert_eq!(theirs.view(cx), [9; 1000]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Context::put`].
    ///
    /// # Cost
    /// O(1) now, and the bytes count towards h on both processes.
    #[inline(always)]
    pub fn hpput<T: Pod>(&self, source: Region<T>, to: usize, into: Region<T>) -> Result {
        self.call(
            "hpput",
            #[inline(always)]
            |core| {
                let (to, here) = (to_pid(core, to)?, source.here(self)?);
                let there = into.there(self, here.count)?;
                in_pieces(
                    core,
                    here,
                    there,
                    #[inline(always)]
                    |core, local, offset| core.put(Source::Later(local), to, there.slot, offset),
                )
            },
        )
    }

    /// Queues a read of `source` on process `from`, straight into this process's `into`.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let (shared, copy) = (cx.buffer(vec![cx.pid(); 3]), cx.local(vec![9; 3]));
    ///     cx.hpget(0, shared.at(..), copy.at(..))?;
    ///     cx.sync()?;
    ///     assert_eq!(copy.view(cx), [0; 3]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Context::put`].
    ///
    /// # Cost
    /// O(1) now, and the bytes count towards h on both processes. A sync with gets takes about 2l.
    #[inline(always)]
    pub fn hpget<T: Pod>(&self, from: usize, source: Region<T>, into: Region<T>) -> Result {
        self.call(
            "hpget",
            #[inline(always)]
            |core| {
                let here = into.here(self)?;
                queue_get(core, from, source.there(self, here.count)?, here)
            },
        )
    }
}

#[inline(always)]
pub(crate) fn queue_get(core: &mut lpf_core::Context, from: usize, there: Layout, here: Layout) -> Result {
    let from = to_pid(core, from)?;
    in_pieces(
        core,
        here,
        there,
        #[inline(always)]
        |core, local, offset| core.get(from, there.slot, offset, local),
    )
}

/// Calls `request` with the local area and the remote offset of each contiguous piece of a transfer.
#[inline(always)]
fn in_pieces(
    core: &mut lpf_core::Context,
    here: Layout,
    there: Layout,
    request: impl Fn(&mut lpf_core::Context, Area, usize) -> Result,
) -> Result {
    if here.is_contiguous() && there.is_contiguous() {
        return request(core, here.hull(), there.offset);
    }
    core.locate(here.hull())?;
    (0..here.count).try_for_each(|index| request(core, here.element(index), there.offset_of(index)))
}
