//! The one source of randomness, seeded so that every run is the same.

use anyhow::{Context, Result};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const DEFAULT_SEED: u64 = 1;

/// A runner whose stream depends on the seed and on `stream`.
pub fn runner(stream: u32) -> Result<TestRunner> {
    let seed = std::env::var("LPF_TEST_SEED").map_or(Ok(DEFAULT_SEED), |text| text.parse());
    let seed: u64 = seed.context("LPF_TEST_SEED is no number")?;
    Ok(seeded(seed ^ (u64::from(stream) << 48)))
}

pub fn pick<T: Clone>(runner: &mut TestRunner, choices: &[T]) -> T {
    choices[runner.rng().random_range(0..choices.len())].clone()
}

pub fn seeded(seed: u64) -> TestRunner {
    TestRunner::new(Config {
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        // Each step of shrinking starts a job, so time is the bound that matters.
        max_shrink_iters: 10_000,
        max_shrink_time: 30_000,
        ..Config::default()
    })
}
