//! Medians with confidence intervals. Timings have long tails, so nothing is assumed of their distribution.

use serde::{Deserialize, Serialize};

/// The median of some samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The value to use.
    pub median: f64,
    /// The ends of its confidence interval. `None` if the samples are too few: 95% takes six.
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    pub(super) fn of(mut values: Vec<f64>, confidence: f64) -> Self {
        values.sort_unstable_by(f64::total_cmp);
        let n = values.len();
        Self {
            median: values[(n - 1) / 2].midpoint(values[n / 2]),
            interval: outliers(n, confidence).map(|outside| (values[outside], values[n - 1 - outside])),
        }
    }
}

/// How many of `n` sorted samples can lie outside the interval, at each end. The number of samples below the
/// true median is binomial, and the interval misses if that number is in either tail.
fn outliers(n: usize, confidence: f64) -> Option<usize> {
    let (mut log_chance, mut tail) = (-(n as f64) * std::f64::consts::LN_2, 0.0);
    let within_tail = |below: &usize| {
        tail += log_chance.exp();
        log_chance += ((n - below) as f64 / (below + 1) as f64).ln();
        2.0 * tail <= 1.0 - confidence
    };
    (0..n / 2).take_while(within_tail).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_ranks(n: u32, confidence: f64) -> Estimate {
        Estimate::of((1..=n).rev().map(f64::from).collect(), confidence)
    }

    #[test]
    fn intervals_have_the_ranks_of_the_sign_test() {
        assert_eq!(of_ranks(1, 0.95), Estimate { median: 1.0, interval: None });
        assert_eq!(of_ranks(5, 0.95), Estimate { median: 3.0, interval: None });
        assert_eq!(of_ranks(6, 0.95), Estimate { median: 3.5, interval: Some((1.0, 6.0)) });
        assert_eq!(of_ranks(10, 0.95).interval, Some((2.0, 9.0)));
        assert_eq!(of_ranks(100, 0.95).interval, Some((40.0, 61.0)));
        assert_eq!(of_ranks(100, 0.99).interval, Some((37.0, 64.0)));
        assert_eq!(of_ranks(10_000, 0.95).interval, Some((4902.0, 5099.0)));
    }
}
