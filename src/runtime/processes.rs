//! Sections on separate OS processes, the same for every engine that has them.
//!
//! A leader summons a team and sends it an order, with the facts that all must agree on. Process 0 ends
//! the job by ordering everyone to part.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::{self, ThreadId};

use lpf_core::{Context, Interface, Pid, Transport, TransportError, World};
use lpf_hybrid::Crew;
use lpf_job::{Engine, Owner, Settings, Spin};
use serde::{Deserialize, Serialize};

use super::facts::Facts;
use super::placement::{Part, Placement};
use super::threads::side_by_side;
use super::{Section, Share, startup_error};
use crate::Result;

const STARTING: &str = "the start of a section";

#[derive(Serialize, Deserialize)]
enum Order<'a> {
    Run { share: Share, nprocs: Pid, task: &'a [u8] },
    Part,
}

/// This OS process among the others of its job.
pub struct Processes {
    world: Box<dyn World>,
    placement: Placement,
    spin: Option<Spin>,
    facts: Facts,
    owner: Owner,
    /// The thread that joined the world.
    joiner: ThreadId,
    /// Whether every process but 0 waits for orders, or will.
    serving: AtomicBool,
    parted: AtomicBool,
    /// How many sections this process is in.
    depth: AtomicU32,
}

impl Processes {
    pub(super) fn new(world: Box<dyn World>, engine: Engine, settings: &Settings) -> Result<Self> {
        let placement = Placement::new(engine, world.size(), settings.procs)?;
        Ok(Self {
            world,
            placement,
            spin: settings.spin,
            facts: Facts::new(engine, placement.whole_job().len, settings),
            owner: Owner::caller(),
            joiner: thread::current().id(),
            serving: AtomicBool::new(false),
            parted: AtomicBool::new(false),
            depth: AtomicU32::new(0),
        })
    }

    /// This OS process's number in the job.
    pub fn rank(&self) -> Pid {
        self.world.rank()
    }

    /// The number of processes in the job, counting threads.
    pub(super) fn nprocs(&self) -> Pid {
        self.placement.whole_job().len
    }

    /// Those of them that live in this OS process.
    pub(super) fn own_share(&self) -> Share {
        self.placement.share_of(self.rank())
    }

    /// Says that from now on the processes other than 0 take orders.
    pub fn start_serving(&self) {
        self.serving.store(true, Relaxed);
    }

    fn is_serving(&self) -> bool {
        self.serving.load(Relaxed) && !self.parted.load(Relaxed) && self.owner.is_caller()
    }

    fn is_in_section(&self) -> bool {
        self.depth.load(Relaxed) > 0
    }

    /// All processes while they wait for this one's orders; otherwise only its own.
    pub(super) fn root_share(&self) -> Share {
        let commands = self.rank() == 0 && self.is_serving() && !self.is_in_section();
        if commands { self.placement.whole_job() } else { self.own_share() }
    }

    /// Whether a section of `nprocs` on `share` takes other OS processes than this one.
    pub fn are_needed(&self, share: Share, nprocs: Pid) -> bool {
        self.placement.parts(self.rank(), share, nprocs).len() > 1
    }

    /// Runs a section on `share`. `on_own_threads` runs one that concerns no other OS process, on a part of it.
    pub(super) fn lead(
        &self,
        share: Share,
        nprocs: Pid,
        interface: Interface,
        task: &[u8],
        on_own_threads: impl FnOnce(Share) -> Result,
        body: impl Fn(Section) -> Result + Sync,
    ) -> Result {
        let parts = self.placement.parts(self.rank(), share, nprocs);
        if let [own] = parts[..]
            && (self.has_threads() || !self.is_serving())
        {
            return self.inside(|| on_own_threads(own.share));
        }
        if !self.is_serving() {
            return Err(startup_error("the other processes of the job have gone"));
        }
        let ranks: Vec<_> = parts.iter().map(|part| part.rank).collect();
        self.inside(|| {
            let core = self.command(&ranks, interface, &Order::Run { share, nprocs, task });
            self.take_part(core, &parts, interface, body)
        })
    }

    fn command(&self, ranks: &[Pid], interface: Interface, order: &Order) -> Context {
        let mut core = Context::new(self.or_end_job(self.world.summon(ranks)), interface);
        self.or_end_job(core.announce(STARTING, self.facts.in_front_of(order)).map_err(Into::into));
        core
    }

    pub(super) fn follow(
        &self,
        interface: Interface,
        body: impl Fn(Section, &[u8]) -> Result + Sync,
    ) -> Option<Result> {
        if !self.is_serving() {
            return None;
        }
        let transport: Box<dyn Transport> = self.or_end_job(self.world.await_summons());
        let mut core = Context::new(transport, interface);
        let order = self.or_end_job(core.announce(STARTING, Vec::new()).map_err(Into::into));
        match self.or_end_job(self.read_order(&order)) {
            Order::Run { share, nprocs, task } => {
                // Only a section of the whole job has threads in several OS processes, and rank 0 starts it.
                let (parts, body) = (self.placement.parts(0, share, nprocs), |section| body(section, task));
                Some(self.inside(|| self.take_part(core, &parts, interface, body)))
            }
            Order::Part => {
                self.finish(core);
                None
            }
        }
    }

    fn has_threads(&self) -> bool {
        matches!(self.placement, Placement::Threads { .. })
    }

    fn is_follower(&self) -> bool {
        self.has_threads() && thread::current().id() != self.joiner
    }

    /// Runs this OS process's part of a section, whose order has come through `core`.
    fn take_part(
        &self,
        mut core: Context,
        parts: &[Part],
        interface: Interface,
        body: impl Fn(Section) -> Result + Sync,
    ) -> Result {
        let Part { threads, share, .. } = parts[core.pid() as usize];
        if !self.has_threads() {
            return body(Section { core, share });
        }
        let inner = core.disconnect().expect("no section is nested in it");
        let crew = Crew::new(inner, |part| parts[part as usize].threads, self.spin);
        let (crew, leader) = self.or_end_job(
            crew.map_err(|cause| format!("cannot map the mailboxes of {threads} threads: {cause}").into()),
        );
        let process = |thread, seat: Option<_>| {
            let core = Context::new(seat.expect("each seat is taken once"), interface);
            body(Section { core, share: share.split(thread, threads) })
        };
        // It stays here if the other threads cannot start, since dropping it would wait for them.
        let mut leader = Some(leader);
        let outcomes =
            side_by_side(threads, || process(0, leader.take()), |thread| process(thread, crew.seat(thread)));
        self.or_end_job(outcomes.map_err(Into::into)).into_iter().collect()
    }

    fn read_order<'a>(&self, bytes: &'a [u8]) -> Result<Order<'a>, TransportError> {
        Ok(postcard::from_bytes(self.facts.strip_from(bytes)?)?)
    }

    fn inside<T>(&self, section: impl FnOnce() -> T) -> T {
        self.depth.fetch_add(1, Relaxed);
        let value = section();
        self.depth.fetch_sub(1, Release);
        value
    }

    /// Gives `work` the world to itself, unless some thread has it or is in a section.
    pub(super) fn exclusively<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.depth.compare_exchange(0, 1, Acquire, Relaxed).ok()?;
        let value = work();
        self.depth.fetch_sub(1, Release);
        Some(value)
    }

    /// Takes leave of the other processes, just before this one exits with `status`.
    ///
    /// Inside a section, or with a status that says it failed, the process is not waited for: the job ends.
    pub fn part(&self, status: i32) {
        if !self.owner.is_caller() || self.parted.load(Relaxed) {
            return;
        }
        if self.world.has_ended() {
            self.parted.store(true, Relaxed);
            return self.world.finish();
        }
        if status != 0 || !self.is_serving() || self.exclusively(|| self.part_in_order()).is_none() {
            self.parted.store(true, Relaxed);
            self.abandon(status);
        }
    }

    /// Lets a process that is exiting from within its only section part in order. `leave` leaves that section
    /// and drops its context. Of the threads in a section, only the one that joined the world can.
    pub fn leave_at_exit(&self, leave: impl FnOnce()) {
        if self.is_serving() && !self.is_follower() && self.depth.load(Relaxed) == 1 {
            leave();
            self.depth.store(0, Release);
        }
    }

    fn abandon(&self, status: i32) {
        // The joiner may be using the world. The launcher sees an exit without leave, and ends the others.
        if self.is_follower() {
            lpf_core::exit_now(if status & 0xff == 0 { 1 } else { status });
        }
        self.world.abandon(status);
    }

    fn part_in_order(&self) {
        if self.rank() == 0 {
            let everyone: Vec<_> = (0..self.world.size()).collect();
            return self.finish(self.command(&everyone, Interface::Rust, &Order::Part));
        }
        let decline = |Section { mut core, share }, _: &[u8]| {
            // The peers' profile makes exchanges of its own.
            super::watch::job_process(&mut core, share.first, None);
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
            self.abandon(1);
            lpf_core::exit_now(1)
        })
    }
}
