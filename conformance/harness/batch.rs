//! Runs the selected cases of a suite in as few jobs as possible.

use crate::Test;
use crate::configs::Config;
use crate::job::{Ended, Launcher};
use crate::report::Outcome;
use crate::suite::{Case, Suite};
use crate::transcript::{End, judge};
use anyhow::{Result, ensure};
use std::sync::{Arc, LazyLock};

/// Cases that can share a job.
struct Batch {
    config: &'static Config,
    suite: Arc<Suite>,
    count: u32,
    cases: Vec<Case>,
}

/// A test for each selected case and process count. The first test of a batch runs all of it.
pub fn tests(config: &'static Config, suite: &Arc<Suite>, is_selected: impl Fn(&str) -> bool) -> Vec<Test> {
    let name = |case: &Case, count| format!("{}/{}/p{count}", suite.name, case.name);
    let applies = |case: &&Case| case.on.is_empty() || case.on.iter().any(|word| config.answers_to(word));

    let mut batches: Vec<Batch> = Vec::new();
    for case in suite.cases.iter().filter(applies) {
        for count in config.counts(&case.counts) {
            if !is_selected(&format!("{}/{}", config.name, name(case, count))) {
                continue;
            }
            match batches
                .iter_mut()
                .find(|batch| batch.count == count && batch.cases[0].launch == case.launch)
            {
                Some(batch) => batch.cases.push(case.clone()),
                None => {
                    batches.push(Batch { config, suite: suite.clone(), count, cases: vec![case.clone()] })
                }
            }
        }
    }

    let mut tests = Vec::new();
    for batch in batches {
        let names: Vec<String> = batch.cases.iter().map(|case| name(case, batch.count)).collect();
        let outcomes = Arc::new(LazyLock::new(move || batch.run()));
        tests.extend(names.into_iter().enumerate().map(|(index, name)| {
            let outcomes = Arc::clone(&outcomes);
            Test { group: config.name, name, run: Box::new(move || outcomes[index].clone()) }
        }));
    }
    tests
}

impl Batch {
    fn run(&self) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        while outcomes.len() < self.cases.len() {
            match self.run_job(&self.cases[outcomes.len()..]) {
                Ok(more) => outcomes.extend(more),
                Err(error) => outcomes.resize(self.cases.len(), Err(error).into()),
            }
        }
        outcomes
    }

    /// Starts a job for `cases`, and returns the outcomes of those that it got to: at least one.
    fn run_job(&self, cases: &[Case]) -> Result<Vec<Outcome>> {
        let launcher = Launcher::new(self.config, self.count, &cases[0].launch, &self.suite.program)?;
        let names: Vec<&str> = cases.iter().map(|case| case.name.as_str()).collect();
        let timeouts: Vec<_> = cases.iter().map(|case| case.timeout).collect();
        let Ended { status, mut log } = launcher.start(&names)?.wait(&timeouts)?;
        if self.suite.may_warn {
            log = log.split_inclusive('\n').filter(|line| !line.contains(": warning: process ")).collect();
        }

        let mut outcomes = Vec::new();
        if self.suite.program.has_main {
            outcomes.push(judge(&log, status.map_or(End::TimedOut, End::Finished)));
        } else {
            let texts: Vec<&str> = log.split("\n@@ begin ").skip(1).collect();
            ensure!(!texts.is_empty(), "no case began under {}\n{log}", launcher.command_line());
            ensure!(texts.len() <= cases.len(), "main ran more than once\n{log}");
            for (index, text) in texts.iter().enumerate() {
                let end = match (text.contains("\n@@ end "), index + 1 == texts.len()) {
                    (true, false) => End::Returned,
                    (true, true) => status.map_or(End::TimedOut, End::Finished),
                    (false, _) => status.map_or(End::TimedOut, End::Died),
                };
                outcomes.push(judge(text.strip_prefix(names[index]).unwrap_or(text), end));
            }
        }
        for (outcome, name) in outcomes.iter_mut().zip(names) {
            if let Outcome::Failed(why) = outcome {
                *why += &format!("\nrepeat with: {} {name}", launcher.command_line());
            }
        }
        Ok(outcomes)
    }
}
