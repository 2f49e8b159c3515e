//! Random supersteps against a sequential model. One job runs a whole batch; shrinking takes one per step.

mod bsplib;
mod program;
mod script;

use crate::configs::Config;
use crate::job::{Ended, Launcher};
use crate::report::Outcome;
use crate::suite::Launch;
use crate::transcript::{End, judge};
use crate::{DEFAULT_COUNTS, Test, build, random, rust};
use anyhow::{Result, anyhow, bail};
use program::Program;
use proptest::prelude::*;
use proptest::test_runner::TestError;
use std::fmt::Debug;
use std::iter::repeat_n;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Writes what an interpreter is to do and to expect, for so many processes.
type Script<P> = fn(&[P], usize) -> String;

pub fn tests(config: &'static Config) -> Vec<Test> {
    let mut tests = Vec::new();
    for count in config.counts(DEFAULT_COUNTS) {
        let in_c = build::Program::new(build::source("programs/interpreter.c"));
        for (name, interpreter) in [("model", in_c), ("rust/model", rust::program())] {
            let run = move || check(config, count, &interpreter, strategies, script::script);
            tests.push(Test::new(config.name, format!("{name}/p{count}"), run));
        }
        let interpreter = build::Program::new(build::source("programs/bsplib_interpreter.c"));
        let run = move || check(config, count, &interpreter, bsplib::strategies, bsplib::script);
        tests.push(Test::new(config.name, format!("bsplib_model/p{count}"), run));
    }
    tests
}

/// One strategy for each program of a batch.
fn strategies(p: usize, is_light: bool) -> Vec<BoxedStrategy<Program>> {
    let (largest, small_programs, floods) = if is_light { (1 << 17, 20, 1) } else { (usize::MAX, 100, 4) };
    let sizes = program::threshold_sizes().into_iter().filter(|&size| size < largest);
    repeat_n(program::crowded(p), small_programs)
        .chain(repeat_n(program::sparse(p), small_programs / 2))
        .chain(sizes.map(|size| program::around(size, p)))
        .chain(repeat_n(program::flooding(p), floods))
        .collect()
}

fn check<P: Debug>(
    config: &Config,
    count: u32,
    interpreter: &build::Program,
    strategies: fn(usize, bool) -> Vec<BoxedStrategy<P>>,
    script: Script<P>,
) -> Result<()> {
    let launcher = Launcher::new(config, count, &Launch::default(), interpreter)?;
    let p = count as usize;
    let mut runner = random::runner(count)?;
    let trees = strategies(p, config.light).into_iter().map(|strategy| strategy.new_tree(&mut runner));
    let mut trees: Vec<_> = trees.collect::<Result<_, _>>().map_err(|why| anyhow!("{why}"))?;
    let programs: Vec<P> = trees.iter().map(|tree| tree.current()).collect();

    let Some(Failure { program, why }) = run(&launcher, &script(&programs, p))? else { return Ok(()) };
    let Some(index) = program else { bail!("{why}") };
    let shrunk =
        runner.run_one(trees.swap_remove(index), |program| match run(&launcher, &script(&[program], p)) {
            Ok(None) => Ok(()),
            Ok(Some(failure)) => Err(TestCaseError::fail(failure.why)),
            Err(error) => Err(TestCaseError::reject(error.to_string())),
        });
    match shrunk {
        Err(TestError::Fail(why, smallest)) => bail!("{why}\nshrunk to {smallest:?}"),
        _ => bail!("{why}\nonly the whole batch fails, in {:?}", programs[index]),
    }
}

struct Failure {
    /// The one that was running, if any.
    program: Option<usize>,
    why: String,
}

fn run(launcher: &Launcher, script: &str) -> Result<Option<Failure>> {
    let input = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    std::fs::write(&input, script)?;
    let Ended { status, log } =
        launcher.start(&[&format!("--input={}", input.path().display())])?.wait(&[TIMEOUT])?;
    let Outcome::Failed(why) = judge(&log, status.map_or(End::TimedOut, End::Finished)) else {
        return Ok(None);
    };
    let program = log.lines().rev().find_map(|line| line.strip_prefix("@@ note program ")?.parse().ok());
    Ok(Some(Failure { program, why }))
}
