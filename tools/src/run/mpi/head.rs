//! The keeper of an MPI job: it starts the launcher, hears the agents, and ends the job.

use std::{
    collections::BTreeMap,
    env,
    fs::File,
    io::{self, PipeReader, PipeWriter, Read},
    os::fd::AsFd,
    process::{Child, ChildStdin, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use lpf_job::host::{Caller, Door};
use nix::sys::signal::Signal;
use rustix::{
    event::{PollFd, PollFlags, poll},
    process::{Pid, WaitOptions, wait},
    stdio,
};

use super::{
    AGENT, Launcher,
    message::{self, Order, Report},
    relay::Relay,
    roll::{Failure, Roll},
};
use crate::{
    CannotRun,
    run::{
        Job,
        local::{
            Watch, keeper,
            os::{self, Process},
            supervisor::GRACE,
            tagger::Tagger,
            verdict::{Exit, Kind, Verdict},
        },
    },
};

/// The longest that a job which is to end waits for its agents and their output.
pub const PATIENCE: Duration = Duration::from_secs(3);
/// How long the launcher then gets to end the ranks and remove its files.
const CLEAN_UP: Duration = Duration::from_millis(1500);
/// How often the time and the relay are looked at.
const TICK: Duration = Duration::from_millis(50);

enum Cause {
    Failure(Failure),
    /// Not we but somebody else has ended an agent. It may be the launcher, as after an `MPI_Abort`.
    LostAgent,
    Other(Verdict),
}

/// The agent of a rank on this host.
struct Agent {
    process: Process,
    /// It waits for us to hang up, once its rank has ended.
    _call: Caller,
}

struct Head<'a> {
    job: &'a Job,
    watch: &'a Watch,
    door: Door,
    marker: String,
    reports: PipeReader,
    /// The start of a report's line.
    unread: Vec<u8>,
    /// For the agents that are yet to call.
    reports_writer: Option<PipeWriter>,
    tagger: Option<Tagger>,
    relay: Relay,
    launcher: Child,
    launcher_exit: Option<Exit>,
    /// The launcher's input, which it gets only if rank 0 is on another host.
    input: Option<ChildStdin>,
    agents: BTreeMap<u32, Agent>,
    roll: Roll,
    /// The first reason to end the job, and its time.
    cause: Option<(Cause, Instant)>,
    /// Whether the ranks have been asked to end.
    told: bool,
    /// When a signal told us to end, after which we do not wait long for a stalled reader.
    interrupted: Option<(Signal, Instant)>,
}

pub fn run(job: &Job, launcher: &Launcher, watch: &Watch) -> Result<Verdict> {
    os::adopt_orphans()?;
    let mut head = Head::start(job, launcher, watch)?;
    let outcome = head.supervise();
    os::kill_descendants(&[]);
    outcome?;
    head.conclude()
}

impl<'a> Head<'a> {
    fn start(job: &'a Job, launcher: &Launcher, watch: &'a Watch) -> Result<Self> {
        let door = Door::open().context("cannot set up the job")?;
        let order = Order {
            door: door.name().into(),
            engine: job.engine.name().into(),
            procs: job.procs,
            // Open MPI puts its own directory first in the ranks' `PATH`.
            program: match job.program.as_encoded_bytes().contains(&b'/') {
                true => job.program.clone(),
                false => which::which(&job.program).map_or(job.program.clone(), Into::into),
            },
            arguments: job.arguments.clone(),
            timeout: job.timeout,
            tag_output: job.tag_output,
            pinning: launcher.pinning,
            binding: launcher.binding,
        };
        let (marker, relay, (reports, writer)) =
            (message::marker(door.name()), Relay::default(), io::pipe()?);
        let mut command = Command::new(&launcher.program);
        command.args(&launcher.options).arg(env::current_exe()?).arg(AGENT).args(order.to_words()?);
        command.envs(&job.environment).envs(launcher.environment.iter().copied()).stdin(Stdio::piped());
        // An outer job's would be taken for the agent's own.
        command.env_remove("OMPI_COMM_WORLD_RANK").env_remove("OMPI_COMM_WORLD_SIZE");
        command.stdout(relay.open(stdio::stdout(), marker.clone(), writer.try_clone()?)?);
        command.stderr(relay.open(stdio::stderr(), marker.clone(), writer.try_clone()?)?);
        // Ctrl-C is ours to act on. And ranks, which launchers put in the background, may then read the terminal.
        os::leave_session(&mut command);
        watch.inheritance.bequeath(&mut command);
        let mut child = command.spawn().map_err(|cause| CannotRun(launcher.program.clone().into(), cause))?;
        Ok(Self {
            job,
            watch,
            door,
            marker,
            reports,
            unread: Vec::new(),
            reports_writer: Some(writer),
            tagger: job.tag_output.then(Tagger::start).transpose()?,
            relay,
            input: child.stdin.take(),
            launcher: child,
            launcher_exit: None,
            agents: BTreeMap::new(),
            roll: Roll::default(),
            cause: None,
            told: false,
            interrupted: None,
        })
    }

    /// Returns when the launcher has ended, or must be killed.
    fn supervise(&mut self) -> Result<()> {
        let start = Instant::now();
        while self.launcher_exit.is_none() && !self.is_ready_to_stop() {
            self.step()?;
            if let Some(limit) =
                self.job.timeout.filter(|&limit| self.cause.is_none() && start.elapsed() >= limit)
            {
                self.end(Cause::Other(Verdict::timeout(limit, self.roll.activities(self.job.procs))));
            }
            match self.cause {
                // Ranks that wait for nobody get the chance to end by themselves.
                Some((Cause::Failure(Failure::Reported { awaited: false, .. }), since))
                    if since.elapsed() < GRACE => {}
                Some(_) => self.tell(Signal::SIGTERM),
                None => {}
            }
        }
        if self.launcher_exit.is_none() {
            // All that the launcher has to say from here on is that it was told to end the job.
            self.relay.mute();
            Process::open(Pid::from_child(&self.launcher))?.signal(Signal::SIGTERM);
            let since = Instant::now();
            while self.launcher_exit.is_none() && since.elapsed() < CLEAN_UP {
                self.step()?;
            }
        }
        Ok(())
    }

    fn is_ready_to_stop(&self) -> bool {
        let Some((cause, since)) = &self.cause else { return false };
        let culprit = match cause {
            Cause::Failure(Failure::Reported { rank, .. }) => Some(rank),
            // The launcher gets the time to say why.
            Cause::LostAgent => return since.elapsed() >= PATIENCE,
            _ => None,
        };
        let reachable_have_ended =
            self.told && self.agents.keys().chain(culprit).all(|&rank| self.roll.has_ended(rank));
        let output_has_come =
            !self.roll.any_remote || since.elapsed() >= GRACE && self.relay.has_been_idle_for(GRACE);
        (self.roll.all_have_ended() || reachable_have_ended) && output_has_come || since.elapsed() >= PATIENCE
    }

    /// Handles what happens within a tick. Says whether reports may still come.
    fn step(&mut self) -> Result<bool> {
        let Watch { front, signals, .. } = self.watch;
        let is_orphan = matches!(self.interrupted, Some((Signal::SIGKILL, _)));
        // Looked for first, so that its last report would be there to read.
        let has_lost_agent =
            self.agents.iter().any(|(&rank, agent)| !self.roll.has_ended(rank) && agent.process.has_ended());
        let sources = [self.reports.as_fd(), signals.as_fd(), self.door.as_fd(), front.as_fd()];
        let mut sources = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        poll(&mut sources[..if is_orphan { 3 } else { 4 }], Some(&TICK.try_into()?))?;
        let [has_report, has_signal, has_call, front_ended] =
            sources.map(|source| !source.revents().is_empty());
        if front_ended {
            self.interrupt(Signal::SIGKILL);
        }
        if has_lost_agent && !has_report {
            self.end(Cause::LostAgent);
        }
        let is_open = !has_report || self.on_reports()?;
        if has_signal {
            self.on_signal()?;
        }
        if has_call {
            self.on_call().context("cannot let a rank join")?;
        }
        if let Some(error) = self.relay.take_error() {
            self.end(Cause::Other(match error.kind() {
                io::ErrorKind::BrokenPipe => Verdict::failure("", Some(Exit::Signal(libc::SIGPIPE)), ""),
                _ => Verdict {
                    status: 1,
                    lines: vec![format!("cannot write the job's output: {error}")],
                    kind: Kind::Failure,
                },
            }));
        }
        Ok(is_open)
    }

    fn on_reports(&mut self) -> Result<bool> {
        let mut buffer = [0; 1 << 16];
        let length = self.reports.read(&mut buffer)?;
        self.unread.extend_from_slice(&buffer[..length]);
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let lines: Vec<_> = self.unread.drain(..whole).collect();
        for line in lines.split(|&byte| byte == b'\n') {
            let Some((rank, report)) = Report::read(line, &self.marker) else { continue };
            match report {
                Report::Started { is_remote: true, .. } if rank == 0 => self.forward_input()?,
                Report::Ended(None) => self.end(Cause::LostAgent),
                _ => {}
            }
            if let Some(failure) = self.roll.enter(rank, report) {
                self.end(Cause::Failure(failure));
            }
        }
        Ok(length > 0)
    }

    fn forward_input(&mut self) -> io::Result<()> {
        if let Some(mut input) = self.input.take() {
            thread::Builder::new().spawn(move || io::copy(&mut io::stdin(), &mut input))?;
        }
        Ok(())
    }

    fn on_signal(&mut self) -> Result<()> {
        match self.watch.signals.next()?.signal {
            Signal::SIGCHLD => {
                while let Ok(Some((pid, status))) = wait(WaitOptions::NOHANG) {
                    if pid == Pid::from_child(&self.launcher) {
                        self.launcher_exit = Some(Exit::from_raw(status.as_raw()));
                    }
                }
            }
            signal if os::ENDING.contains(&signal) => self.interrupt(signal),
            signal => self.agents.values().for_each(|agent| agent.process.signal(signal)),
        }
        Ok(())
    }

    fn on_call(&mut self) -> Result<()> {
        let Some(call) = self.door.accept()? else { return Ok(()) };
        let (Some(rank), Some(reports), false) = (call.rank(), &self.reports_writer, self.told) else {
            return Ok(());
        };
        let process = match Process::open(call.os_pid) {
            Err(rustix::io::Errno::SRCH) => return Ok(()),
            process => process?,
        };
        let nothing = File::open("/dev/null")?;
        let tagged = self.tagger.as_mut().map(|tagger| tagger.streams_for(rank)).transpose()?;
        let [output, errors] = match &tagged {
            Some(streams) => streams.each_ref().map(AsFd::as_fd),
            None => [stdio::stdout(), stdio::stderr()],
        };
        call.hand_over([
            if rank == 0 { stdio::stdin() } else { nothing.as_fd() },
            output,
            errors,
            reports.as_fd(),
        ])?;
        self.agents.insert(rank, Agent { process, _call: call });
        Ok(())
    }

    fn interrupt(&mut self, signal: Signal) {
        self.interrupted = Some((signal, Instant::now()));
        self.end(Cause::Other(Verdict::interrupt(signal)));
        // An agent that is killed cannot clear up beneath itself.
        self.tell(if signal == Signal::SIGKILL { Signal::SIGTERM } else { signal });
    }

    fn end(&mut self, cause: Cause) {
        self.cause.get_or_insert((cause, Instant::now()));
    }

    fn tell(&mut self, signal: Signal) {
        if !std::mem::replace(&mut self.told, true) {
            self.agents.values().for_each(|agent| agent.process.signal(signal));
        }
    }

    /// With every process gone, waits for the last reports and output.
    fn conclude(mut self) -> Result<Verdict> {
        self.reports_writer = None;
        while self.step()? {
            if let Some((signal, _)) = self.interrupted.filter(|(_, since)| since.elapsed() >= GRACE) {
                return Ok(Verdict::interrupt(signal));
            }
        }
        let verdict = match self.cause {
            Some((Cause::Failure(failure), _)) => self.roll.judge(failure),
            Some((Cause::Other(verdict), _)) => verdict,
            Some((Cause::LostAgent, _)) | None => {
                self.roll.conclude(self.launcher_exit.unwrap_or(Exit::Signal(libc::SIGKILL)))
            }
        };
        keeper::after_output(verdict, self.tagger, self.watch)
    }
}
