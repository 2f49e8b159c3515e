//! The `lpfrun` that MPI's launcher starts for each rank.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs::File,
    io,
    ops::Range,
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use lpf_job::{
    Activity, Engine, Pinning,
    host::{Caller, Door, Host},
    var,
};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::ioctl_fionread,
    process::getppid,
    stdio,
};

use super::{
    head::PATIENCE,
    message::{self, Order, Report},
    pids_of,
};
use crate::run::{
    Job,
    local::{
        Watch, keeper,
        os::{self, Inheritance, Process},
        supervisor::Milestone,
        verdict::{self, Kind, Verdict},
    },
    pinning::Policy,
};

/// How often within the time limit the head is told of progress.
const LOOKS: u32 = 20;

/// This rank among the job's, and among those of its host.
struct Place {
    rank: u32,
    size: u32,
    local_rank: u32,
    local_size: u32,
}

impl Place {
    fn from_env() -> Result<Self> {
        let read = |names: [&str; 2]| {
            let value = names.iter().find_map(|name| env::var(name).ok()?.parse().ok());
            value.with_context(|| format!("MPI's launcher has set neither {} nor {}", names[0], names[1]))
        };
        Ok(Self {
            rank: read(["OMPI_COMM_WORLD_RANK", "PMI_RANK"])?,
            size: read(["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"])?,
            local_rank: read(["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID"])?,
            local_size: read(["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"])?,
        })
    }

    /// The CPUs of this rank's pids, when the ranks of its host are placed as one job.
    fn pinning(&self, policy: Policy, procs: u32) -> Result<Pinning> {
        let on_host = |local_rank| pids_of(local_rank, self.size, procs);
        let Pinning(places) = policy.place(on_host(self.local_size - 1).end)?;
        let pids = pids_of(self.rank, self.size, procs);
        let own = places.iter().cycle().skip(on_host(self.local_rank).start as usize).take(pids.len());
        let mut own: Vec<_> = own.cloned().collect();
        // The library looks a pid up modulo the length.
        let shift = (pids.start as usize).checked_rem(own.len()).unwrap_or(0);
        own.rotate_right(shift);
        Ok(Pinning(own))
    }
}

/// The way to the head.
struct Line {
    rank: u32,
    marker: String,
    reports: Mutex<File>,
    /// `None` on another host than the head's.
    call: Option<Caller>,
    /// Hydra takes a rank that has closed these for ended.
    _launchers_streams: Vec<OwnedFd>,
}

impl Line {
    fn open(door: &str, rank: u32) -> Result<Self> {
        let streams = [stdio::stdin(), stdio::stdout(), stdio::stderr()].map(|fd| fd.try_clone_to_owned());
        let _launchers_streams = streams.into_iter().collect::<io::Result<_>>()?;
        let (call, reports) = match Door::fetch(door, rank)? {
            None => (None, stdio::stderr().try_clone_to_owned()?),
            Some((call, files)) => {
                let [input, output, errors, reports] =
                    files.try_into().map_err(|_| anyhow!("it did not hand over its output"))?;
                stdio::dup2_stdin(input)?;
                stdio::dup2_stdout(output)?;
                stdio::dup2_stderr(errors)?;
                (Some(call), reports)
            }
        };
        Ok(Self {
            rank,
            marker: message::marker(door),
            reports: Mutex::new(reports.into()),
            call,
            _launchers_streams,
        })
    }

    fn send(&self, report: Report) {
        let reports = self.reports.lock().expect("sending does not panic");
        // A launcher mixes the pieces in which it reads the ranks' output. One that starts with the report holds it.
        let give_up = Instant::now() + Duration::from_secs(1);
        while self.call.is_none()
            && ioctl_fionread(&*reports).is_ok_and(|unread| unread > 0)
            && Instant::now() < give_up
        {
            thread::sleep(Duration::from_millis(1));
        }
        // If the head is gone, so will the launcher be, and we with it.
        let _ = report.write(self.rank, &self.marker, &*reports);
    }
}

/// Keeps the launcher from noticing that the rank has ended, until it ends the job or the head hangs up.
fn linger(call: Option<&Caller>, Watch { front, signals, .. }: &Watch) -> Result<()> {
    let limit = call.is_none().then_some(PATIENCE.try_into()?);
    loop {
        let sources = [signals.as_fd(), front.as_fd()].into_iter().chain(call.map(AsFd::as_fd));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        poll(&mut sources, limit.as_ref())?;
        if sources[0].revents().is_empty() {
            return Ok(());
        }
        let os::Received { signal, sender, .. } = signals.next()?;
        if os::ENDING.contains(&signal) && call.is_none_or(|call| sender != Some(call.os_pid)) {
            return Ok(());
        }
    }
}

pub fn be_agent(tool: &'static str, words: impl Iterator<Item = OsString>) -> Result<u8> {
    let order = Order::from_words(words).context("the job was started by another version of lpfrun")?;
    let place = Place::from_env()?;
    let (signals, inheritance) = Inheritance::take_over()?;
    let front = Process::open(getppid().context("MPI's launcher is gone")?)?;
    let watch = Watch { front, signals, inheritance };
    let Ok(line) = Line::open(&order.door, place.rank).map(Arc::new) else {
        // The head turns ranks away once the job has ended, and has said why.
        linger(None, &watch)?;
        return Ok(1);
    };
    line.send(Report::Started { size: place.size, is_remote: line.call.is_none() });

    let verdict = keep(tool, order, &place, &line, &watch).unwrap_or_else(|error| {
        line.send(Report::Failing { awaited: true });
        Verdict { status: crate::status_for(&error), lines: vec![format!("{error:#}")], kind: Kind::Failure }
    });
    let (status, kind) = (verdict.status, verdict.kind);
    line.send(Report::Ended((kind != Kind::Interrupt).then_some(verdict)));
    if kind == Kind::Orderly {
        // The head has the status. Any but 0 would make the launcher end the other ranks.
        return Ok(0);
    }
    if kind == Kind::Failure || line.call.is_some() {
        linger(line.call.as_ref(), &watch)?;
    }
    Ok(status)
}

fn keep(tool: &'static str, order: Order, place: &Place, line: &Arc<Line>, watch: &Watch) -> Result<Verdict> {
    let Order { engine, procs, program, arguments, timeout, tag_output, pinning, binding, .. } = order;
    let engine: Engine = engine.parse()?;
    let procs = procs.unwrap_or(0).max(place.size);
    let pids = pids_of(place.rank, place.size, procs);
    if let Some(binding) = binding {
        binding.apply(place.local_rank, place.local_size).context("-bind-to")?;
    }
    let mut environment = BTreeMap::new();
    if let Some(policy) = pinning {
        environment.insert(var::PINNING, place.pinning(policy, procs)?.to_string().into());
    }
    // The head keeps the time, and tags what is written on its host.
    let tag_output = tag_output && line.call.is_none();
    let job =
        Job { tool, engine, procs: Some(procs), program, arguments, environment, timeout: None, tag_output };

    let host = Arc::new(Host::new(place.size, procs, timeout.is_some()).context("cannot set up the job")?);
    if let Some(limit) = timeout {
        let (host, line, pids) = (host.clone(), line.clone(), pids.clone());
        thread::Builder::new().spawn(move || report_progress(&host, &line, pids, limit / LOOKS))?;
    }
    let name = |rank| match engine {
        Engine::Hybrid => format!("rank {rank} ({})", verdict::list(&Vec::from_iter(pids.clone()))),
        _ => format!("process {rank}"),
    };
    keeper::keep(&job, &host, place.rank..place.rank + 1, watch, &name, &|milestone| {
        line.send(match milestone {
            Milestone::Joined => Report::Joined,
            Milestone::Failing { awaited } => Report::Failing { awaited },
        })
    })
}

fn report_progress(host: &Host, line: &Line, pids: Range<u32>, period: Duration) {
    let mut told = vec![Activity::Unreported; pids.len()];
    loop {
        thread::sleep(period.max(Duration::from_millis(10)));
        for (pid, told) in pids.clone().zip(&mut told) {
            let activity = host.activity(pid);
            if std::mem::replace(told, activity) != activity {
                line.send(Report::Progress { pid, activity });
            }
        }
    }
}
