//! Collects outcomes, and publishes them as a table and as JUnit XML.

use crate::lanes::Pending;
use anyhow::Result;
use libtest_mimic::{Completion, Trial};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone)]
pub enum Outcome {
    Passed,
    Failed(String),
    Skipped(String),
}

impl From<Result<()>> for Outcome {
    fn from(result: Result<()>) -> Self {
        result.map_or_else(|error| Self::Failed(format!("{error:#}")), |()| Self::Passed)
    }
}

struct Entry {
    group: &'static str,
    name: String,
    outcome: Outcome,
    time: Duration,
}

#[derive(Default)]
pub struct Report(Mutex<Vec<Entry>>);

impl Report {
    /// A trial that waits for a test and enters its outcome here.
    pub fn trial(self: &Arc<Self>, Pending { group, name, result }: Pending) -> Trial {
        let report = Arc::clone(self);
        Trial::ignorable_test(format!("{group}/{name}"), move || {
            let (outcome, time) = result.recv()?;
            let outcome = match outcome {
                Outcome::Skipped(reason) if std::env::var_os("CI").is_some() => {
                    Outcome::Failed(format!("CI allows no skip: {reason}"))
                }
                outcome => outcome,
            };
            let entry = Entry { group, name, outcome: outcome.clone(), time };
            report.0.lock().unwrap().push(entry);
            match outcome {
                Outcome::Passed => Ok(Completion::Completed),
                Outcome::Failed(why) => Err(why.into()),
                Outcome::Skipped(reason) => Ok(Completion::ignored_with(reason)),
            }
        })
    }

    pub fn publish(&self) -> Result<()> {
        let entries = self.0.lock().unwrap();
        for Entry { group, name, outcome, .. } in entries.iter() {
            if let Outcome::Skipped(reason) = outcome {
                println!("skipped {group}/{name}: {reason}");
            }
        }

        let mut junit = quick_junit::Report::new("conformance");
        println!("{:<24}{:>8}{:>8}{:>9}{:>9}", "configuration", "passed", "failed", "skipped", "seconds");
        for group in entries.chunk_by(|a, b| a.group == b.group) {
            let (passed, failed, skipped) = tally(group);
            let time: Duration = group.iter().map(|entry| entry.time).sum();
            println!("{:<24}{passed:>8}{failed:>8}{skipped:>9}{:>9.1}", group[0].group, time.as_secs_f64());
            let mut suite = TestSuite::new(group[0].group);
            suite.set_time(time).add_test_cases(group.iter().map(junit_case));
            junit.add_test_suite(suite);
        }
        let (passed, failed, skipped) = tally(&entries);
        println!("{passed} passed, {failed} failed, {skipped} skipped");

        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("conformance.xml");
        Ok(junit.serialize(File::create(path)?)?)
    }
}

/// How many passed, failed and were skipped.
fn tally(entries: &[Entry]) -> (usize, usize, usize) {
    entries.iter().fold((0, 0, 0), |(passed, failed, skipped), entry| match entry.outcome {
        Outcome::Passed => (passed + 1, failed, skipped),
        Outcome::Failed(_) => (passed, failed + 1, skipped),
        Outcome::Skipped(_) => (passed, failed, skipped + 1),
    })
}

fn junit_case(entry: &Entry) -> TestCase {
    let (mut status, text) = match &entry.outcome {
        Outcome::Passed => (TestCaseStatus::success(), ""),
        Outcome::Failed(why) => (TestCaseStatus::non_success(NonSuccessKind::Failure), why.as_str()),
        Outcome::Skipped(reason) => (TestCaseStatus::skipped(), reason.as_str()),
    };
    status.set_message(text.lines().next().unwrap_or_default()).set_description(text);
    let mut case = TestCase::new(&entry.name, status);
    case.set_classname(entry.group).set_time(entry.time);
    case
}
