//! Sections on separate OS processes, the same for every engine that has them.
//!
//! A leader summons a team and sends it an order, with the facts that all must agree on. Process 0 ends
//! the job by ordering everyone to part.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use lpf_core::{Context, Interface, Pid, Transport, TransportError, World};
use lpf_job::{Engine, Settings};
use serde::{Deserialize, Serialize};

use super::{Section, Share, startup_error};
use crate::Result;

const STARTING: &str = "the start of a section";

/// Names and values. They come first in an order, in every release, so that any two can compare them.
type Facts = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
enum Order<'a> {
    Run { share: Share, task: &'a [u8] },
    Part,
}

/// This OS process among the others of its job.
pub struct Processes {
    world: Box<dyn World>,
    facts: Facts,
    /// A fork of this process inherits all of this, but is no member.
    os_pid: u32,
    /// Whether every process but 0 waits for orders, or will.
    serving: AtomicBool,
    parted: AtomicBool,
    /// How many sections this process is in.
    depth: AtomicU32,
}

impl Processes {
    pub(super) fn new(world: Box<dyn World>, engine: Engine, settings: &Settings) -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        let facts = [
            ("lpf version", env!("CARGO_PKG_VERSION").to_owned()),
            ("engine", engine.to_string()),
            ("program", program.file_name().unwrap_or_default().display().to_string()),
            (lpf_job::var::PROBE_SECONDS, settings.probe_seconds.to_string()),
            (lpf_job::var::BSPLIB_SAFE, u8::from(settings.bsplib_safe).to_string()),
            (lpf_job::var::MAX_MPI_MESSAGE, settings.max_mpi_message.to_string()),
        ];
        Self {
            world,
            facts: facts.map(|(name, value)| (name.to_owned(), value)).into(),
            os_pid: std::process::id(),
            serving: AtomicBool::new(false),
            parted: AtomicBool::new(false),
            depth: AtomicU32::new(0),
        }
    }

    /// This process's number in the job.
    pub fn rank(&self) -> Pid {
        self.world.rank()
    }

    /// Says that from now on the processes other than 0 take orders.
    pub fn start_serving(&self) {
        self.serving.store(true, Relaxed);
    }

    pub(super) fn is_serving(&self) -> bool {
        self.serving.load(Relaxed) && !self.parted.load(Relaxed) && self.os_pid == std::process::id()
    }

    pub(super) fn is_in_section(&self) -> bool {
        self.depth.load(Relaxed) > 0
    }

    /// All processes while they wait for this one's orders; otherwise only itself.
    pub(super) fn root_share(&self) -> Share {
        let commands = self.rank() == 0 && self.is_serving() && !self.is_in_section();
        Share { first: self.rank(), len: if commands { self.world.size() } else { 1 } }
    }

    pub(super) fn lead(
        &self,
        share: Share,
        nprocs: Pid,
        interface: Interface,
        task: &[u8],
        body: impl FnOnce(Section) -> Result,
    ) -> Result {
        if !self.is_serving() {
            return Err(startup_error("the other processes of the job have gone"));
        }
        let ranks: Vec<_> = (0..nprocs).map(|pid| share.split(pid, nprocs).first).collect();
        self.inside(|| {
            body(Section {
                core: self.command(&ranks, interface, &Order::Run { share, task }),
                share: share.split(0, nprocs),
            })
        })
    }

    fn command(&self, ranks: &[Pid], interface: Interface, order: &Order) -> Context {
        let mut core = Context::new(self.or_end_job(self.world.summon(ranks)), interface);
        let order = postcard::to_stdvec(&(&self.facts, order)).expect("an order is plain data");
        let letters: Vec<_> = (1..core.nprocs()).map(|pid| (pid, order.as_slice())).collect();
        self.or_end_job(core.consult(STARTING, &letters).map_err(Into::into));
        core
    }

    pub(super) fn follow(
        &self,
        interface: Interface,
        body: impl FnOnce(Section, &[u8]) -> Result,
    ) -> Option<Result> {
        if !self.is_serving() {
            return None;
        }
        let transport: Box<dyn Transport> = self.or_end_job(self.world.await_summons());
        let mut core = Context::new(transport, interface);
        let letters = self.or_end_job(core.consult(STARTING, &[]).map_err(Into::into));
        match self.or_end_job(self.read_order(letters.first().map_or(&[], |(_, order)| order))) {
            Order::Run { share, task } => {
                let share = share.split(core.pid(), core.nprocs());
                Some(self.inside(|| body(Section { core, share }, task)))
            }
            Order::Part => {
                self.finish(core);
                None
            }
        }
    }

    fn read_order<'a>(&self, bytes: &'a [u8]) -> Result<Order<'a>, TransportError> {
        let (leaders, order): (Facts, _) = postcard::take_from_bytes(bytes)?;
        match self.facts.iter().zip(&leaders).find(|(own, leaders)| own != leaders) {
            Some(((name, own), (_, leaders))) => Err(format!(
                "the processes differ in their {name}: it is {own} here, but {leaders} on process 0"
            )
            .into()),
            None => Ok(postcard::from_bytes(order)?),
        }
    }

    fn inside<T>(&self, section: impl FnOnce() -> T) -> T {
        self.depth.fetch_add(1, Relaxed);
        let value = section();
        self.depth.fetch_sub(1, Relaxed);
        value
    }

    /// Takes leave of the other processes, just before this one exits with `status`.
    ///
    /// Inside a section, or with a status that says it failed, the process is not waited for: the job ends.
    pub fn part(&self, status: i32) {
        if self.os_pid != std::process::id() || self.parted.load(Relaxed) {
            return;
        }
        if self.world.has_ended() {
            self.parted.store(true, Relaxed);
            return self.world.finish();
        }
        if status != 0 || self.is_in_section() || !self.is_serving() {
            self.parted.store(true, Relaxed);
            return self.world.abandon(status);
        }
        if self.rank() == 0 {
            let everyone: Vec<_> = (0..self.world.size()).collect();
            return self.finish(self.command(&everyone, Interface::Rust, &Order::Part));
        }
        let decline = |Section { mut core, .. }, _: &[u8]| {
            core.fail("", startup_error("it has ended, and cannot join lpf::run"));
            core.leave()
        };
        while self.follow(Interface::Rust, decline).is_some() {}
    }

    fn finish(&self, mut core: Context) {
        self.or_end_job(core.leave().map_err(Into::into));
        drop(core);
        self.parted.store(true, Relaxed);
        self.world.finish();
    }

    /// Peers are waiting for this process and cannot be told, so the job has to end.
    fn or_end_job<T>(&self, result: Result<T, TransportError>) -> T {
        result.unwrap_or_else(|cause| {
            lpf_core::print_line(format_args!("process {}: {cause}", self.rank()));
            self.world.abandon(1);
            lpf_core::exit_now(1)
        })
    }
}
