//! Random supersteps against a sequential model. One job runs a whole batch; shrinking takes one per step.

mod bsplib;
mod program;
mod script;
pub mod soak;

use crate::configs::{Config, PTHREAD};
use crate::job::{Ended, Job, Launcher};
use crate::report::Outcome;
use crate::suite::Launch;
use crate::transcript::{End, judge};
use crate::{DEFAULT_COUNTS, Test, build, random, rust};
use anyhow::{Result, anyhow, bail};
use program::Program;
use proptest::prelude::*;
use proptest::test_runner::{Reason, TestError, TestRunner};
use std::fmt::Debug;
use std::iter::repeat_n;
use std::time::Duration;
use tempfile::NamedTempFile;

const TIMEOUT: Duration = Duration::from_secs(60);

/// A kind of random program.
trait Model: Debug + Sized {
    /// One strategy for each program of a batch.
    fn strategies(p: usize, is_light: bool) -> Vec<BoxedStrategy<Self>>;
    /// Writes what an interpreter is to do and to expect.
    fn script(programs: &[Self], p: usize) -> String;
}

/// A program that runs the scripts of one model.
#[derive(Clone, Copy)]
struct Interpreter {
    name: &'static str,
    program: fn() -> build::Program,
    check: fn(&Config, u32, &build::Program) -> Result<()>,
    sample: fn(&mut TestRunner, usize, bool, usize) -> Result<Sample>,
}

impl Interpreter {
    const fn of<P: Model>(name: &'static str, program: fn() -> build::Program) -> Self {
        Self { name, program, check: check::<P>, sample: sample::<P> }
    }
}

const INTERPRETERS: [Interpreter; 3] = [
    Interpreter::of::<Program>("model", || build::Program::new(build::source("programs/interpreter.c"))),
    Interpreter::of::<Program>("rust/model", rust::program),
    Interpreter::of::<bsplib::Program>("bsplib_model", || {
        build::Program::new(build::source("programs/bsplib_interpreter.c"))
    }),
];

pub fn tests(config: &'static Config) -> Vec<Test> {
    let mut tests = Vec::from_iter((config.name == PTHREAD.name).then(|| soak::verdict::test(config.name)));
    for count in config.counts(DEFAULT_COUNTS) {
        for Interpreter { name, program, check, .. } in INTERPRETERS {
            tests.push(Test::new(config.name, format!("{name}/p{count}"), move || {
                check(config, count, &program())
            }));
        }
    }
    tests
}

impl Model for Program {
    fn strategies(p: usize, is_light: bool) -> Vec<BoxedStrategy<Program>> {
        let (largest, small_programs, floods) =
            if is_light { (1 << 17, 20, 1) } else { (usize::MAX, 100, 4) };
        let sizes = program::threshold_sizes().into_iter().filter(|&size| size < largest);
        repeat_n(program::crowded(p), small_programs)
            .chain(repeat_n(program::sparse(p), small_programs / 2))
            .chain(sizes.map(|size| program::around(size, p)))
            .chain(repeat_n(program::flooding(p), floods))
            .collect()
    }

    fn script(programs: &[Self], p: usize) -> String {
        script::script(programs, p)
    }
}

impl Model for bsplib::Program {
    fn strategies(p: usize, is_light: bool) -> Vec<BoxedStrategy<Self>> {
        bsplib::strategies(p, is_light)
    }

    fn script(programs: &[Self], p: usize) -> String {
        bsplib::script(programs, p)
    }
}

/// Some programs as a script, and each for a reader.
struct Sample {
    script: String,
    programs: Vec<String>,
}

fn sample<P: Model>(runner: &mut TestRunner, p: usize, is_light: bool, count: usize) -> Result<Sample> {
    let strategies = P::strategies(p, is_light);
    let programs = (0..count).map(|_| Ok(random::pick(runner, &strategies).new_tree(runner)?.current()));
    let programs: Vec<P> = programs.collect::<Result<_, Reason>>().map_err(|why| anyhow!("{why}"))?;
    let readable = programs.iter().map(|program| format!("{program:?}")).collect();
    Ok(Sample { script: P::script(&programs, p), programs: readable })
}

fn check<P: Model>(config: &Config, count: u32, interpreter: &build::Program) -> Result<()> {
    let launcher = Launcher::new(config, count, &Launch::default(), interpreter)?;
    let p = count as usize;
    let mut runner = random::runner(count)?;
    let trees = P::strategies(p, config.light).into_iter().map(|strategy| strategy.new_tree(&mut runner));
    let mut trees: Vec<_> = trees.collect::<Result<_, _>>().map_err(|why| anyhow!("{why}"))?;
    let programs: Vec<P> = trees.iter().map(|tree| tree.current()).collect();

    let Some(Failure { program, why }) = run(&launcher, &P::script(&programs, p))? else { return Ok(()) };
    let Some(index) = program else { bail!("{why}") };
    let shrunk =
        runner.run_one(trees.swap_remove(index), |program| match run(&launcher, &P::script(&[program], p)) {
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
    let (mut job, _script) = start(launcher, script)?;
    let Ended { status, log } = job.wait(&[TIMEOUT])?;
    let Outcome::Failed(why) = judge(&log, status.map_or(End::TimedOut, End::Finished)) else {
        return Ok(None);
    };
    Ok(Some(Failure { program: running_program(&log), why }))
}

/// The file holds the script, and must outlive the job.
fn start(launcher: &Launcher, script: &str) -> Result<(Job, NamedTempFile)> {
    let input = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    std::fs::write(&input, script)?;
    Ok((launcher.start(&[&format!("--input={}", input.path().display())])?, input))
}

fn running_program(log: &str) -> Option<usize> {
    log.lines().rev().find_map(|line| line.strip_prefix("@@ note program ")?.parse().ok())
}
