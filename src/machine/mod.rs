//! Measures the machine's g and l. `lpfrun -probe` and `lpfprobe` use the same code.
//!
//! [`Context::probe`] is all that most programs need. A [`Probe`] takes samples one at a time.

mod estimate;
mod probe;

use std::time::{Duration, Instant};

use serde::{Deserialize, Deserializer, Serialize};

pub use estimate::Estimate;
pub use probe::{Plan, Probe, Sample};

use crate::{Context, Result};

/// More would narrow the intervals by less than the machine changes from one run to the next.
const MOST_SAMPLES: usize = 1000;
const USUAL_CONFIDENCE: f64 = 0.95;

/// What supersteps cost among a number of processes. All times are in seconds.
///
/// ```
/// let machines = lpf::run_threads(2, |cx| cx.probe(std::time::Duration::ZERO))?;
/// assert_eq!(machines[0].nprocs, 2);
/// assert!(machines[0].barrier.median > 0.0);
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The engine's name.
    pub engine: String,
    /// The number of processes that took part.
    pub nprocs: usize,
    /// The number of samples behind each estimate.
    pub samples: usize,
    /// The probability that an estimate's interval holds the true median.
    pub confidence: f64,
    /// The time of an empty superstep.
    pub barrier: Estimate,
    /// The time per byte of a local copy, while all processes copy.
    pub memcpy: Estimate,
    /// By ascending message size, and never empty.
    #[serde(deserialize_with = "ascending")]
    sizes: Vec<Costs>,
}

/// A machine that is read from a file may hold anything.
fn ascending<'a, D: Deserializer<'a>>(deserializer: D) -> Result<Vec<Costs>, D::Error> {
    let sizes = Vec::<Costs>::deserialize(deserializer)?;
    if sizes.is_empty() || !sizes.is_sorted_by(|a, b| a.message_size < b.message_size) {
        return Err(serde::de::Error::custom(
            "`sizes` must hold at least one message size, in ascending order",
        ));
    }
    Ok(sizes)
}

/// The costs of supersteps whose messages have one size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// In bytes.
    pub message_size: usize,
    /// The time per byte of the h-relation.
    pub g: Estimate,
    /// The time per superstep.
    pub l: Estimate,
}

impl Machine {
    /// The time per byte, with messages of at least `message_size` bytes. It is positive.
    ///
    /// ```
    /// let machine = &lpf::run_threads(2, |cx| cx.probe(std::time::Duration::ZERO))?[0];
    /// let h = 1e6;
    /// println!("{} s to move 1 MB in pages", h * machine.g(4096) + machine.l(4096));
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn g(&self, message_size: usize) -> f64 {
        self.costs_at(message_size).g.median
    }

    /// The time per superstep, with messages of at least `message_size` bytes. It is positive.
    ///
    /// ```
    /// let machine = &lpf::run_threads(2, |cx| cx.probe(std::time::Duration::ZERO))?[0];
    /// assert!(machine.l(8) > 0.0);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn l(&self, message_size: usize) -> f64 {
        self.costs_at(message_size).l.median
    }

    /// The sizes that were measured, in ascending order.
    ///
    /// ```
    /// let machine = &lpf::run_threads(2, |cx| cx.probe(std::time::Duration::ZERO))?[0];
    /// assert_eq!(machine.sizes()[0].message_size, 8);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn sizes(&self) -> &[Costs] {
        &self.sizes
    }

    /// The largest size measured that is not above `message_size`, or else the smallest.
    fn costs_at(&self, message_size: usize) -> &Costs {
        self.sizes.iter().rfind(|costs| costs.message_size <= message_size).unwrap_or(&self.sizes[0])
    }

    /// Sums up the samples that `nprocs` processes took by `plan`.
    ///
    /// # Errors
    /// If there is no sample, if one does not fit the plan, or if `confidence` is not between 0 and 1.
    ///
    /// # Cost
    /// O(n log n) for n samples.
    pub fn from_samples(
        engine: &str,
        nprocs: usize,
        plan: &Plan,
        samples: &[Sample],
        confidence: f64,
    ) -> Result<Self> {
        let message_sizes = plan.message_sizes()?;
        if samples.is_empty() || samples.iter().any(|sample| !sample.is_valid(message_sizes.len())) {
            return Err(bad_argument("there are no samples, or some that were not taken by this plan"));
        }
        if !(confidence > 0.0 && confidence < 1.0) {
            return Err(bad_argument(format_args!("the confidence {confidence} is not between 0 and 1")));
        }
        let estimate =
            |value: &dyn Fn(&Sample) -> f64| Estimate::of(samples.iter().map(value).collect(), confidence);
        let costs = |(index, message_size): (usize, usize)| Costs {
            message_size,
            g: estimate(&|sample| sample.sizes[index].0),
            l: estimate(&|sample| sample.sizes[index].1),
        };
        Ok(Self {
            engine: engine.to_owned(),
            nprocs,
            samples: samples.len(),
            confidence,
            barrier: estimate(&|sample| sample.barrier),
            memcpy: estimate(&|sample| sample.memcpy),
            sizes: message_sizes.into_iter().enumerate().map(costs).collect(),
        })
    }
}

fn bad_argument(text: impl std::fmt::Display) -> crate::Error {
    crate::Error::new(crate::ErrorKind::Argument, text)
}

impl Context {
    /// Measures g and l among the processes of this section, for messages from 8 bytes to 2 MiB (less above
    /// 64 processes). All call it, and all get the same result. Queued requests stay queued.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// lpf::run(|cx| {
    ///     let machine = cx.probe(Duration::from_millis(10))?;
    ///     // One sync costs as much as this many bytes, so smaller supersteps are worth merging.
    ///     let break_even = machine.l(4096) / machine.g(4096);
    ///     assert_eq!(cx.broadcast(0, break_even)?, break_even);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a sync would fail, or memory runs out.
    ///
    /// # Cost
    /// About `time`: at least one sample, which takes some 200 supersteps, and at most 1000 samples. Each
    /// process needs up to 8 MiB meanwhile.
    pub fn probe(&mut self, time: Duration) -> Result<Machine> {
        let deadline = Instant::now().checked_add(time);
        self.nested(|cx| {
            let plan = Plan::quick(cx.nprocs());
            let (mut probe, mut samples) = (Probe::new(cx, &plan)?, Vec::new());
            loop {
                samples.push(probe.sample(cx)?);
                let is_late = deadline.is_some_and(|deadline| Instant::now() >= deadline);
                if cx.allreduce(u8::from(is_late), u8::max)? != 0 || samples.len() == MOST_SAMPLES {
                    return Machine::from_samples(
                        cx.engine(),
                        cx.nprocs(),
                        &plan,
                        &samples,
                        USUAL_CONFIDENCE,
                    );
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_has_the_costs_of_the_next_smaller_one_measured() {
        let plan = Plan { max_volume: 256, ..Plan::quick(1) };
        let sample = Sample { barrier: 1.0, memcpy: 1.0, sizes: vec![(3.0, 4.0), (2.0, 5.0), (1.0, 6.0)] };
        let machine = Machine::from_samples("shm", 2, &plan, &[sample], 0.9).unwrap();
        assert_eq!([0, 8, 31, 32, 128, usize::MAX].map(|size| machine.g(size)), [3., 3., 3., 2., 1., 1.]);
        assert_eq!(machine.l(100), 5.0);
    }

    #[test]
    fn a_file_whose_sizes_are_missing_or_out_of_order_is_refused() {
        let plan = Plan { max_volume: 64, ..Plan::quick(1) };
        let sample = Sample { barrier: 1.0, memcpy: 1.0, sizes: vec![(3.0, 4.0), (2.0, 5.0)] };
        let machine = Machine::from_samples("shm", 2, &plan, &[sample], 0.5).unwrap();
        let reread = |order: &[usize]| {
            let sizes = order.iter().map(|&index| machine.sizes[index]).collect();
            let text = serde_json::to_string(&Machine { sizes, ..machine.clone() }).unwrap();
            serde_json::from_str::<Machine>(&text).ok()
        };
        assert_eq!([reread(&[]), reread(&[1, 0]), reread(&[0, 1])], [None, None, Some(machine.clone())]);
    }

    #[test]
    fn all_processes_measure_the_same_and_keep_their_requests() {
        let machines = crate::run_threads(3, |cx| {
            let landing = cx.buffer(vec![0u8]);
            cx.put(&[7], (cx.pid() + 1) % 3, landing.at(0))?;
            let machine = cx.probe(Duration::from_millis(cx.pid() as u64))?;
            assert_eq!(landing.view(cx), [0]);
            cx.sync()?;
            assert_eq!(landing.view(cx), [7]);
            Ok(machine)
        })
        .unwrap();
        assert!(machines.iter().all(|machine| *machine == machines[0]));
        assert!(machines[0].sizes().iter().all(|costs| costs.g.median > 0.0 && costs.l.median > 0.0));
        assert_eq!(machines[0].sizes().last().unwrap().message_size, 2 << 20);
    }
}
