//! Messages that have arrived and wait to be taken.
#![allow(unsafe_code)]

use crate::arena::Arena;
use crate::{Pid, Result, Span};

/// Keeps one user's messages apart from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel(pub(crate) u32);

impl Channel {
    /// The messages of a Rust program.
    pub const USER: Self = Self(0);
    /// The parts of a collective whose lengths the receivers do not know.
    pub const COLLECTIVE: Self = Self(1);
    pub(crate) const FIRST_FREE: u32 = 2;
}

/// One message in an [`Inbox`].
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    /// The sender.
    pub from: Pid,
    /// The number that the sender gave it.
    pub tag: u32,
    /// Unless empty, aligned to 8 bytes, and to the largest power of two up to 64 that divides the length.
    pub bytes: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    from: Pid,
    tag: u32,
    bytes: Span,
}

/// Messages in the order of their arrival: by superstep, then by sender, then as they were sent.
#[derive(Debug, Default)]
pub struct Inbox {
    entries: Vec<Entry>,
    storage: Arena,
}

impl Inbox {
    /// The strictest alignment that a message gets.
    pub const MAX_ALIGN: usize = 64;

    /// The number of messages.
    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The message at `index`.
    #[inline]
    pub fn get(&self, index: usize) -> Option<Message<'_>> {
        self.entries.get(index).map(|entry| self.open(entry))
    }

    /// All messages.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Message<'_>> + Clone {
        self.entries.iter().map(|entry| self.open(entry))
    }

    #[inline]
    fn open(&self, &Entry { from, tag, bytes }: &Entry) -> Message<'_> {
        // SAFETY: the bytes lie in `storage`. The sync that admitted the message filled it, or else
        // removed it, before anyone could borrow the inbox.
        Message { from, tag, bytes: unsafe { bytes.bytes() } }
    }

    /// Drops all messages, and keeps their room for the next ones.
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.storage.clear();
    }

    /// The bytes that the messages take.
    pub(crate) fn used(&self) -> usize {
        size_of_val(&self.entries[..]) + self.storage.used()
    }

    /// The bytes that it holds.
    pub(crate) fn held(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.storage.held()
    }

    /// The same messages in no more room than they need.
    pub(crate) fn compacted(&self) -> Result<Self> {
        let mut copy = Self::default();
        self.iter().try_for_each(|it| copy.add(it.from, it.tag, it.bytes)).map(|()| copy)
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, from: Pid, tag: u32, bytes: &[u8]) -> Result {
        // SAFETY: the space is fresh, and as long.
        self.admit(from, tag, bytes.len(), 1)?.for_each(|into| unsafe { Span::of(bytes).copy_to(into.addr) });
        Ok(())
    }

    /// Adds `count` messages of `len` bytes, and returns their spaces for the caller to fill.
    #[inline(always)]
    pub(crate) fn admit(
        &mut self,
        from: Pid,
        tag: u32,
        len: usize,
        count: usize,
    ) -> Result<impl Iterator<Item = Span> + use<>> {
        // An element's alignment divides its size, which divides the length.
        let align = (1 << (len | Self::MAX_ALIGN).trailing_zeros()).max(8);
        let stride = len.checked_next_multiple_of(align).unwrap_or(usize::MAX);
        let first = self.storage.alloc(stride.saturating_mul(count), align)?.addr;
        let spaces = (0..count).map(move |index| Span { addr: first + index * stride, len });
        self.entries.extend(spaces.clone().map(|bytes| Entry { from, tag, bytes }));
        Ok(spaces)
    }
}
