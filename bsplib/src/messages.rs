//! BSPlib's tagged messages.
//!
//! A message travels as payload, padding and tag, and the length of the padding is the core's free number.
#![allow(unsafe_code)]

use lpf_core::{Context, Message, Pid, Source, Span};

use crate::mailbox::{Mailbox, Received};
use crate::transfers::check_length;
use crate::{Bsplib, Error, Reading, Result};

/// That of C's `max_align_t`.
const MAX_ALIGN: usize = 16;

#[derive(Debug)]
pub(crate) struct Messages {
    mailbox: Mailbox,
    /// For this superstep's sends.
    pub tag_size: usize,
    pub next_tag_size: usize,
    received_tag_size: usize,
    unread_bytes: usize,
}

impl Messages {
    pub fn new(cx: &mut Context) -> Self {
        let mailbox = Mailbox::new(cx);
        Self { mailbox, tag_size: 0, next_tag_size: 0, received_tag_size: 0, unread_bytes: 0 }
    }

    /// Replaces the queue by the messages of the superstep that has just ended.
    #[inline(always)]
    pub fn publish(&mut self, cx: &mut Context) {
        if self.mailbox.publish(cx) {
            self.count_new(cx);
        }
    }

    #[inline(never)]
    fn count_new(&mut self, cx: &mut Context) {
        self.received_tag_size = self.tag_size;
        let payload_len = |Message { from, tag: padding, bytes }| {
            bytes.len().checked_sub(self.tag_size.saturating_add(padding as usize)).ok_or(from)
        };
        self.unread_bytes =
            self.mailbox.unread().map(payload_len).sum::<Result<_, _>>().unwrap_or_else(|from| {
                self.mailbox.discard();
                cx.fail("bsplib_sync", lpf_core::Error::malformed(from));
                0
            });
    }

    pub fn close(self, cx: &mut Context) {
        self.mailbox.close(cx);
    }

    /// # Safety
    /// `tag` is readable.
    #[inline(always)]
    unsafe fn send(&self, cx: &mut Context, to: Pid, tag: Span, payload: Source, len: usize) -> Result {
        let channel = self.mailbox.channel;
        if tag.len == 0 {
            return Ok(cx.send(to, channel, 0, [payload])?);
        }
        check_length(tag)?;
        // A short payload is cheaper to copy along with its tag than to queue apart.
        let payload = if let Source::Later(area) = payload { Source::Steady(area) } else { payload };
        // SAFETY: the caller's promise.
        let (padding, tag) = (padding(len, tag.len), Source::Now(unsafe { tag.bytes() }));
        Ok(match padding {
            0 => cx.send(to, channel, 0, [payload, tag]),
            _ => {
                cx.send(to, channel, padding as u32, [payload, Source::Now(&[0; MAX_ALIGN][..padding]), tag])
            }
        }?)
    }
}

/// Makes both parts aligned for any type of their size. The core aligns a message to 8 bytes, and to 16 if
/// that divides its length.
#[inline(always)]
fn padding(payload: usize, tag: usize) -> usize {
    let is_wide = payload > 0 && payload.is_multiple_of(MAX_ALIGN);
    let align = if is_wide { MAX_ALIGN } else { 1 << (tag | MAX_ALIGN).trailing_zeros() };
    (payload + tag).wrapping_neg() & (align - 1)
}

#[inline(always)]
fn open(message: Message<'_>, tag_size: usize) -> Received<'_> {
    let (padded, tag) = message.bytes.split_at(message.bytes.len() - tag_size);
    Received { tag, payload: &padded[..padded.len() - message.tag as usize] }
}

impl Bsplib {
    /// Sets the tag size for sends after the next sync, and returns the one in force.
    pub fn set_tag_size(&mut self, size: usize) -> usize {
        self.plain_token = None;
        self.messages.next_tag_size = size;
        self.messages.tag_size
    }

    /// Queues a message for process `to`. The tag is always copied at the call.
    ///
    /// # Safety
    /// Unless they are null, `tag` has the tag size in force, and `payload` is readable for as long as
    /// `reading` says.
    #[inline(always)]
    pub unsafe fn send(
        &mut self,
        cx: &mut Context,
        reading: Reading,
        to: Pid,
        tag: *const u8,
        payload: Span,
    ) -> Result {
        let tag = Span::new(tag, self.messages.tag_size);
        if tag.addr == 0 && tag.len > 0 || payload.addr == 0 && payload.len > 0 {
            return Err(Error::NullPointer);
        }
        if to >= cx.nprocs() {
            return Err(Error::PidOutOfRange);
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.with_source(
                reading,
                payload,
                #[inline(always)]
                |this, source| this.messages.send(cx, to, tag, source, payload.len),
            )
        }
    }

    /// The number of unread messages, and the bytes of their payloads.
    #[inline]
    pub fn queue_size(&self) -> (usize, usize) {
        (self.messages.mailbox.unread().len(), self.messages.unread_bytes)
    }

    /// The first unread message.
    #[inline]
    pub fn peek(&self) -> Option<Received<'_>> {
        self.messages.mailbox.peek().map(|message| open(message, self.messages.received_tag_size))
    }

    /// Takes the first unread message. Its bytes stay where they are until the next sync ends.
    #[inline]
    pub fn take(&mut self) -> Option<Received<'_>> {
        let message = open(self.messages.mailbox.take()?, self.messages.received_tag_size);
        self.messages.unread_bytes -= message.payload.len();
        Some(message)
    }

    /// Takes the first unread message, and copies as much of its payload as fits.
    ///
    /// # Safety
    /// Unless it is null, `buffer` is writable as far as the payload reaches.
    #[inline]
    pub unsafe fn take_into(&mut self, buffer: Span) -> Result {
        if buffer.addr == 0 && buffer.len > 0 && self.peek().is_some() {
            return Err(Error::NullPointer);
        }
        let fitting = Span::of(self.take().ok_or(Error::EmptyQueue)?.payload).take(buffer.len);
        if fitting.len > 0 {
            // SAFETY: the caller's promise; the message is the library's own memory.
            unsafe { fitting.copy_to(buffer.addr) };
        }
        Ok(())
    }
}
