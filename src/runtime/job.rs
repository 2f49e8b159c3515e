//! The job that this OS process is part of: its engine, its size, and the sections that run on it.

use std::sync::OnceLock;

use lpf_core::{Context, Interface, Pid, Transport, World};
use lpf_job::{Engine, Link, Settings, Spin};
use lpf_shared::ShmWorld;

use super::profile::Collector;
use super::{Processes, Share, exit, on_threads, rank, startup_error, watch};
use crate::{Error, Result};

/// One process's start in a section. Its context must be left.
pub struct Section {
    /// A fresh one.
    pub core: Context,
    /// What the process may start sections of its own on.
    pub share: Share,
}

/// What this OS process knows of its job.
pub struct Job {
    /// The user's choices.
    pub settings: &'static Settings,
    /// The engine in use.
    pub engine: Engine,
    /// The number of processes that the job was given.
    pub nprocs: Pid,
    /// `None` on threads.
    pub processes: Option<Processes>,
    /// For sections on the threads of this OS process alone.
    spin: Spin,
    link: Option<&'static Link>,
}

impl Job {
    /// Joins the job on first use. `default` is the engine that the program was linked with.
    pub fn get(default: Option<Engine>) -> Result<&'static Job> {
        static JOB: OnceLock<Result<Job>> = OnceLock::new();
        JOB.get_or_init(|| Self::join(default)).as_ref().map_err(Error::clone)
    }

    /// The engine that [`Job::get`] uses, found without starting it.
    pub fn choose_engine(default: Option<Engine>) -> Result<Engine> {
        let named = Settings::get().map_err(startup_error)?.engine.or(default);
        #[cfg(feature = "mpi")]
        let named = named.or_else(|| crate::mpi::launched_by_mpi().then_some(Engine::MpiRma));
        match (named.unwrap_or(Engine::Pthread), lpf_job::link().map_err(startup_error)?) {
            // Only lpfrun can start the other processes.
            (Engine::Shm, None) => Ok(Engine::Pthread),
            (_, None) if rank::is_taken() => Ok(Engine::Pthread),
            (Engine::Pthread, Some(link)) if link.size() > 1 => Err(startup_error(format_args!(
                "process {} has the engine pthread, but lpfrun started {} processes for another engine",
                link.rank(),
                link.size()
            ))),
            (engine, _) => Ok(engine),
        }
    }

    fn join(default: Option<Engine>) -> Result<Self> {
        let (engine, settings) = (Self::choose_engine(default)?, Settings::get().map_err(startup_error)?);
        let link = lpf_job::link().map_err(startup_error)?;
        #[cfg(feature = "mpi")]
        if engine.runs_on_mpi() {
            crate::mpi::claim_rank_before_init();
        }
        let world: Option<Box<dyn World>> = match (engine, link) {
            (Engine::Pthread, _) => Ok(None),
            (Engine::Shm, Some(link)) => {
                let spin = lpf_shared::spin_for(link.size(), settings.spin);
                ShmWorld::join(link, spin).map(|world| Some(Box::new(world) as _))
            }
            #[cfg(feature = "mpi")]
            (Engine::MpiRma | Engine::MpiMsg, _) => crate::mpi::world(engine, settings).map(Some),
            #[cfg(feature = "mpi")]
            (Engine::Hybrid, _) => crate::hybrid::world(settings).map(Some),
            #[cfg(feature = "ibverbs")]
            (Engine::Ibverbs, _) => crate::ibverbs::world(settings).map(Some),
            _ => Err("this build of lpf does not contain it".into()),
        }
        .map_err(|cause| startup_error(format_args!("cannot start the {engine} engine: {cause}")))?;

        let processes = world.map(|world| Processes::new(world, engine, settings)).transpose()?;
        let on_threads = || Share { first: 0, len: settings.procs.unwrap_or_else(lpf_job::usable_cores) };
        let own = processes.as_ref().map_or_else(on_threads, Processes::own_share);
        let nprocs = processes.as_ref().map_or(own.len, Processes::nprocs);
        if nprocs > engine.max_procs() {
            let most = engine.max_procs();
            return Err(startup_error(format_args!(
                "{nprocs} processes are more than the {most} that {engine} allows"
            )));
        }
        let spin = lpf_shared::spin_for(own.len, settings.spin);
        lpf_job::pin(own.first).map_err(startup_error)?;
        Collector::get(processes.as_ref().map_or(0, Processes::rank))?;
        Ok(Self { settings, engine, nprocs, processes, spin, link })
    }

    /// The share of a caller that is in no section.
    pub fn root_share(&self) -> Share {
        let all = Share { first: 0, len: self.nprocs };
        self.processes.as_ref().map_or(all, Processes::root_share)
    }

    /// Runs a section on `nprocs` of the processes of `share`. `body` runs on those that are threads of the
    /// caller's OS process, and the others get `task` from [`Job::serve`].
    pub fn exec(
        &'static self,
        share: Share,
        nprocs: Pid,
        interface: Interface,
        task: &[u8],
        body: impl Fn(Section) -> Result + Sync,
    ) -> Result {
        assert!((1..=share.len).contains(&nprocs));
        let body = |section| body(self.watched(Self::pinned(section)));
        let on_own_threads = |share: Share| {
            let start = |transport: Box<dyn Transport>| {
                let share = share.split(transport.pid(), nprocs);
                body(Section { core: Context::new(transport, interface), share })
            };
            on_threads(self.engine, nprocs, self.spin, start).map(drop)
        };
        match &self.processes {
            Some(processes) => processes.lead(share, nprocs, interface, task, on_own_threads, body),
            None => on_own_threads(share),
        }
    }

    /// Takes part in the next section that another process starts with [`Job::exec`], and passes `body`
    /// its task. Returns `None` when the job is over instead.
    pub fn serve(
        &'static self,
        interface: Interface,
        body: impl Fn(Section, &[u8]) -> Result + Sync,
    ) -> Option<Result> {
        self.processes
            .as_ref()?
            .follow(interface, |section, task| body(self.watched(Self::pinned(section)), task))
    }

    /// Runs a section on the whole job, where every OS process makes this call.
    pub(crate) fn run_everywhere(&'static self, body: impl Fn(Context) -> Result + Sync) -> Result {
        let whole_job = Share { first: 0, len: self.nprocs };
        let lead = || self.exec(whole_job, self.nprocs, Interface::Rust, &[], |section| body(section.core));
        let Some(processes) = &self.processes else { return lead() };
        exit::part_at_exit(processes);
        let outcome = processes.exclusively(|| {
            processes.start_serving();
            if processes.rank() == 0 {
                return lead();
            }
            let served = self.serve(Interface::Rust, |section, _| body(section.core));
            served.unwrap_or_else(|| Err(startup_error("process 0 has ended, and cannot join lpf::run")))
        });
        outcome.unwrap_or_else(|| {
            Err(startup_error("lpf::run is running already; use Context::nested or lpf::run_threads"))
        })
    }

    fn pinned(mut section: Section) -> Section {
        if let Err(cause) = lpf_job::pin(section.share.first) {
            section.core.fail("", startup_error(cause));
        }
        section
    }

    fn watched(&self, mut section: Section) -> Section {
        let progress = self.link.and_then(|link| link.progress(section.share.first));
        watch::job_process(&mut section.core, section.share.first, progress);
        section
    }
}
