//! Waiting for a peer: spin, then yield, then sleep.

use std::time::{Duration, Instant};

use lpf_job::Spin;

use crate::sync::{Futex, Ordering, fence};

/// About 2 µs of polling without a pause, which would add half its 20 ns to every exchange.
const TIGHT_SPINS: u32 = 2000;
/// About 5 µs of polling with pauses.
const PAUSED_SPINS: u32 = 256;
/// Waking a sleeper takes about 50 µs on a virtual machine, so a wait must be far longer to afford it.
const YIELD_FOR: Duration = Duration::from_millis(2);
/// After a yield that gave a whole time slice away, this many waits sleep instead: the scheduler lets a
/// woken thread in at once, but not one that yielded.
const SLEEPS_AFTER_LOST_SLICE: u32 = 100;
const LOST_SLICE: Duration = Duration::from_millis(1);

/// How to wait in a job of `procs` processes, unless the user has chosen.
pub fn spin_for(procs: u32, chosen: Option<Spin>) -> Spin {
    // A spinner would keep the very peer that it waits for off the core.
    chosen.unwrap_or(if procs > lpf_job::usable_cores() { Spin::Yield } else { Spin::Fast })
}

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
    paused_spins: u32,
    yields: bool,
    sleeps_owed: u32,
}

impl Waiter {
    pub fn new(spin: Spin) -> Self {
        Self {
            tight_spins: if spin == Spin::Fast { TIGHT_SPINS } else { 0 },
            paused_spins: if matches!(spin, Spin::Fast | Spin::Pause) { PAUSED_SPINS } else { 0 },
            yields: spin != Spin::Cond,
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
        for _ in 0..self.paused_spins {
            if ready() {
                return;
            }
            std::hint::spin_loop();
        }
        if !ready() && !self.yield_until(&ready) {
            bell.sleep_until(ready);
        }
    }

    fn yield_until(&mut self, ready: impl Fn() -> bool) -> bool {
        if !self.yields || self.sleeps_owed > 0 {
            self.sleeps_owed = self.sleeps_owed.saturating_sub(1);
            return false;
        }
        let start = Instant::now();
        let mut waited = Duration::ZERO;
        while waited < YIELD_FOR {
            std::thread::yield_now();
            let before = std::mem::replace(&mut waited, start.elapsed());
            if waited - before > LOST_SLICE {
                self.sleeps_owed = SLEEPS_AFTER_LOST_SLICE;
            }
            if ready() {
                return true;
            }
        }
        false
    }
}
