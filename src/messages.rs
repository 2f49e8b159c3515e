//! Messages, for when the receiver does not know what is coming.

use std::marker::PhantomData;

use lpf_core::{Channel, Source};

use crate::context::to_pid;
use crate::{Context, Error, ErrorKind, Pod, Region, Result};

/// Messages taken from a context. They are ordered by superstep, then by sender, then as they were sent.
///
/// It borrows nothing, so it can be read while sending, and kept across syncs.
///
/// ```
/// lpf::run(|cx| {
///     cx.send(&[cx.pid()], 0)?;
///     cx.sync()?;
///     for (from, question) in cx.inbox::<usize>()?.iter() {
///         cx.send(&[question[0] * 2], from)?;
///     }
///     cx.sync()?;
///     assert_eq!(cx.inbox::<usize>()?.get(0), Some((0, &[cx.pid() * 2][..])));
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Debug)]
pub struct Inbox<T> {
    messages: lpf_core::TakenInbox,
    element: PhantomData<T>,
}

/// A message's tag is the size of its elements.
pub(crate) fn element_tag<T>() -> u32 {
    const { assert!(size_of::<T>() > 0, "elements must have a size") };
    const { assert!(align_of::<T>() <= lpf_core::Inbox::MAX_ALIGN, "elements can be aligned to at most 64 bytes") };
    size_of::<T>().try_into().unwrap_or(u32::MAX)
}

impl Context {
    /// Queues a message for process `to`. The elements are copied now. It may be empty.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     cx.send(b"hello", (cx.pid() + 1) % cx.nprocs())?;
    ///     cx.sync()?;
    ///     assert!(cx.inbox::<u8>()?.iter().map(|(_, text)| text).eq([b"hello"]));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the pid is out of range. The section then fails.
    ///
    /// # Cost
    /// One local copy now, and the bytes count towards h on both processes.
    #[inline(always)]
    pub fn send<T: Pod>(&self, message: &[T], to: usize) -> Result {
        self.call(
            "send",
            #[inline(always)]
            |core| {
                core.send(
                    to_pid(core, to)?,
                    Channel::USER,
                    element_tag::<T>(),
                    [Source::Now(bytemuck::cast_slice(message))],
                )
            },
        )
    }

    /// Queues a message for process `to` without a copy: the elements are read in the sync.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let block = cx.local(vec![1.5; 10_000]);
    ///     cx.hpsend(block.at(..), cx.pid())?;
    ///     cx.sync()?;
    ///     assert_eq!(cx.inbox::<f64>()?.get(0), Some((cx.pid(), block.view(cx))));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Context::put`], and if the region is strided.
    ///
    /// # Cost
    /// O(1) now, and the bytes count towards h on both processes.
    #[inline(always)]
    pub fn hpsend<T: Pod>(&self, message: Region<T>, to: usize) -> Result {
        self.call(
            "hpsend",
            #[inline(always)]
            |core| {
                let here = message.here(self)?;
                if !here.is_contiguous() {
                    return Err(Error::new(ErrorKind::Argument, "a message cannot be strided"));
                }
                core.send(to_pid(core, to)?, Channel::USER, element_tag::<T>(), [Source::Later(here.hull())])
            },
        )
    }

    /// Takes all messages that have arrived. Until then they accumulate, over syncs and collectives.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     for round in 0..3u32 {
    ///         cx.send(&[round], cx.pid())?;
    ///         cx.sync()?;
    ///     }
    ///     assert_eq!(cx.inbox::<u32>()?.len(), 3);
    ///     assert!(cx.inbox::<u32>()?.is_empty());
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a message was sent with elements of another size. Nothing is taken then, and the section goes
    /// on. Messages of any type can be taken as `u8`.
    ///
    /// # Cost
    /// O(1) a message.
    pub fn inbox<T: Pod>(&self) -> Result<Inbox<T>> {
        let (mut core, size) = (self.core(), element_tag::<T>());
        if let Some(odd) = core.inbox(Channel::USER).iter().find(|message| message.tag != size && size != 1) {
            let text = format_args!("process {} sent elements of {} bytes, not of {size}", odd.from, odd.tag);
            return Err(Error::new(ErrorKind::Argument, text));
        }
        Ok(Inbox { messages: core.take_inbox(Channel::USER), element: PhantomData })
    }
}

impl<T: Pod> Inbox<T> {
    /// The number of messages.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(1, |cx| Ok(cx.inbox::<u8>()?.len()))?, [0]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    /// Whether there are no messages.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(1, |cx| Ok(cx.inbox::<u8>()?.is_empty()))?, [true]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// The sender and the elements of the message at `index`.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     cx.send(&[1u16, 2], cx.pid())?;
    ///     cx.sync()?;
    ///     let inbox = cx.inbox::<u16>()?;
    ///     assert_eq!((inbox.get(0), inbox.get(1)), (Some((cx.pid(), &[1, 2][..])), None));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline]
    pub fn get(&self, index: usize) -> Option<(usize, &[T])> {
        self.messages.get(index).map(open)
    }

    /// The sender and the elements of each message.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     cx.send(&[1u64], 0)?;
    ///     cx.sync()?;
    ///     let votes: u64 = cx.inbox::<u64>()?.iter().map(|(_, vote)| vote[0]).sum();
    ///     assert_eq!(votes, if cx.pid() == 0 { cx.nprocs() as u64 } else { 0 });
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1) a message.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, &[T])> + Clone {
        self.messages.iter().map(open)
    }
}

#[inline]
fn open<T: Pod>(message: lpf_core::Message<'_>) -> (usize, &[T]) {
    // An empty message has no place, so its address need not be aligned.
    (message.from as usize, if message.bytes.is_empty() { &[] } else { bytemuck::cast_slice(message.bytes) })
}
