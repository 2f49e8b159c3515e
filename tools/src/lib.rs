//! The launcher and the compiler wrappers of lpf.

pub mod compile;
mod mpi;
pub mod run;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};

/// The installation that this program belongs to, wherever it has been moved.
fn prefix() -> Result<PathBuf> {
    let program = env::current_exe().context("cannot find this program's own path")?;
    Ok(program.ancestors().nth(2).context("this program is not in a bin directory")?.into())
}

fn arguments() -> impl Iterator<Item = OsString> {
    env::args_os().skip(1)
}

/// Writes to standard error in one piece. With that closed, there is nobody left to tell.
fn say(tool: &str, message: impl std::fmt::Display) {
    let _ = io::stderr().write_all(format!("{tool}: {message}\n").as_bytes());
}

/// A program that could not be started.
#[derive(Debug)]
struct CannotRun(OsString, io::Error);

impl std::fmt::Display for CannotRun {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cannot run {:?}: {}", self.0, self.1)
    }
}

impl std::error::Error for CannotRun {}

/// 1, or the shell's status for a program that cannot be run.
fn status_for(error: &anyhow::Error) -> u8 {
    match error.downcast_ref() {
        Some(CannotRun(_, cause)) if cause.kind() == io::ErrorKind::NotFound => 127,
        Some(_) => 126,
        None => 1,
    }
}

/// Reports an error in one line.
fn conclude(tool: &str, outcome: Result<u8>) -> ExitCode {
    ExitCode::from(outcome.unwrap_or_else(|error| {
        say(tool, format_args!("{error:#}"));
        status_for(&error)
    }))
}
