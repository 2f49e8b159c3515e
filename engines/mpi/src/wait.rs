//! Waiting outside MPI, whose own blocking calls may spin for ever on a core that the awaited peer needs.

use std::thread;
use std::time::{Duration, Instant};

use lpf_job::Spin;

use crate::Result;
use crate::sys::Request;
use crate::tuning::{NAP_DIVISOR, NAP_IN_SECTION, NAP_WHEN_IDLE, POLLS, POLLS_AFTER_NAP, YIELDING};

/// How long a waiter polls, then yields, and how deeply it then sleeps.
#[derive(Clone, Copy)]
pub struct Patience {
    polls: u32,
    yielding: Duration,
    longest_nap: Duration,
}

impl Patience {
    /// `crowded` says that the host has more processes than cores.
    pub fn new(spin: Option<Spin>, crowded: bool) -> Self {
        let (polls, yielding) = match spin {
            None if crowded => (0, YIELDING),
            None | Some(Spin::Fast | Spin::Pause) => (POLLS, YIELDING),
            Some(Spin::Yield) => (0, YIELDING),
            Some(Spin::Cond) => (0, Duration::ZERO),
        };
        Self { polls, yielding, longest_nap: NAP_IN_SECTION }
    }

    /// For a process that is in no section.
    pub fn idle(self) -> Self {
        Self { longest_nap: NAP_WHEN_IDLE, ..self }
    }

    /// For while data moves, which it may do only as long as both sides call MPI. Nobody computes then.
    #[inline]
    pub fn sleepless(self) -> Self {
        Self { yielding: Duration::MAX, ..self }
    }

    /// Calls `poll` until it gives a value.
    #[inline(always)]
    pub fn until<T>(self, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let (mut polls, mut since) = (self.polls, None);
        loop {
            if let Some(value) = poll()? {
                return Ok(value);
            }
            polls = polls.checked_sub(1).unwrap_or_else(|| self.pause(&mut since));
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

    /// Returns the number of polls to add before the next pause.
    #[cold]
    fn pause(self, since: &mut Option<Instant>) -> u32 {
        let waited = since.get_or_insert_with(Instant::now).elapsed();
        if waited < self.yielding {
            thread::yield_now();
            return 0;
        }
        thread::sleep(self.longest_nap.min(waited / NAP_DIVISOR));
        POLLS_AFTER_NAP
    }
}
