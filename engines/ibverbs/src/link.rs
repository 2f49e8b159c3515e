//! The connection to one peer, with the accounts that keep its send queue from overflowing.
#![allow(unsafe_code)]

use crate::Result;
use crate::address::Address;
use crate::sys::{Operation, QueuePair, Work};

/// The most requests in one post. A request is signalled at least this often.
pub const BATCH: usize = 16;
/// Fewer than `BATCH` requests follow the last signalled one, so waiting always makes room for a batch.
pub const DEPTH: usize = 4 * BATCH;

pub struct Link {
    pub pair: QueuePair,
    /// Known once the pair is connected.
    pub peer: Option<Address>,
    /// By parity, the length of the message that has arrived in the peer's mailbox here.
    pub arrived: [Option<usize>; 2],
    /// How often the peer has yet to say that it has seen a letter, or fetched one.
    pub debts: u8,
    /// Requests whose place in the send queue is not known to be free.
    queued: usize,
    /// Those of them that follow the last signalled one.
    unsignalled: usize,
}

impl Link {
    pub fn new(pair: QueuePair) -> Self {
        Self { pair, peer: None, arrived: [None; 2], debts: 0, queued: 0, unsignalled: 0 }
    }

    pub fn peer(&self) -> &Address {
        self.peer.as_ref().expect("only connected links are used")
    }

    pub fn has_room(&self, requests: usize) -> bool {
        self.queued + requests <= DEPTH
    }

    /// Whether a completion is to come.
    pub fn is_busy(&self) -> bool {
        self.queued > self.unsignalled
    }

    /// Posts a batch, and returns whether it is signalled. Unless it is one inline write with an immediate
    /// value, it always is.
    ///
    /// # Safety
    /// As for [`QueuePair::post`], with [`Link::has_room`] for the send queue.
    pub unsafe fn post(&mut self, batch: &[Work]) -> Result<bool> {
        self.queued += batch.len();
        self.unsignalled += batch.len();
        let is_light = matches!(batch, [work @ Work { operation: Operation::WriteAndTell(_), .. }] if self.pair.is_inline(work));
        let signal =
            (!is_light || self.unsignalled >= BATCH).then(|| std::mem::take(&mut self.unsignalled) as u64);
        // SAFETY: the caller's promise.
        unsafe {
            if batch.len() == 1 {
                self.pair.post::<1>(batch, signal)
            } else {
                self.pair.post::<BATCH>(batch, signal)
            }
        }?;
        Ok(signal.is_some())
    }

    /// Takes the id of a completion, which is the number of requests that it stands for.
    pub fn complete(&mut self, id: u64) {
        self.queued -= id as usize;
    }
}
