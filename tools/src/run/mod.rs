//! `lpfrun`: the command line becomes [`Options`], those become a [`Job`], and [`local`] or [`mpi`] runs it.

mod job;
mod linked;
mod local;
mod mpi;
mod options;
mod pinning;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use lpf_job::Engine;

use crate::mpi::Mpi;
use job::Job;
#[cfg(feature = "fuzz")]
pub use mpi::fuzz::fuzz;
use options::Options;

fn built_engines(mpi: Option<&Mpi>) -> String {
    let is_built =
        |engine: &Engine| !engine.runs_on_mpi() || mpi.is_some_and(|mpi| mpi.engines.contains(engine));
    Engine::ALL.into_iter().filter(is_built).map(Engine::name).collect::<Vec<_>>().join(", ")
}

/// Runs the launcher called `tool`.
pub fn main(tool: &'static str) -> ExitCode {
    crate::conclude(tool, run(tool))
}

fn run(tool: &'static str) -> Result<u8> {
    let mut words = crate::arguments().peekable();
    if words.next_if_eq(mpi::AGENT).is_some() {
        return mpi::be_agent(tool, words);
    }
    let (options, mpi) = (Options::parse(words)?, Mpi::installed()?);
    if options.help {
        io::stdout().write_all(options::usage(tool, mpi.as_ref()).as_bytes())?;
        return Ok(0);
    }
    let (job, launcher) = Job::plan(tool, &options, mpi.as_ref())?;
    if options.verbose {
        job.describe(launcher.as_ref());
    }
    if options.show {
        io::stdout().write_all(&job.as_shell_line(launcher.as_ref())?)?;
        return Ok(0);
    }
    match launcher {
        Some(launcher) => mpi::launch(&job, &launcher),
        None => local::launch(&job),
    }
}
