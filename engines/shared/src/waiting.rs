//! Waiting for a peer on the same host, which in the end is sleeping on a futex.

use std::time::Duration;

use lpf_job::Spin;

use crate::Backoff;
use crate::sync::{Futex, Ordering, fence};

/// About 2 µs of polling without a pause, which would add half its 20 ns to every exchange.
const TIGHT_SPINS: u32 = 2000;
/// About 5 µs of polling with pauses.
const PAUSED_SPINS: u32 = 256;
/// After a yield that gave a whole time slice away, this many waits sleep instead: the scheduler lets a
/// woken thread in at once, but not one that yielded.
const SLEEPS_AFTER_LOST_SLICE: u32 = 100;
const LOST_SLICE: Duration = Duration::from_millis(1);

/// Wakes those who sleep until something is published. Its lowest bit says that somebody may be asleep,
/// and the rest counts the rings. All zeros is a valid one.
#[derive(Default)]
#[repr(C, align(128))]
pub(crate) struct Bell(Futex);

impl Bell {
    /// Call it after publishing.
    #[inline(always)]
    pub fn ring(&self) {
        // With the fence in `sleep_until`: either we see the sleeper's bit, or it sees what we published.
        fence(Ordering::SeqCst);
        let word = self.0.word.load(Ordering::Relaxed);
        if word & 1 != 0 {
            self.wake(word);
        }
    }

    #[cold]
    fn wake(&self, word: u32) {
        // Whoever changed the word first does the waking.
        if self
            .0
            .word
            .compare_exchange(word, word.wrapping_add(1), Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
        {
            self.0.wake_all();
        }
    }

    fn sleep_until(&self, mut ready: impl FnMut() -> bool) {
        loop {
            let word = self.0.word.fetch_or(1, Ordering::Relaxed) | 1;
            fence(Ordering::SeqCst);
            if ready() {
                return;
            }
            self.0.wait(word);
            if ready() {
                return;
            }
        }
    }
}

/// One process's way of waiting.
pub(crate) struct Waiter {
    tight_spins: u32,
    /// What follows the tight spins.
    spin: Spin,
    sleeps_owed: u32,
}

impl Waiter {
    pub fn new(spin: Spin) -> Self {
        Self {
            tight_spins: if spin == Spin::Fast { TIGHT_SPINS } else { 0 },
            spin: if spin == Spin::Fast { Spin::Pause } else { spin },
            sleeps_owed: 0,
        }
    }

    /// Returns once `ready` has returned true. Whoever makes it true must see to it that `bell` rings.
    #[inline(always)]
    pub fn until(&mut self, bell: &Bell, ready: impl Fn() -> bool) {
        for _ in 0..self.tight_spins {
            if ready() {
                return;
            }
        }
        self.patiently_until(bell, ready);
    }

    #[cold]
    #[inline(never)]
    fn patiently_until(&mut self, bell: &Bell, ready: impl Fn() -> bool) {
        let mut backoff = Backoff::new(self.spin, PAUSED_SPINS);
        while !ready() {
            if self.sleeps_owed > 0 && !backoff.is_spinning() || backoff.snooze().is_some() {
                self.sleeps_owed = self.sleeps_owed.saturating_sub(1);
                bell.sleep_until(ready);
                break;
            }
        }
        if backoff.longest_yield() > LOST_SLICE {
            self.sleeps_owed = SLEEPS_AFTER_LOST_SLICE;
        }
    }
}
