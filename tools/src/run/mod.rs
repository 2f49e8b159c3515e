//! `lpfrun`: the command line becomes [`Options`], those become a [`Job`], and a [`Launcher`] runs it.

mod job;
mod linked;
mod local;
mod options;
mod pinning;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use lpf_job::Engine;

use job::Job;
use options::Options;

/// Runs a job to its end, and gives the status to exit with.
type Launcher = fn(&Job) -> Result<u8>;

/// How jobs on `engine` are run; `None` if this build lacks the engine.
fn launcher(engine: Engine) -> Option<Launcher> {
    match engine {
        Engine::Pthread | Engine::Shm => Some(local::launch),
        Engine::MpiRma | Engine::MpiMsg | Engine::Ibverbs | Engine::Hybrid => None,
    }
}

fn built_engines() -> String {
    let built = Engine::ALL.into_iter().filter(|&engine| launcher(engine).is_some());
    built.map(Engine::name).collect::<Vec<_>>().join(", ")
}

/// Runs the launcher called `tool`.
pub fn main(tool: &'static str) -> ExitCode {
    crate::conclude(tool, run(tool))
}

fn run(tool: &'static str) -> Result<u8> {
    let options = Options::parse(crate::arguments())?;
    if options.help {
        io::stdout().write_all(options::usage(tool).as_bytes())?;
        return Ok(0);
    }
    let job = Job::plan(tool, &options)?;
    if options.verbose {
        job.describe();
    }
    if options.show {
        io::stdout().write_all(&job.as_shell_line()?)?;
        return Ok(0);
    }
    (job.launcher)(&job)
}
