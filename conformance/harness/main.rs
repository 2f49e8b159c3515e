//! Runs the conformance suite against an installation. `docs/testing.md` is its manual.

mod batch;
mod build;
mod configs;
mod examples;
mod guest;
mod headers;
mod job;
mod kills;
mod lanes;
mod model;
mod probe;
mod profile;
mod random;
mod report;
mod rust;
mod selftest;
mod suite;
mod transcript;

use anyhow::Result;
use libtest_mimic::{Arguments, FormatSetting, Trial};
use report::{Outcome, Report};
use std::process::ExitCode;
use std::sync::Arc;

/// The process counts of a test that names none.
const DEFAULT_COUNTS: &[u32] = &[1, 2, 3, 7];

/// One line of the results. Its full name is `group/name`.
struct Test {
    group: &'static str,
    name: String,
    run: Box<dyn FnOnce() -> Outcome + Send>,
}

impl Test {
    fn new(group: &'static str, name: String, run: impl FnOnce() -> Result<()> + Send + 'static) -> Self {
        Self { group, name, run: Box::new(|| run().into()) }
    }
}

fn main() -> Result<ExitCode> {
    if let Ok(minutes) = std::env::var("LPF_SOAK_MINUTES") {
        return model::soak::run(&minutes);
    }
    let mut arguments = Arguments::from_args();
    // The trials only collect outcomes from the lanes, in order.
    arguments.test_threads = Some(1);
    if !arguments.list {
        arguments.format.get_or_insert(FormatSetting::Terse);
    }
    let is_selected =
        |name: &str| guest::admits(name) && !arguments.is_filtered_out(&Trial::test(name, || Ok(())));

    let mut suites = suite::discover()?;
    suites.push(rust::suite()?);
    let mut tests = headers::tests();
    for config in configs::ALL.iter().filter(|config| config.is_wanted()) {
        let mut row: Vec<_> =
            suites.iter().flat_map(|suite| batch::tests(config, suite, is_selected)).collect();
        row.extend(selftest::tests(config, is_selected)?);
        row.extend(model::tests(config));
        row.extend(examples::tests(config));
        row.extend(kills::test(config));
        row.extend(profile::tests(config));
        row.extend(probe::tests(config));
        row.extend(guest::tests(config));
        tests.extend(row.into_iter().filter(|test| guest::admits(&test.name)));
    }

    let report = Arc::new(Report::default());
    let (pending, workers) = lanes::start(tests, |name| !arguments.list && is_selected(name));
    let trials = pending.into_iter().map(|test| report.trial(test)).collect();
    let conclusion = libtest_mimic::run(&arguments, trials);
    workers.into_iter().for_each(|worker| worker.join().expect("a lane catches its tests' panics"));
    if !arguments.list {
        report.publish()?;
    }
    Ok(conclusion.exit_code())
}
