//! The keeper's loop: it starts the processes, lets them attach, and ends the job.

use std::{
    collections::HashMap,
    os::fd::{AsFd, AsRawFd},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use lpf_job::host::{Caller, Host};
use nix::sys::{
    epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout},
    signal::Signal,
};
use rustix::{
    io::Errno,
    process::{Pid, WaitOptions, WaitStatus, wait, waitpid},
};

use super::{
    Job, Watch,
    os::{self, Process, Signals},
    ranks::{Failure, Member, Ranks},
    verdict::{Exit, Verdict},
};

/// How long signal handlers, wrappers and pipelines get to write their last words before they are killed.
pub const GRACE: Duration = Duration::from_millis(400);
/// The processes started between two looks at those that already run.
const BATCH: usize = 16;

/// What a readable descriptor means.
#[derive(Clone, Copy)]
enum Event {
    FrontEnded,
    Signal,
    Call,
    Hello,
    MemberEnded(u32),
}

/// What the keeper of a part of a job passes on as it happens.
pub enum Milestone {
    /// A rank's program has attached.
    Joined,
    /// A rank ends the job. Unless `awaited`, nobody can be waiting for it.
    Failing { awaited: bool },
}

enum Cause {
    Failure(Failure),
    Timeout(Verdict),
    Interrupt(Signal),
}

pub struct Supervisor<'a> {
    job: &'a Job,
    host: &'a Host,
    signals: &'a Signals,
    notify: &'a dyn Fn(Milestone),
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

impl<'a> Supervisor<'a> {
    /// For the ranks from `first` on.
    pub fn new(
        job: &'a Job,
        host: &'a Host,
        first: u32,
        Watch { front, signals, .. }: &'a Watch,
        notify: &'a dyn Fn(Milestone),
    ) -> Result<Self> {
        let mut supervisor = Self {
            job,
            host,
            signals,
            notify,
            epoll: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?,
            events: HashMap::new(),
            callers: HashMap::new(),
            ranks: Ranks::new(host, job.engine, first),
            has_children: true,
            cause: None,
            told: false,
            deadline: None,
        };
        supervisor.watch(front, Event::FrontEnded)?;
        supervisor.watch(signals, Event::Signal)?;
        supervisor.watch(&host.door, Event::Call)?;
        Ok(supervisor)
    }

    fn watch(&mut self, source: impl AsFd, event: Event) -> Result<u64> {
        let key = source.as_fd().as_raw_fd() as u64;
        self.epoll.add(source, EpollEvent::new(EpollFlags::EPOLLIN, key))?;
        self.events.insert(key, event);
        Ok(key)
    }

    /// Starts the ranks below `end`. Returns when nothing is left of them, or what is left must be killed.
    pub fn supervise(&mut self, end: u32, start: &mut impl FnMut(u32) -> Result<Pid>) -> Result<()> {
        let time_up = self.job.timeout.and_then(|limit| Instant::now().checked_add(limit));
        while self.cause.is_none() && self.ranks.started().end < end {
            for rank in (self.ranks.started().end..end).take(BATCH) {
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
        self.ranks.started().try_for_each(|rank| self.check_member(rank))
    }

    fn check_time(&mut self, time_up: Option<Instant>) {
        let expired = self.deadline.is_none() && time_up.is_some_and(|time| time <= Instant::now());
        if let Some(limit) = self.job.timeout.filter(|_| expired && self.has_children) {
            let activities = (0..self.job.procs.unwrap_or(0)).map(|pid| self.host.activity(pid));
            self.end(Cause::Timeout(Verdict::timeout(limit, activities)), Some(Signal::SIGTERM));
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
                if let Some(caller) = self.host.door.accept().context("cannot let a process join")? {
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
        let Some(rank) = caller.rank().filter(|rank| self.ranks.started().contains(rank)) else {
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
            (self.notify)(Milestone::Joined);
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
            let awaited = !matches!(failure, Failure::Alone(_));
            if self.cause.is_none() {
                (self.notify)(Milestone::Failing { awaited });
            }
            // Processes that wait for nobody get the chance to end by themselves.
            self.end(Cause::Failure(failure), awaited.then_some(Signal::SIGTERM));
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

    pub fn verdict(&mut self, name: &dyn Fn(u32) -> String) -> Verdict {
        match self.cause.take() {
            None => Verdict::orderly(self.ranks.status()),
            Some(Cause::Failure(failure)) => self.ranks.judge(failure, name),
            Some(Cause::Timeout(verdict)) => verdict,
            Some(Cause::Interrupt(signal)) => Verdict::interrupt(signal),
        }
    }
}
