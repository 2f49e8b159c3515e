//! `lpfprobe`: measures g and l for each message size.

mod checkpoint;
mod job;
mod options;
mod plot;
mod table;

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::checkpoint::Checkpoint;
use crate::job::Order;
use crate::options::Options;

fn main() -> ExitCode {
    let options = Options::read(std::env::args_os());
    let outcome = options.order.as_deref().map_or_else(|| probe(&options), job::obey);
    if let Err(error) = &outcome {
        // In one write, since every process of a job may have something to say.
        let _ = io::stderr().write_all(format!("lpfprobe: {error:#}\n").as_bytes());
    }
    ExitCode::from(u8::from(outcome.is_err()))
}

fn probe(options: &Options) -> Result<()> {
    let plan = options.plan();
    plan.message_sizes()?;
    let earlier = options.checkpoint.as_deref().map(Checkpoint::load).transpose()?.flatten();
    let cannot_write = |path| format!("cannot write {path:?}");
    for path in options.json.iter().chain(&options.plot) {
        File::options().create(true).append(true).open(path).with_context(|| cannot_write(path))?;
    }

    let checkpoint = if options.view {
        earlier.context("the checkpoint does not exist")?
    } else {
        let mut checkpoint =
            earlier.unwrap_or(Checkpoint { plan: plan.clone(), team: None, samples: Vec::new() });
        ensure!(checkpoint.plan == plan, "the checkpoint was made with other options: {:?}", checkpoint.plan);
        measure(options, &mut checkpoint)?;
        checkpoint
    };

    let (team, machine) = checkpoint.machine(options.confidence)?;
    let title =
        format!("{team}: medians of {} samples, with {}% intervals", machine.samples, percent(&machine));
    if let Some(path) = &options.json {
        fs::write(path, serde_json::to_string_pretty(&machine)? + "\n")
            .with_context(|| cannot_write(path))?;
    }
    if let Some(path) = &options.plot {
        fs::write(path, plot::svg(&title, &machine)?).with_context(|| cannot_write(path))?;
    }
    Ok(table::write(&mut io::stdout(), &title, &machine)?)
}

fn percent(machine: &lpf::machine::Machine) -> f32 {
    (machine.confidence * 100.0) as f32
}

/// Takes the samples that are missing. Those of a job that fails are kept too.
fn measure(options: &Options, checkpoint: &mut Checkpoint) -> Result<()> {
    let save = |checkpoint: &Checkpoint| options.checkpoint.iter().try_for_each(|path| checkpoint.save(path));
    let wanted = options.number_of_samples as usize;
    let samples = wanted.saturating_sub(checkpoint.samples.len());
    if samples == 0 {
        return Ok(());
    }
    save(checkpoint)?;
    let order = Order { plan: checkpoint.plan.clone(), samples, team: checkpoint.team.clone() };
    let bar = ProgressBar::new(wanted as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} samples, {eta} left")?)
        .with_position(checkpoint.samples.len() as u64)
        .with_finish(ProgressFinish::AndClear);

    let mut saved = Instant::now();
    let outcome = job::run(options, &order, |team, sample| {
        checkpoint.team = Some(team);
        checkpoint.samples.push(sample);
        bar.inc(1);
        if saved.elapsed() >= Duration::from_secs(options.checkpoint_interval) {
            save(checkpoint)?;
            saved = Instant::now();
        }
        Ok(())
    });
    outcome.and(save(checkpoint))
}
