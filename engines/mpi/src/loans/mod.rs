//! Moves loans: through the window where there is one and it has room, and otherwise as messages.
#![allow(unsafe_code)]

mod attachments;
mod parcels;

use std::collections::VecDeque;

use attachments::Attachments;
use lpf_core::{Loan, Pull};
use parcels::Parcels;

use crate::Result;
use crate::peers::Peers;
use crate::sys::{Request, Window};
use crate::tuning::{GET_PIECE, OPEN_PIECES, SEND_PIECE};
use crate::wait::Patience;

/// Marks the key of a loan that travels as messages; its other bits give the owner's order. Any other key is a
/// displacement in the window.
const BY_MESSAGE: u64 = 1 << 63;

fn is_by_message(loan: &Loan) -> bool {
    loan.key & BY_MESSAGE != 0
}

pub struct Loans {
    window: Option<Window>,
    attachments: Attachments,
    parcels: Parcels,
    gets: VecDeque<Request>,
    get_piece: usize,
    being_read: bool,
}

impl Loans {
    pub fn new(window: Option<Window>, max_message: usize) -> Self {
        Self {
            window,
            attachments: Attachments::default(),
            parcels: Parcels::new(SEND_PIECE.min(max_message)),
            gets: VecDeque::new(),
            get_piece: GET_PIECE.min(max_message),
            being_read: false,
        }
    }

    /// Whether peers are reading from this process's window, which may need its calls to MPI.
    #[inline]
    pub fn are_being_read(&self) -> bool {
        self.being_read
    }

    /// # Safety
    /// As for [`lpf_core::Transport::lend`].
    pub unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result {
        if let Some(window) = self.window {
            // SAFETY: the caller's promise lasts until `end`, which detaches. Attachments never overlap.
            self.attachments.cover(loans, |range| unsafe { window.attach(range) })?;
            window.publish()?;
        }
        for loan in loans {
            loan.key = self.attachments.displacement(loan.span).unwrap_or_else(|| self.parcels.note(*loan));
        }
        Ok(())
    }

    /// # Safety
    /// As for [`lpf_core::Transport::pull`]. After an error, no memory is freed.
    pub unsafe fn pull(
        &mut self,
        peers: &Peers,
        patience: Patience,
        borrowed: &[Loan],
        pulls: &mut [Pull],
    ) -> Result {
        let patience = patience.sleepless();
        // SAFETY: the caller's promise.
        unsafe { self.parcels.deliver(peers, patience, borrowed, pulls) }?;
        let Some(window) = self.window else { return Ok(()) };
        self.being_read = !self.attachments.is_empty();
        for pull in pulls.iter().filter(|pull| !is_by_message(&borrowed[pull.loan])) {
            let (loan, mut rest) = (&borrowed[pull.loan], pull.into);
            while rest.len > 0 {
                if self.gets.len() == OPEN_PIECES {
                    self.gets.drain(..1).try_for_each(|oldest| patience.complete(oldest))?;
                }
                let displacement = loan.key + (pull.skip + (rest.addr - pull.into.addr)) as u64;
                // SAFETY: the caller's promise. The owner detaches after the release, which follows this call.
                let get =
                    unsafe { window.get(rest.take(self.get_piece), peers.rank(loan.peer), displacement) };
                self.gets.push_back(get?);
            }
        }
        self.gets.drain(..).try_for_each(|get| patience.complete(get))
    }

    /// # Safety
    /// Nobody reads the loans any more.
    pub unsafe fn end(&mut self) -> Result {
        self.being_read = false;
        self.parcels.forget();
        let Some(window) = self.window else { return Ok(()) };
        // SAFETY: the caller's promise, and `lend` attached just these ranges.
        self.attachments.drain().try_for_each(|range| unsafe { window.detach(range) })
    }
}
