//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, value_parser};
use lpf::machine::Plan;

/// Measures g and l for each message size. It starts its own job with lpfrun.
#[derive(Parser)]
#[command(
    name = "lpfprobe",
    version,
    override_usage = "lpfprobe [--engine=<e>] [--lpfrun<option>[=<value>]]... [options]",
    after_help = "--lpfrun<option>[=<value>] gives lpfrun an option: --lpfrun-n=4 becomes -n 4."
)]
pub struct Options {
    /// The engine to measure
    #[arg(long, value_name = "e")]
    engine: Option<String>,
    /// The smallest message; sizes go up by factors of 4
    #[arg(long, value_name = "bytes", default_value_t = 8)]
    word_size: usize,
    /// The most that a process sends in a superstep
    #[arg(long, value_name = "bytes", default_value_t = 10_000_000)]
    maximum_volume: usize,
    /// The least time that one timing spans
    #[arg(long, value_name = "µs", default_value_t = 100)]
    unit_period_usec: u32,
    /// The least supersteps in one timing
    #[arg(long, value_name = "k", default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    unit_sample_size: u32,
    /// The least supersteps in one timing of the barrier
    #[arg(long, value_name = "k", default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    whole_sample_size: u32,
    /// How often everything is timed
    #[arg(long, value_name = "k", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub number_of_samples: u32,
    /// The confidence of the intervals
    #[arg(long, value_name = "c", default_value_t = 0.95, value_parser = probability)]
    pub confidence: f64,
    /// Keep the samples in this file, and go on from those in it
    #[arg(long, value_name = "file")]
    pub checkpoint: Option<PathBuf>,
    /// How often the checkpoint is written
    #[arg(long, value_name = "seconds", default_value_t = 10)]
    pub checkpoint_interval: u64,
    /// Show the checkpoint, and measure nothing
    #[arg(long, requires = "checkpoint")]
    pub view: bool,
    /// Write the results as JSON
    #[arg(long, value_name = "file")]
    pub json: Option<PathBuf>,
    /// Write a plot as SVG
    #[arg(long, value_name = "file")]
    pub plot: Option<PathBuf>,
    /// Show the job's command and settings
    #[arg(long)]
    pub verbose: bool,
    /// Be one of the job's processes, with this order
    #[arg(long, hide = true)]
    pub order: Option<String>,
    #[arg(skip)]
    pub for_lpfrun: Vec<OsString>,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&value| value > 0.0 && value < 1.0).ok_or("it must be between 0 and 1")
}

impl Options {
    /// Exits after `--help`, or with a message if the command line is wrong.
    pub fn read(arguments: impl IntoIterator<Item = OsString>) -> Self {
        let (mut own, mut for_lpfrun) = (Vec::new(), Vec::<OsString>::new());
        for argument in arguments {
            match argument.to_str().and_then(|text| text.strip_prefix("--lpfrun")) {
                // What follows the comma is mpirun's, `=` included.
                Some(option) if option.starts_with("-mpirun,") => for_lpfrun.push(option.into()),
                Some(option) if option.starts_with('-') => {
                    for_lpfrun.extend(option.splitn(2, '=').map(Into::into))
                }
                _ => own.push(argument),
            }
        }
        let options = Self::parse_from(own);
        for_lpfrun.extend(options.engine.iter().flat_map(|engine| ["-engine".into(), engine.into()]));
        for_lpfrun.extend(options.verbose.then(|| "-verbose".into()));
        Self { for_lpfrun, ..options }
    }

    pub fn plan(&self) -> Plan {
        Plan {
            word_size: self.word_size,
            max_volume: self.maximum_volume,
            unit_period: Duration::from_micros(self.unit_period_usec.into()),
            unit_supersteps: self.unit_sample_size,
            barrier_supersteps: self.whole_sample_size,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lpfrun_gets_its_options_word_by_word() {
        let line =
            "lpfprobe --lpfrun-n=4 --word-size=2 --lpfrun-mpirun,--host=a --lpfrun-profile --engine=shm";
        let options = Options::read(line.split(' ').map(Into::into));
        assert_eq!(options.for_lpfrun, ["-n", "4", "-mpirun,--host=a", "-profile", "-engine", "shm"]);
        assert_eq!(options.plan().word_size, 2);
    }
}
