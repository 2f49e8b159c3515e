//! Bulk-synchronous message passing between slots, in rounds of writing and reading.

use lpf_core::{Area, Context, Pid, SlotId, Source};

use crate::mailbox::{Mailbox, Received};

/// What a message counts against the bounds, beside its tag and payload.
const HEADER: usize = size_of::<usize>();

/// Why a message was not queued.
#[derive(Debug, thiserror::Error)]
pub enum BsmpError {
    /// It had no effect.
    #[error("the message would pass the bounds of the object")]
    Full,
    /// The object is being read, takes no messages at all, or has had a request refused in this round.
    #[error("the object takes no message now")]
    Invalid,
    /// The core refused the request.
    #[error(transparent)]
    Core(lpf_core::Error),
}

/// A message queue on every process, which is written and read in turns.
#[derive(Debug)]
pub struct Bsmp {
    mailbox: Mailbox,
    tag_size: usize,
    /// The traffic that one process may send another in a round; `None` if it may send no message.
    bound: Option<usize>,
    /// This round's traffic to each process.
    traffic: Vec<usize>,
    is_reading: bool,
    was_refused: bool,
}

impl Bsmp {
    /// An object that is being written. All processes make theirs in the same order. Running out of memory
    /// is the only error.
    pub fn new(
        cx: &mut Context,
        payload_bytes: usize,
        tag_size: usize,
        messages: usize,
    ) -> lpf_core::Result<Self> {
        let bound = tag_size.saturating_add(HEADER).saturating_mul(messages).saturating_add(payload_bytes);
        // Messages take memory only as they arrive, but bounds that no memory could meet are refused now.
        let mut trial = Vec::<u8>::new();
        if trial.try_reserve_exact(bound).is_err() {
            return Err(lpf_core::Error::out_of_memory(format_args!("{bound} bytes of messages")));
        }
        std::hint::black_box(trial);
        Ok(Self {
            mailbox: Mailbox::new(cx),
            tag_size,
            bound: (messages > 0).then_some(bound),
            traffic: vec![0; cx.nprocs() as usize],
            is_reading: false,
            was_refused: false,
        })
    }

    /// Frees the messages, without communication.
    pub fn destroy(self, cx: &mut Context) {
        self.mailbox.close(cx);
    }

    /// Queues a message for process `to`, with its tag at an offset in a slot. Both parts must last until the sync.
    pub fn send(
        &mut self,
        cx: &mut Context,
        to: Pid,
        (tag_slot, tag_offset): (SlotId, usize),
        payload: Area,
    ) -> Result<(), BsmpError> {
        let bound = self.bound.filter(|_| !self.is_reading && !self.was_refused).ok_or(BsmpError::Invalid)?;
        cx.check_pid(to).map_err(|error| self.refused(error))?;
        let traffic = payload.len().saturating_add(self.tag_size + HEADER);
        if traffic > bound - self.traffic[to as usize] {
            return Err(BsmpError::Full);
        }
        let parts = [Area::new(tag_slot, tag_offset, self.tag_size), payload].map(Source::Steady);
        cx.send(to, self.mailbox.channel, 0, parts).map_err(|error| self.refused(error))?;
        self.traffic[to as usize] += traffic;
        Ok(())
    }

    fn refused(&mut self, error: lpf_core::Error) -> BsmpError {
        self.was_refused = true;
        BsmpError::Core(error)
    }

    /// Follows the sync that was made for this object. If that `succeeded`, writing and reading swap.
    pub fn after_sync(&mut self, cx: &mut Context, succeeded: bool) {
        self.was_refused = false;
        self.traffic.fill(0);
        self.is_reading ^= succeeded;
        // Nothing is sent while the object is read, so this also drops the messages when writing begins.
        if succeeded {
            self.mailbox.publish(cx);
        }
    }

    /// Takes a message. Its bytes stay where they are until the object is written again.
    pub fn take(&mut self) -> Option<Received<'_>> {
        let (tag, payload) = self.mailbox.take()?.bytes.split_at_checked(self.tag_size)?;
        Some(Received { tag, payload })
    }
}
