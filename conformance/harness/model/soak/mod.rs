//! `make soak`: the models' random programs with fresh seeds, on a machine that treats them badly.
//! `docs/stress.md` is its manual.

mod havoc;
pub mod verdict;

use super::{INTERPRETERS, Interpreter, Sample, TIMEOUT};
use crate::configs::{self, Config};
use crate::job::Launcher;
use crate::suite::Launch;
use crate::{guest, kills, random};
use anyhow::{Context, Result};
use havoc::Havoc;
use std::env;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use verdict::Verdict;

const ROWS: &str =
    "pthread shm shm-denied mpirma-openmpi mpimsg-openmpi hybrid-openmpi ibverbs hybrid-ibverbs";
/// The engines change their way of meeting above 8 processes.
const COUNTS: &[u32] = &[2, 2, 3, 3, 4, 7, 9, 17];
const COUNTS_IN_GUEST: &[u32] = &[2, 3];
const PROGRAMS_PER_JOB: usize = 30;
/// The guest lives for an hour.
const GUEST_SHIFT: Duration = Duration::from_secs(45 * 60);

/// A configuration and its totals.
struct Row {
    config: &'static Config,
    time: Duration,
    right: usize,
    /// Those of them that got over a refusal.
    recovered: usize,
    out_of_memory: usize,
    failures: Vec<u32>,
}

impl Row {
    /// Builds what its jobs need, so that this does not count as their time.
    fn new(name: &str) -> Result<Self> {
        let config = configs::ALL.iter().find(|config| config.name == name);
        let config = config.with_context(|| format!("there is no configuration {name}"))?;
        for interpreter in INTERPRETERS {
            Launcher::new(config, 1, &Launch::default(), &(interpreter.program)())?;
        }
        Ok(Self {
            config,
            time: Duration::ZERO,
            right: 0,
            recovered: 0,
            out_of_memory: 0,
            failures: Vec::new(),
        })
    }

    fn run(&mut self, seed: u32, library: &Path) -> Result<()> {
        let start = Instant::now();
        match run_job(self.config, seed, library)? {
            Verdict::Right { was_refused } => {
                self.right += 1;
                self.recovered += usize::from(was_refused);
            }
            Verdict::OutOfMemory => self.out_of_memory += 1,
            Verdict::Wrong(why) => {
                println!("FAILED: {why}\nrepeat it by: {}", self.command(seed));
                self.failures.push(seed);
            }
        }
        self.time += start.elapsed();
        Ok(())
    }

    fn command(&self, seed: u32) -> String {
        format!("make soak ROWS={} SEED={seed}", self.config.name)
    }
}

pub fn run(minutes: &str) -> Result<ExitCode> {
    let duration =
        Duration::try_from_secs_f64(minutes.parse::<f64>().context("MINUTES is no number")? * 60.0)?;
    let seed = env::var("LPF_SOAK_SEED").ok().filter(|seed| !seed.is_empty());
    let seed: Option<u32> = seed.map(|seed| seed.parse()).transpose().context("SEED is no number")?;
    let names = env::var("LPF_SOAK_ROWS").ok().filter(|names| !names.trim().is_empty());
    let outcome = soak(names.as_deref().unwrap_or(ROWS), duration, seed);
    guest::shut_down();
    let rows = outcome?;

    println!(
        "{:<20}{:>9}{:>7}{:>7}{:>11}{:>15}{:>8}",
        "configuration", "seconds", "jobs", "right", "recovered", "out of memory", "failed"
    );
    for Row { config, time, right, recovered, out_of_memory, failures } in &rows {
        let (name, seconds, failed) = (config.name, time.as_secs(), failures.len());
        let jobs = right + out_of_memory + failed;
        println!("{name:<20}{seconds:>9}{jobs:>7}{right:>7}{recovered:>11}{out_of_memory:>15}{failed:>8}");
    }
    let failures =
        Vec::from_iter(rows.iter().flat_map(|row| row.failures.iter().map(|&seed| row.command(seed))));
    failures.iter().for_each(|command| println!("FAILED: {command}"));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Gives each row the same time. A given seed is run until it fails, since timing is no part of it.
fn soak(names: &str, duration: Duration, seed: Option<u32>) -> Result<Vec<Row>> {
    let mut rows = names.split_whitespace().map(Row::new).collect::<Result<Vec<_>>>()?;
    let library = havoc::library()?;
    let (start, mut booted) = (Instant::now(), Instant::now());
    while start.elapsed() < duration && (seed.is_none() || rows.iter().all(|row| row.failures.is_empty())) {
        if booted.elapsed() > GUEST_SHIFT {
            guest::shut_down();
            booted = Instant::now();
        }
        let row = rows.iter_mut().min_by_key(|row| row.time).context("there is no row")?;
        row.run(seed.unwrap_or_else(|| RandomState::new().hash_one(()) as u32), &library)?;
    }
    Ok(rows)
}

/// The seed decides everything about the job.
fn run_job(config: &Config, seed: u32, library: &Path) -> Result<Verdict> {
    let mut runner = random::seeded(seed.into());
    let Interpreter { name, program, sample, .. } = random::pick(&mut runner, &INTERPRETERS);
    let count = random::pick(&mut runner, if config.guest { COUNTS_IN_GUEST } else { COUNTS });
    let havoc = Havoc::new(&mut runner, config);
    println!("{} seed {seed}: {name}, p = {count}{havoc}", config.name);

    let Sample { script, programs } = sample(&mut runner, count as usize, config.light, PROGRAMS_PER_JOB)?;
    let launch = Launch { before: havoc.command(library), ..Launch::default() };
    let launcher = Launcher::new(config, count, &launch, &program())?;
    let (mut job, _script) = super::start(&launcher, &script)?;
    let ended = havoc.attend(&mut job, &mut runner, TIMEOUT * 2)?;
    if let Some(orphan) = kills::orphan(&job)? {
        return Ok(Verdict::Wrong(format!("process {orphan} outlives its job")));
    }
    Ok(match verdict::judge(&ended) {
        Verdict::Wrong(why) => match super::running_program(&ended.log) {
            Some(index) => Verdict::Wrong(format!("{why}\nin {}", programs[index])),
            None => Verdict::Wrong(why),
        },
        verdict => verdict,
    })
}
