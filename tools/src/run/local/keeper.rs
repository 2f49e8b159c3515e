//! The keeper's life: set the job up, supervise it, clear it away, and report.

use std::{
    os::fd::AsFd,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use lpf_job::{Engine, host::Host, var};
use nix::sys::signal::Signal;
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::Pid,
};

use super::{
    Job,
    os::{self, Inheritance, Process, Signals},
    supervisor::{GRACE, Supervisor},
    tagger::Tagger,
    verdict::Exit,
};
use crate::CannotRun;

/// An upper bound on the files that we open whatever the job's size.
const OWN_FILES: u64 = 32;

pub fn run(job: &Job, front: &Process, signals: &Signals, inheritance: Inheritance) -> Result<u8> {
    let size = if job.engine == Engine::Pthread { 1 } else { job.procs };
    let (files, limit) =
        (OWN_FILES + u64::from(size) * if job.tag_output { 4 } else { 2 }, inheritance.file_limit());
    ensure!(
        files <= limit,
        "{size} processes need {files} open files, and the limit (ulimit -Hn) is {limit}"
    );
    os::adopt_orphans()?;
    let host = Host::new(size, job.procs, job.timeout.is_some()).context("cannot set up the job")?;
    let mut tagger = job.tag_output.then(Tagger::start).transpose()?;
    let mut start = |rank| {
        let mut command = Command::new(&job.program);
        command.args(&job.arguments).envs(&job.environment).env(var::JOB, host.ticket(rank));
        command.stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() });
        if let Some(tagger) = &mut tagger {
            tagger.capture(rank, &mut command)?;
        }
        inheritance.bequeath(&mut command);
        Ok(Pid::from_child(&command.spawn().map_err(|cause| CannotRun(job.program.clone(), cause))?))
    };

    let mut supervisor = Supervisor::new(job, &host, front, signals)?;
    let outcome = supervisor.supervise(size, &mut start);
    let interrupted = supervisor.was_interrupted();
    let verdict = outcome.map(|()| supervisor.verdict());
    os::kill_descendants(&[]);

    let drained = tagger.map_or(Ok(None), |tagger| drain(tagger, front, signals, interrupted));
    let verdict = verdict?;
    if let Some(signal) = drained.context("cannot write the job's output")? {
        return Ok(if interrupted { verdict.status } else { Exit::Signal(signal as i32).status() });
    }
    // Standard error may block for good.
    os::die_with_parent()?;
    verdict.lines.iter().for_each(|line| crate::say(job.tool, line));
    Ok(verdict.status)
}

/// Waits until the tagged output is written, or gives the signal that told us not to wait for a stalled reader.
fn drain(
    mut tagger: Tagger,
    front: &Process,
    signals: &Signals,
    interrupted: bool,
) -> Result<Option<Signal>> {
    tagger.close();
    let patience = interrupted.then_some(GRACE.try_into()?);
    loop {
        let mut sources = [tagger.as_fd(), signals.as_fd(), front.as_fd()]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        poll(&mut sources, patience.as_ref())?;
        match sources.map(|source| !source.revents().is_empty()) {
            [true, _, _] => return Ok(tagger.join().map(|()| None)?),
            [_, true, _] => match signals.next()?.signal {
                signal if os::ENDING.contains(&signal) => return Ok(Some(signal)),
                _ => {}
            },
            _ => return Ok(Some(Signal::SIGKILL)),
        }
    }
}
