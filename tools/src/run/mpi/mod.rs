//! Jobs that MPI's launcher starts.
//!
//! Launchers differ in what they say and do when a rank fails, and some lose output. So each rank is an *agent*,
//! `lpfrun` again, which supervises its one process as the keeper of a local job does. It reports to the *head*,
//! the keeper of the `lpfrun` that the user started, and the launcher learns of a failure only once the head has
//! ended the job. An agent on the head's host uses the head's own input and output. On another host it uses the
//! launcher's, and its reports travel among its standard error.

mod agent;
#[cfg(feature = "fuzz")]
pub mod fuzz;
mod head;
mod launcher;
mod message;
mod relay;
mod roll;

use std::ops::Range;

use anyhow::Result;
use lpf_job::Share;

use super::{Job, local};
pub use agent::be_agent;
pub use launcher::Launcher;

/// The first argument of an agent.
pub const AGENT: &str = "--agent";

pub fn launch(job: &Job, launcher: &Launcher) -> Result<u8> {
    local::with_keeper(job, |watch| head::run(job, launcher, watch))
}

/// The pids that `rank` of `size` runs in a job of `procs`.
fn pids_of(rank: u32, size: u32, procs: u32) -> Range<u32> {
    Share { first: 0, len: procs }.split(rank, size).pids()
}
