//! Starts the threads of a section on different CPUs.
//!
//! Linux often queues a new or woken thread behind the one that caused it, and takes milliseconds to move
//! either to an idle CPU. That is longer than many sections.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};

/// A wait this long has given a time slice away, so other programs keep the CPUs busy.
const LOST_SLICE: Duration = Duration::from_millis(1);
/// The teams that then stay where the kernel puts them, since a thread would only move to another queue.
const SKIPS_AFTER_LOST_SLICE: u32 = 32;
static SKIPS_OWED: AtomicU32 = AtomicU32::new(0);

/// The CPUs that the threads of one team have started on.
pub(super) struct Spread {
    taken: Mutex<CpuSet>,
    unsettled: AtomicU32,
}

impl Spread {
    /// For a team of `nprocs`, unless there is no CPU for each.
    pub fn for_team(nprocs: u32) -> Option<Self> {
        let is_busy = || SKIPS_OWED.fetch_update(Relaxed, Relaxed, |owed| owed.checked_sub(1)).is_ok();
        (nprocs <= lpf_job::usable_cores() && !is_busy()).then(|| Self::new(nprocs - 1))
    }

    /// For the caller, which keeps its CPU, and `others` more threads.
    fn new(others: u32) -> Self {
        let spread = Self { taken: Mutex::new(CpuSet::new()), unsettled: AtomicU32::new(others) };
        spread.take_cpu();
        spread
    }

    /// Moves one of the other threads to a CPU of its own, if it shares one and may use another. Its affinity
    /// stays what it was.
    pub fn settle(&self) {
        if let Some(taken) = self.take_cpu()
            && let Ok(allowed) = sched_getaffinity(None)
        {
            let mut free = allowed;
            (0..CpuSet::MAX_CPU).filter(|&cpu| taken.is_set(cpu)).for_each(|cpu| free.unset(cpu));
            // The kernel refuses an empty set, and has moved the thread when it accepts one.
            if sched_setaffinity(None, &free).is_ok() {
                self.take_cpu();
                // This fails only if the job has just lost all those CPUs, and then the kernel picks others.
                let _ = sched_setaffinity(None, &allowed);
            }
        }
        self.unsettled.fetch_sub(1, Relaxed);
    }

    /// Offers the caller's CPU until all have settled, since one that is queued there must run to leave it.
    pub fn make_way(&self) {
        let start = Instant::now();
        while self.unsettled.load(Relaxed) > 0 {
            thread::yield_now();
        }
        if start.elapsed() > LOST_SLICE {
            SKIPS_OWED.store(SKIPS_AFTER_LOST_SLICE, Relaxed);
        }
    }

    /// Returns all that are taken if the caller's is among them already.
    fn take_cpu(&self) -> Option<CpuSet> {
        let cpu = Some(sched_getcpu()).filter(|&cpu| cpu < CpuSet::MAX_CPU)?;
        let mut taken = self.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let is_shared = taken.is_set(cpu);
        taken.set(cpu);
        is_shared.then_some(*taken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_on_a_taken_cpu_takes_another_and_keeps_its_affinity() {
        let (allowed, spread) = (sched_getaffinity(None).unwrap(), Spread::new(1));
        spread.settle();
        spread.make_way();
        assert_eq!(spread.taken.lock().unwrap().count(), allowed.count().min(2));
        assert_eq!(sched_getaffinity(None).unwrap(), allowed);
    }
}
