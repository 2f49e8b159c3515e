//! Jobs on this host.
//!
//! `lpfrun` is two processes. The *front*, which the user started, only relays signals and the status. Its child,
//! the *keeper*, starts and supervises the job. Each adopts orphans, and kills all that is beneath it if the other
//! dies, so that even SIGKILL leaves nothing behind. The job stays in the user's process group, where the
//! terminal's input and Ctrl-Z reach it.

pub mod keeper;
pub mod os;
mod ranks;
pub mod supervisor;
pub mod tagger;
pub mod verdict;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use rustix::process::{Pid, WaitOptions, getpid, kill_process, waitpid};

use super::Job;
use os::{Inheritance, Process, Signals};
use verdict::{Exit, Verdict};

/// What a keeper heeds besides its ranks.
pub struct Watch {
    /// The process without which the ranks must not go on.
    pub front: Process,
    pub signals: Signals,
    pub inheritance: Inheritance,
}

pub fn launch(job: &Job) -> Result<u8> {
    with_keeper(job, |watch| keeper::run(job, watch))
}

/// Becomes the front, and has the keeper run `keep` and report its verdict.
pub fn with_keeper(job: &Job, keep: impl FnOnce(&Watch) -> Result<Verdict>) -> Result<u8> {
    let (signals, inheritance) = Inheritance::take_over()?;
    let front = Process::open(getpid()).context("cannot watch processes, which needs Linux 5.3")?;
    // A shell that runs us by exec may leave us children, such as the reader of our output.
    let strangers = os::children();
    os::adopt_orphans()?;
    match os::fork().context("cannot start the job")? {
        Some(keeper) => relay(job, keeper, &signals, &strangers),
        None => {
            let verdict = keep(&Watch { front, signals, inheritance })?;
            // Standard error may block for good.
            os::die_with_parent()?;
            verdict.lines.iter().for_each(|line| crate::say(job.tool, line));
            Ok(verdict.status)
        }
    }
}

fn relay(job: &Job, keeper: Pid, signals: &Signals, strangers: &[Pid]) -> Result<u8> {
    loop {
        let received = signals.next()?;
        if received.signal != Signal::SIGCHLD {
            // The keeper has its own copy of what the terminal sends.
            if !received.from_terminal {
                kill_process(keeper, os::for_rustix(received.signal))?;
            }
        } else if let Some((_, status)) = waitpid(Some(keeper), WaitOptions::NOHANG)? {
            let exit = Exit::from_raw(status.as_raw());
            if let Exit::Signal(_) = exit {
                os::kill_descendants(strangers);
                crate::say(job.tool, format_args!("the job's supervisor {exit}"));
            }
            return Ok(exit.status());
        }
    }
}
