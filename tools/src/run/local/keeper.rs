//! The keeper's life: start the ranks, supervise them, and clear them away.

use std::{
    ops::Range,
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
    Job, Watch, os,
    supervisor::{GRACE, Milestone, Supervisor},
    tagger::Tagger,
    verdict::{Kind, Verdict},
};
use crate::CannotRun;

/// An upper bound on the files that we open whatever the job's size.
const OWN_FILES: u64 = 32;

/// Keeps a whole job.
pub fn run(job: &Job, watch: &Watch) -> Result<Verdict> {
    let procs = job.procs.expect("only MPI's launcher chooses a size");
    let size = if job.engine == Engine::Pthread { 1 } else { procs };
    let (files, limit) =
        (OWN_FILES + u64::from(size) * if job.tag_output { 4 } else { 2 }, watch.inheritance.file_limit());
    ensure!(
        files <= limit,
        "{size} processes need {files} open files, and the limit (ulimit -Hn) is {limit}"
    );
    let host = Host::new(size, procs, job.timeout.is_some()).context("cannot set up the job")?;
    let name =
        |rank| if job.engine == Engine::Pthread { "the program".into() } else { format!("process {rank}") };
    keep(job, &host, 0..size, watch, &name, &|_| {})
}

/// Keeps `ranks` of a job. The verdict calls them by `name`.
pub fn keep(
    job: &Job,
    host: &Host,
    ranks: Range<u32>,
    watch: &Watch,
    name: &dyn Fn(u32) -> String,
    notify: &dyn Fn(Milestone),
) -> Result<Verdict> {
    os::adopt_orphans()?;
    let mut tagger = job.tag_output.then(Tagger::start).transpose()?;
    let mut start = |rank| {
        let mut command = Command::new(&job.program);
        command.args(&job.arguments).envs(&job.environment).env(var::JOB, host.ticket(rank));
        command.stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() });
        if let Some(tagger) = &mut tagger {
            let [output, errors] = tagger.streams_for(rank)?;
            command.stdout(output).stderr(errors);
        }
        watch.inheritance.bequeath(&mut command);
        Ok(Pid::from_child(&command.spawn().map_err(|cause| CannotRun(job.program.clone(), cause))?))
    };

    let mut supervisor = Supervisor::new(job, host, ranks.start, watch, notify)?;
    let verdict = supervisor.supervise(ranks.end, &mut start).map(|()| supervisor.verdict(name));
    drop(supervisor);
    os::kill_descendants(&[]);
    match verdict {
        Ok(verdict) => after_output(verdict, tagger, watch),
        Err(error) => after_output(Verdict::orderly(0), tagger, watch).and(Err(error)),
    }
}

/// Waits until the tagged output is written, unless a signal tells us not to wait for a stalled reader.
pub fn after_output(verdict: Verdict, tagger: Option<Tagger>, watch: &Watch) -> Result<Verdict> {
    let Some(mut tagger) = tagger else { return Ok(verdict) };
    tagger.close();
    let interrupted = verdict.kind == Kind::Interrupt;
    let patience = (interrupted || watch.signals.ending().is_some()).then_some(GRACE.try_into()?);
    let signal = loop {
        let mut sources = [tagger.as_fd(), watch.signals.as_fd(), watch.front.as_fd()]
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        poll(&mut sources, patience.as_ref())?;
        match sources.map(|source| !source.revents().is_empty()) {
            [true, _, _] => return tagger.join().map(|()| verdict).context("cannot write the job's output"),
            [_, true, _] => match watch.signals.next()?.signal {
                signal if os::ENDING.contains(&signal) => break signal,
                _ => {}
            },
            _ => break watch.signals.ending().unwrap_or(Signal::SIGKILL),
        }
    };
    Ok(if interrupted { verdict } else { Verdict::interrupt(signal) })
}
