//! Put and get.
#![allow(unsafe_code)]

use lpf_core::{Area, Context, Pid, SlotId, Source, Span};

use crate::{Bsplib, Error, Result};

/// When a request may read its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// At the call.
    Buffered,
    /// At any time until the sync ends.
    Unbuffered,
}

impl Bsplib {
    /// Queues a write of `source` to process `to`, at `offset` in the registration of the address `ident`.
    ///
    /// # Safety
    /// Unless it is null, `source` is readable for as long as `reading` says.
    #[inline(always)]
    pub unsafe fn put(
        &mut self,
        cx: &mut Context,
        reading: Reading,
        source: Span,
        (to, ident, offset): (Pid, usize, usize),
    ) -> Result {
        if source.len == 0 {
            return Ok(());
        }
        let slot = self.check_transfer(cx, source, to, ident, offset)?;
        // SAFETY: the caller's promise.
        unsafe {
            self.with_source(
                reading,
                source,
                #[inline(always)]
                |_, source| Ok(cx.put(source, to, slot, offset)?),
            )
        }
    }

    /// Queues a read from process `from`, at `offset` in the registration of the address `ident`. The core
    /// orders it before all writes without a copy, so it serves as the unbuffered get too.
    ///
    /// # Safety
    /// Unless it is null, `into` is writable until the next sync ends.
    #[inline(always)]
    pub unsafe fn get(
        &mut self,
        cx: &mut Context,
        (from, ident, offset): (Pid, usize, usize),
        into: Span,
    ) -> Result {
        if into.len == 0 {
            return Ok(());
        }
        let slot = self.check_transfer(cx, into, from, ident, offset)?;
        check_length(into)?;
        // SAFETY: the caller's promise.
        Ok(cx.get(from, slot, offset, unsafe { Area::unregistered(into) })?)
    }

    #[inline(always)]
    fn check_transfer(
        &mut self,
        cx: &Context,
        local: Span,
        pid: Pid,
        ident: usize,
        offset: usize,
    ) -> Result<SlotId> {
        if local.addr == 0 || ident == 0 {
            return Err(Error::NullPointer);
        }
        let registration = self.registry.find(ident)?;
        if pid >= cx.nprocs() {
            return Err(Error::PidOutOfRange);
        }
        match offset.checked_add(local.len) {
            Some(end) if end <= registration.sizes.on(pid) => Ok(registration.slot),
            _ => Err(Error::AccessOutOfRange),
        }
    }

    /// Has `queue` queue a request that reads `memory`, unbuffered if it may be and the cap allows.
    ///
    /// # Safety
    /// `memory` is readable for as long as `reading` says.
    #[inline(always)]
    pub(crate) unsafe fn with_source(
        &mut self,
        reading: Reading,
        memory: Span,
        queue: impl FnOnce(&Self, Source) -> Result,
    ) -> Result {
        check_length(memory)?;
        let is_unbuffered = reading == Reading::Unbuffered && self.unbuffered_left > 0;
        // SAFETY: the caller's promise.
        let source = unsafe {
            if is_unbuffered {
                Source::Later(Area::unregistered(memory))
            } else {
                Source::Now(memory.bytes())
            }
        };
        queue(self, source)?;
        self.unbuffered_left -= usize::from(is_unbuffered);
        Ok(())
    }
}

/// Refuses a length that no memory has, such as a negative number made unsigned.
#[inline(always)]
pub(crate) fn check_length(memory: Span) -> Result {
    if memory.len > isize::MAX as usize { Err(Error::OutOfMemory) } else { Ok(()) }
}
