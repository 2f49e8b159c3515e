//! Waiting outside MPI, whose own blocking calls may spin for ever on a core that the awaited peer needs.

use std::thread;
use std::time::Duration;

use lpf_job::Spin;
use lpf_shared::{Backoff, spin_if};

use crate::Result;
use crate::sys::Request;
use crate::tuning::{NAP_DIVISOR, NAP_IN_SECTION, NAP_WHEN_IDLE, POLLS, POLLS_AFTER_NAP};

/// How a process waits. MPI has nothing to sleep on, so it naps.
#[derive(Clone, Copy)]
pub struct Patience {
    pub spin: Spin,
    /// `None` if it must not nap.
    longest_nap: Option<Duration>,
}

impl Patience {
    /// `crowded` says that the host has more processes than cores.
    pub fn new(spin: Option<Spin>, crowded: bool) -> Self {
        Self { spin: spin_if(crowded, spin), longest_nap: Some(NAP_IN_SECTION) }
    }

    /// For a process that is in no section.
    pub fn idle(self) -> Self {
        Self { longest_nap: Some(NAP_WHEN_IDLE), ..self }
    }

    /// For while data moves, which it may do only as long as both sides call MPI. Nobody computes then.
    #[inline]
    pub fn sleepless(self) -> Self {
        Self { longest_nap: None, ..self }
    }

    /// Calls `poll` until it gives a value.
    #[inline(always)]
    pub fn until<T>(self, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let mut backoff = Backoff::new(self.spin, POLLS);
        loop {
            if let Some(value) = poll()? {
                return Ok(value);
            }
            if let Some(waited) = backoff.snooze() {
                self.nap(waited, &mut backoff);
            }
        }
    }

    #[inline(always)]
    pub fn complete(self, mut request: Request) -> Result {
        self.until(|| Ok(request.is_complete()?.then_some(())))
    }

    #[inline(always)]
    pub fn complete_all(self, requests: &mut Vec<Request>) -> Result {
        while let Some(request) = requests.pop() {
            self.complete(request)?;
        }
        Ok(())
    }

    #[cold]
    fn nap(self, waited: Duration, backoff: &mut Backoff) {
        let Some(longest) = self.longest_nap else { return thread::yield_now() };
        thread::sleep(longest.min(waited / NAP_DIVISOR));
        backoff.spin_again(POLLS_AFTER_NAP);
    }
}
