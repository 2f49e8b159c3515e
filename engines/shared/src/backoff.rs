//! What every engine does between two looks at what it waits for: spin, then yield, then sleep in its own way.

use std::time::{Duration, Instant};

use lpf_job::Spin;

/// Waking a sleeper takes about 50 µs on a virtual machine, so a wait must be far longer to afford it.
const YIELD_FOR: Duration = Duration::from_millis(2);

/// How to wait in a job of `procs` processes that share the caller's cores, unless the user has chosen.
pub fn spin_for(procs: u32, chosen: Option<Spin>) -> Spin {
    spin_if(procs > lpf_job::usable_cores(), chosen)
}

/// The same for a caller that knows whether its host has more processes than cores.
pub fn spin_if(crowded: bool, chosen: Option<Spin>) -> Spin {
    // A spinner would keep the very peer that it waits for off the core.
    chosen.unwrap_or(if crowded { Spin::Yield } else { Spin::Fast })
}

/// The course of one wait.
#[derive(Clone, Copy)]
pub struct Backoff {
    spin: Spin,
    spins_left: u32,
    /// Since the spinning ended.
    clock: Option<Clock>,
}

#[derive(Clone, Copy)]
struct Clock {
    start: Instant,
    yielded: Duration,
    longest_yield: Duration,
}

impl Backoff {
    /// A wait that spins for so many looks, if `spin` allows that.
    #[inline]
    pub fn new(spin: Spin, spins: u32) -> Self {
        let spins_left = if matches!(spin, Spin::Fast | Spin::Pause) { spins } else { 0 };
        Self { spin, spins_left, clock: None }
    }

    /// Call it after a look in vain. Once it is time to sleep, it returns how long the wait has lasted.
    #[inline(always)]
    pub fn snooze(&mut self) -> Option<Duration> {
        if !self.is_spinning() {
            return self.yield_or_give_up();
        }
        self.spins_left -= 1;
        if self.spin == Spin::Pause {
            std::hint::spin_loop();
        }
        None
    }

    /// Whether it has spins left.
    #[inline(always)]
    pub fn is_spinning(&self) -> bool {
        self.spins_left > 0
    }

    /// Allows so many more looks without a break.
    pub fn spin_again(&mut self, spins: u32) {
        self.spins_left = spins;
    }

    /// The longest time for which a yield has given the core away.
    pub fn longest_yield(&self) -> Duration {
        self.clock.map_or(Duration::ZERO, |clock| clock.longest_yield)
    }

    #[cold]
    fn yield_or_give_up(&mut self) -> Option<Duration> {
        let fresh =
            || Clock { start: Instant::now(), yielded: Duration::ZERO, longest_yield: Duration::ZERO };
        let clock = self.clock.get_or_insert_with(fresh);
        if self.spin == Spin::Cond || clock.yielded >= YIELD_FOR {
            return Some(clock.start.elapsed());
        }
        std::thread::yield_now();
        let before = std::mem::replace(&mut clock.yielded, clock.start.elapsed());
        clock.longest_yield = clock.longest_yield.max(clock.yielded - before);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_sleeps_after_its_spins_and_yields_and_with_cond_at_once() {
        assert!(Backoff::new(Spin::Cond, 100).snooze().is_some());
        for (spin, spins) in [(Spin::Fast, 100), (Spin::Pause, 100), (Spin::Yield, 0)] {
            let mut backoff = Backoff::new(spin, 100);
            assert!((0..spins).all(|_| backoff.snooze().is_none()) && backoff.clock.is_none());
            assert!(backoff.snooze().is_none() && backoff.clock.is_some());
            assert!(std::iter::repeat_with(|| backoff.snooze()).flatten().next() >= Some(YIELD_FOR));
        }
    }
}
