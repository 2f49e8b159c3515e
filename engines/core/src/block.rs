//! Owned memory whose address never changes.
#![allow(unsafe_code)]

use std::any::Any;
use std::fmt;

use memmap2::{Advice, MmapMut};

use crate::{Error, Result, Span};

const ALIGN: usize = 64;
/// From here on a mapping of its own is worth having: it is zeroed lazily and can use huge pages.
const MAPPED_FROM: usize = 2 << 20;
/// From here on glibc's heap maps fresh pages every time, so huge ones are better.
const NEVER_REUSED_FROM: usize = 32 << 20;

/// Memory that is freed when this value is dropped, and reached only by address until then.
pub struct Block {
    span: Span,
    _owner: Box<dyn Any>,
}

// SAFETY: the owner is only ever dropped, and is either `Send` or a vector of plain data.
unsafe impl Send for Block {}
// SAFETY: a shared block gives only its address.
unsafe impl Sync for Block {}
impl std::panic::UnwindSafe for Block {}
impl std::panic::RefUnwindSafe for Block {}

impl Block {
    /// Wraps memory that `owner` frees when it is dropped.
    ///
    /// # Safety
    /// Until then `span` is initialised, readable and writable, and reached only through the block.
    pub unsafe fn from_owner(span: Span, owner: impl Any + Send) -> Self {
        Self { span, _owner: Box::new(owner) }
    }

    /// Takes over a vector's elements where they are.
    pub fn from_vec<T: bytemuck::Pod>(mut elements: Vec<T>) -> Self {
        let span = Span::new(elements.as_mut_ptr(), size_of::<T>() * elements.len());
        Self { span, _owner: Box::new(elements) }
    }

    /// Zeroed memory, aligned to 64 bytes.
    pub fn zeroed(len: usize) -> Result<Self> {
        Self::zeroed_or_mapped(len, MAPPED_FROM)
    }

    /// The same for memory that is soon freed again, and so had better come from the heap.
    pub(crate) fn short_lived(len: usize) -> Result<Self> {
        Self::zeroed_or_mapped(len, NEVER_REUSED_FROM)
    }

    fn zeroed_or_mapped(len: usize, mapped_from: usize) -> Result<Self> {
        let no_memory = || Error::out_of_memory(format_args!("{len} bytes"));
        if len >= mapped_from {
            let mut map = MmapMut::map_anon(len).map_err(|_| no_memory())?;
            // Only a hint: a kernel without huge pages refuses it.
            let _ = map.advise(Advice::HugePage);
            return Ok(Self { span: Span::of_mut(&mut map), _owner: Box::new(map) });
        }
        let mut block =
            Self::from_vec(bytemuck::try_zeroed_vec::<u8>(len + ALIGN).map_err(|()| no_memory())?);
        block.span = Span { addr: block.span.addr.next_multiple_of(ALIGN), len };
        Ok(block)
    }

    /// Memory that must be written before it is read.
    pub(crate) fn blank(len: usize) -> Option<Self> {
        if len >= MAPPED_FROM {
            return Self::zeroed(len).ok();
        }
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(len).ok()?;
        Some(Self { span: Span::new(room.as_mut_ptr(), len), _owner: Box::new(room) })
    }

    /// Where the memory is.
    pub fn span(&self) -> Span {
        self.span
    }
}

impl fmt::Debug for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Block").field(&self.span).finish()
    }
}
