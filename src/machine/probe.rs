//! The timed supersteps.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::bad_argument;
use crate::{Buffer, Context, Error, Result};

/// Each message size is this many times the one before.
const SIZE_STEP: usize = 4;
/// Per process and superstep. That is enough for small messages to outweigh the sync.
const MOST_MESSAGES: usize = 4096;
const QUICK_VOLUME: usize = 4 << 20;
/// What [`Plan::quick`] divides among the processes, which may all be on one host.
const QUICK_TOTAL_VOLUME: usize = 256 << 20;

/// What a [`Probe`] measures, and how thoroughly. All processes must have the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// The smallest message, in bytes. Sizes go up from it by factors of 4, to half of `max_volume`.
    pub word_size: usize,
    /// The most bytes that a process sends in one superstep.
    pub max_volume: usize,
    /// The least time that one timing should span.
    pub unit_period: Duration,
    /// The least number of supersteps in one timing.
    pub unit_supersteps: u32,
    /// The same for the timing of empty supersteps.
    pub barrier_supersteps: u32,
}

impl Plan {
    pub(super) fn quick(nprocs: usize) -> Self {
        Self {
            word_size: 8,
            max_volume: (QUICK_TOTAL_VOLUME / nprocs).clamp(1 << 10, QUICK_VOLUME),
            unit_period: Duration::from_micros(20),
            unit_supersteps: 2,
            barrier_supersteps: 16,
        }
    }

    /// The sizes to measure, in ascending order.
    ///
    /// # Errors
    /// If the volume does not hold two words, or a word is empty.
    pub fn message_sizes(&self) -> Result<Vec<usize>> {
        let Self { word_size, max_volume, .. } = *self;
        if !(1..=max_volume / 2).contains(&word_size) {
            let text =
                format_args!("the word size {word_size} is not from 1 to half the volume {max_volume}");
            return Err(bad_argument(text));
        }
        let sizes = std::iter::successors(Some(word_size), |size| size.checked_mul(SIZE_STEP));
        Ok(sizes.take_while(|&size| size <= max_volume / 2).collect())
    }
}

/// One measurement of everything, for [`Machine::from_samples`](super::Machine::from_samples).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub(super) barrier: f64,
    pub(super) memcpy: f64,
    /// g and l for each size.
    pub(super) sizes: Vec<(f64, f64)>,
}

impl Sample {
    /// One that was read from a file may hold anything.
    pub(super) fn is_valid(&self, sizes: usize) -> bool {
        let mut times = self.sizes.iter().flat_map(|&(g, l)| [g, l]).chain([self.barrier, self.memcpy]);
        self.sizes.len() == sizes && times.all(|time| time.is_normal() && time > 0.0)
    }
}

/// A kind of superstep, and how many of them are timed together.
#[derive(Clone, Copy)]
struct Trial {
    size: usize,
    messages: usize,
    repeats: u32,
}

/// A measurement in progress. Its calls are collective, and each ends many supersteps.
///
/// For each message size it times supersteps in which every process puts one message, and supersteps in
/// which it spreads many over all others. The slope between the two is g, and the rest is l.
///
/// ```
/// use lpf::machine::{Machine, Plan, Probe};
///
/// let unit_period = std::time::Duration::from_micros(10);
/// let plan = Plan { word_size: 64, max_volume: 4096, unit_period, unit_supersteps: 4, barrier_supersteps: 4 };
/// lpf::run_threads(2, |cx| {
///     let mut probe = Probe::new(cx, &plan)?;
///     let samples = (0..6).map(|_| probe.sample(cx)).collect::<lpf::Result<Vec<_>>>()?;
///     let machine = Machine::from_samples(cx.engine(), cx.nprocs(), &plan, &samples, 0.95)?;
///     assert!(machine.sizes()[0].g.interval.is_some());
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
pub struct Probe {
    source: Buffer<u8>,
    target: Buffer<u8>,
    /// The empty superstep, and then for each size one message and many.
    trials: Vec<Trial>,
}

impl Probe {
    /// Makes the buffers, and warms up.
    ///
    /// # Errors
    /// If the plan is not valid, memory runs out or a sync fails.
    ///
    /// # Cost
    /// Twice `max_volume` of memory, and about the time of a sample.
    pub fn new(cx: &mut Context, plan: &Plan) -> Result<Self> {
        let mut trials = vec![Trial { size: 0, messages: 0, repeats: plan.barrier_supersteps }];
        for size in plan.message_sizes()? {
            let counts = [1, (plan.max_volume / size).min(MOST_MESSAGES)];
            trials.extend(counts.map(|messages| Trial { size, messages, repeats: plan.unit_supersteps }));
        }
        let (source, target) = (cx.local(touched(plan.max_volume)?), cx.buffer(touched(plan.max_volume)?));
        let mut probe = Self { source, target, trials };

        // The first superstep of a kind pays for mappings and connections, so only the second one counts.
        let mut times = Vec::new();
        for &trial in &probe.trials {
            probe.superstep(cx, trial)?;
            times.push(probe.time(cx, Trial { repeats: 1, ..trial })?);
        }
        cx.allreduce_slice(&mut times[..], f64::max)?;
        for (trial, time) in probe.trials.iter_mut().zip(times) {
            trial.repeats = trial.repeats.max((plan.unit_period.as_secs_f64() / time).ceil() as u32).max(1);
        }
        Ok(probe)
    }

    /// Times every kind of superstep once. All processes get the same sample: that of the slowest.
    ///
    /// # Errors
    /// If a sync fails.
    ///
    /// # Cost
    /// Two timings for each size, as the plan says.
    pub fn sample(&mut self, cx: &mut Context) -> Result<Sample> {
        let mut times = vec![self.time_memcpy(cx)?];
        for &trial in &self.trials {
            times.push(self.time(cx, trial)?);
        }
        cx.allreduce_slice(&mut times[..], f64::max)?;
        let (memcpy, barrier) = (times[0], times[1]);
        let pairs = self.trials[1..].chunks(2).zip(times[2..].chunks(2));
        let sizes = pairs.map(|(trials, times)| fit(trials[1], barrier, times[0], times[1])).collect();
        Ok(Sample { barrier, memcpy, sizes })
    }

    fn time(&self, cx: &mut Context, trial: Trial) -> Result<f64> {
        cx.sync()?;
        let start = Instant::now();
        (0..trial.repeats).try_for_each(|_| self.superstep(cx, trial))?;
        Ok(seconds_since(start) / f64::from(trial.repeats))
    }

    fn superstep(&self, cx: &mut Context, Trial { size, messages, .. }: Trial) -> Result {
        let (pid, nprocs) = (cx.pid(), cx.nprocs());
        let mut distance = 0;
        // Downwards, since requests that continue each other would travel as one.
        for message in (0..messages).rev() {
            distance = if distance + 1 < nprocs { distance + 1 } else { 1 };
            let to = if pid + distance < nprocs { pid + distance } else { pid + distance - nprocs };
            let bytes = message * size..(message + 1) * size;
            cx.hpput(self.source.at(bytes.clone()), to, self.target.at(bytes))?;
        }
        cx.sync()
    }

    fn time_memcpy(&mut self, cx: &mut Context) -> Result<f64> {
        cx.sync()?;
        let start = Instant::now();
        std::hint::black_box(self.target.view_mut(cx)).copy_from_slice(self.source.view(cx));
        Ok(seconds_since(start) / self.source.len() as f64)
    }
}

/// Memory whose pages exist, as those of a program's data do.
fn touched(len: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| Error::out_of_memory(format_args!("a probe of {len} bytes")))?;
    bytes.resize(len, 1);
    Ok(bytes)
}

/// Positive, however coarse the clock.
fn seconds_since(start: Instant) -> f64 {
    start.elapsed().max(Duration::from_nanos(1)).as_secs_f64()
}

/// g and l from the times of supersteps with no message, with one, and with the `many` of `trial`.
fn fit(trial: Trial, none: f64, one: f64, many: f64) -> (f64, f64) {
    let (size, messages) = (trial.size as f64, trial.messages as f64);
    // If noise hides the slope, the whole time bounds it from above.
    let g = if many > one { (many - one) / ((messages - 1.0) * size) } else { many / (messages * size) };
    (g, (one - g * size).max(none))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_finds_g_and_l_and_keeps_them_positive() {
        let trial = Trial { size: 8, messages: 4, repeats: 1 };
        let time = |messages: f64| 100.0 + 2.0 * 8.0 * messages;
        assert_eq!(fit(trial, 90.0, time(1.0), time(4.0)), (2.0, 100.0));
        assert_eq!(fit(trial, 90.0, 96.0, 64.0), (2.0, 90.0));
    }

    #[test]
    fn a_plan_needs_room_for_two_words() {
        let sizes = |word_size, max_volume| Plan { word_size, max_volume, ..Plan::quick(1) }.message_sizes();
        assert_eq!(sizes(3, 100), Ok(vec![3, 12, 48]));
        assert_eq!(sizes(usize::MAX / 2, usize::MAX), Ok(vec![usize::MAX / 2]));
        assert!(sizes(0, 100).is_err() && sizes(51, 100).is_err());
    }
}
