//! The keeper's loop: it starts the processes, lets them attach, and ends the job.

use std::{
    collections::HashMap,
    os::fd::{AsFd, AsRawFd},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use lpf_job::{
    Engine,
    host::{Caller, Host},
    var,
};
use nix::sys::{
    epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout},
    signal::Signal,
};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
    process::{Pid, WaitOptions, WaitStatus, wait, waitpid},
};

use super::{
    Job,
    os::{self, Inheritance, Process, Signals},
    ranks::{Failure, Member, Ranks},
    tagger::Tagger,
    verdict::{Exit, Verdict},
};
use crate::CannotRun;

/// How long signal handlers, wrappers and pipelines get to write their last words before they are killed.
const GRACE: Duration = Duration::from_millis(400);
/// The processes started between two looks at those that already run.
const BATCH: u32 = 16;
/// An upper bound on the files that we open whatever the job's size.
const OWN_FILES: u64 = 32;

/// What a readable descriptor means.
#[derive(Clone, Copy)]
enum Event {
    FrontEnded,
    Signal,
    Call,
    Hello,
    MemberEnded(u32),
}

enum Cause {
    Failure(Failure),
    Timeout(Verdict),
    Interrupt(Signal),
}

struct Supervisor<'a> {
    job: &'a Job,
    host: &'a Host,
    signals: &'a Signals,
    epoll: Epoll,
    /// By descriptor, like `callers`.
    events: HashMap<u64, Event>,
    callers: HashMap<u64, Caller>,
    ranks: Ranks<'a>,
    has_children: bool,
    /// The first reason to end the job.
    cause: Option<Cause>,
    /// Whether the processes have been asked to end.
    told: bool,
    /// When whatever is left gets killed.
    deadline: Option<Instant>,
}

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
    let interrupted = matches!(supervisor.cause, Some(Cause::Interrupt(_)));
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

impl<'a> Supervisor<'a> {
    fn new(job: &'a Job, host: &'a Host, front: &Process, signals: &'a Signals) -> Result<Self> {
        let mut supervisor = Self {
            job,
            host,
            signals,
            epoll: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?,
            events: HashMap::new(),
            callers: HashMap::new(),
            ranks: Ranks::new(host, job.engine),
            has_children: true,
            cause: None,
            told: false,
            deadline: None,
        };
        supervisor.watch(front, Event::FrontEnded)?;
        supervisor.watch(signals, Event::Signal)?;
        supervisor.watch(host, Event::Call)?;
        Ok(supervisor)
    }

    fn watch(&mut self, source: impl AsFd, event: Event) -> Result<u64> {
        let key = source.as_fd().as_raw_fd() as u64;
        self.epoll.add(source, EpollEvent::new(EpollFlags::EPOLLIN, key))?;
        self.events.insert(key, event);
        Ok(key)
    }

    /// Returns when nothing is left of the job, or what is left must be killed.
    fn supervise(&mut self, size: u32, start: &mut impl FnMut(u32) -> Result<Pid>) -> Result<()> {
        let time_up = self.job.timeout.and_then(|limit| Instant::now().checked_add(limit));
        while self.cause.is_none() && self.ranks.started() < size {
            for rank in self.ranks.started()..size.min(self.ranks.started() + BATCH) {
                self.ranks.add(start(rank)?);
                self.has_children = true;
            }
            while self.step(Some(Instant::now()))? {}
            self.check_time(time_up);
        }
        while self.has_children && self.deadline.is_none_or(|deadline| Instant::now() < deadline) {
            if self.cause.is_none() {
                // Helpers that outlive the program, such as a `tee`, get the same grace.
                let idle = !self.ranks.any_running();
                self.deadline = idle.then(|| self.deadline.unwrap_or_else(|| Instant::now() + GRACE));
            }
            self.step(self.deadline.or(time_up))?;
            self.check_time(time_up);
        }
        // We may have collected an orphaned member before its own event came up.
        (0..self.ranks.started()).try_for_each(|rank| self.check_member(rank))
    }

    fn check_time(&mut self, time_up: Option<Instant>) {
        let expired = self.deadline.is_none() && time_up.is_some_and(|time| time <= Instant::now());
        if let Some(limit) = self.job.timeout.filter(|_| expired && self.has_children) {
            self.end(Cause::Timeout(Verdict::timeout(limit, self.host.activities())), Some(Signal::SIGTERM));
        }
    }

    /// Handles one event, if one comes in time. The kernel queues them in order, so the first death is seen first.
    fn step(&mut self, until: Option<Instant>) -> Result<bool> {
        let timeout = until.map_or(EpollTimeout::NONE, |time| {
            let milliseconds = time.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
            milliseconds.try_into().unwrap_or(EpollTimeout::MAX)
        });
        let mut ready = [EpollEvent::empty()];
        let key = match self.epoll.wait(&mut ready, timeout) {
            Ok(0) | Err(nix::Error::EINTR) => return Ok(false),
            result => result.map(|_| ready[0].data())?,
        };
        match self.events[&key] {
            Event::FrontEnded => {
                self.cause = Some(Cause::Interrupt(Signal::SIGKILL));
                self.deadline = Some(Instant::now());
                return Ok(false);
            }
            Event::Signal => self.on_signal()?,
            Event::Call => {
                if let Some(caller) = self.host.accept().context("cannot let a process join")? {
                    let key = self.watch(&caller, Event::Hello)?;
                    self.callers.insert(key, caller);
                }
            }
            Event::Hello => {
                let caller = self.callers.remove(&key).expect("a caller is kept while it is watched");
                self.epoll.delete(&caller)?;
                self.on_hello(caller).context("cannot let a process join")?;
            }
            Event::MemberEnded(rank) => self.check_member(rank)?,
        }
        Ok(true)
    }

    fn on_signal(&mut self) -> Result<()> {
        let os::Received { signal, sender, from_terminal } = self.signals.next()?;
        if signal == Signal::SIGCHLD {
            // Signals merge, and the one that we get names the child that ended first.
            if let Some(Ok(Some(first))) = sender.map(|child| waitpid(Some(child), WaitOptions::NOHANG)) {
                self.on_child(first)?;
            }
            loop {
                match wait(WaitOptions::NOHANG) {
                    Ok(Some(child)) => self.on_child(child)?,
                    Ok(None) => break,
                    Err(_) => {
                        self.has_children = false;
                        break;
                    }
                }
            }
        } else if os::ENDING.contains(&signal) {
            self.told |= from_terminal;
            self.end(Cause::Interrupt(signal), Some(signal));
        } else {
            self.ranks.signal(signal);
        }
        Ok(())
    }

    fn on_child(&mut self, (pid, status): (Pid, WaitStatus)) -> Result<()> {
        if let Some(rank) = self.ranks.of_child(pid) {
            self.check_member(rank)?;
            let failure = self.ranks.child_ended(rank, Exit::from_raw(status.as_raw()));
            self.fail(failure);
        }
        Ok(())
    }

    fn on_hello(&mut self, caller: Caller) -> Result<()> {
        let Some(rank) = self.host.rank_of(&caller).filter(|&rank| rank < self.ranks.started()) else {
            return Ok(());
        };
        self.check_member(rank)?;
        if self.ranks.running_member(rank).is_some() {
            caller.dismiss();
        } else if self.ranks.is_spent(rank) {
            caller.refuse();
        } else {
            let process = match Process::open(caller.os_pid) {
                Err(Errno::SRCH) => return Ok(()),
                result => result?,
            };
            self.watch(&process, Event::MemberEnded(rank))?;
            if self.told {
                process.signal(Signal::SIGTERM);
            }
            let member = Member { process, _lifeline: self.host.admit(caller)?, running: true };
            let failure = self.ranks.attach(rank, member);
            self.fail(failure);
        }
        Ok(())
    }

    fn check_member(&mut self, rank: u32) -> Result<()> {
        if let Some(process) = self.ranks.running_member(rank).filter(|process| process.has_ended()) {
            self.epoll.delete(process)?;
            let failure = self.ranks.member_ended(rank);
            self.fail(failure);
        }
        Ok(())
    }

    fn fail(&mut self, failure: Option<Failure>) {
        if let Some(failure) = failure {
            // Processes that wait for nobody get the chance to end by themselves.
            self.end(
                Cause::Failure(failure),
                (!matches!(failure, Failure::Alone(_))).then_some(Signal::SIGTERM),
            );
        }
    }

    fn end(&mut self, cause: Cause, signal: Option<Signal>) {
        if self.cause.is_none() {
            (self.cause, self.deadline) = (Some(cause), Some(Instant::now() + GRACE));
        }
        if let Some(signal) = signal.filter(|_| !self.told) {
            self.told = true;
            self.ranks.signal(signal);
        }
    }

    fn verdict(&mut self) -> Verdict {
        match self.cause.take() {
            None => Verdict::silent(self.ranks.status()),
            Some(Cause::Failure(failure)) => self.ranks.judge(failure),
            Some(Cause::Timeout(verdict)) => verdict,
            Some(Cause::Interrupt(signal)) => Verdict::silent(Exit::Signal(signal as i32).status()),
        }
    }
}
