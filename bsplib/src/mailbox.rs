//! The messages that a library has published to its user.

use lpf_core::{Channel, Context, Inbox, Message};

/// A message, where it lies in the queue.
#[derive(Clone, Copy, Debug)]
pub struct Received<'a> {
    /// Of the size that was in force when it was sent.
    pub tag: &'a [u8],
    /// It may be empty.
    pub payload: &'a [u8],
}

/// New messages gather in the context's inbox, so the published ones stay where they are during a sync, and
/// can be the source of its requests.
#[derive(Debug)]
pub(crate) struct Mailbox {
    pub channel: Channel,
    published: Inbox,
    taken: usize,
}

impl Mailbox {
    pub fn new(cx: &mut Context) -> Self {
        Self { channel: cx.new_channel(), published: Inbox::default(), taken: 0 }
    }

    /// Replaces the messages by those that have arrived since. Returns whether there were or are any.
    #[inline(always)]
    pub fn publish(&mut self, cx: &mut Context) -> bool {
        let had_any = !self.published.is_empty();
        cx.renew_messages(self.channel, &mut self.published);
        self.taken = 0;
        had_any || !self.published.is_empty()
    }

    pub fn discard(&mut self) {
        (self.published, self.taken) = Default::default();
    }

    #[inline]
    pub fn unread(&self) -> impl ExactSizeIterator<Item = Message<'_>> {
        self.published.iter().skip(self.taken)
    }

    #[inline]
    pub fn peek(&self) -> Option<Message<'_>> {
        self.published.get(self.taken)
    }

    #[inline]
    pub fn take(&mut self) -> Option<Message<'_>> {
        let message = self.published.get(self.taken)?;
        self.taken += 1;
        Some(message)
    }

    pub fn close(self, cx: &mut Context) {
        cx.take_inbox(self.channel);
    }
}
