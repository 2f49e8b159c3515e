//! Starts a team of threads.

use std::sync::OnceLock;
use std::{panic, thread};

use lpf_core::{Context, Interface, Pid, Transport};
use lpf_job::{Engine, Spin};
use lpf_shared::ThreadTeam;
use rustix::process::{Resource, getrlimit};

use super::spread::Spread;
use super::startup_error;
use crate::Result;

const STACK_IF_UNLIMITED: u64 = 8 << 20;
/// A thread's stack also holds its thread-local storage and the library's frames.
const STACK_OVERHEAD: usize = 256 << 10;

/// A C program's context of one process, whatever the engine.
pub fn alone() -> Result<Context> {
    Ok(Context::new(ThreadTeam::new(1, Spin::Cond)?.seat(0).expect("the team is new"), Interface::C))
}

/// Runs `body` on `nprocs` threads, the caller's as process 0, and returns their values in pid order.
/// `body` must not unwind before its transport has made the last exchange.
pub(crate) fn on_threads<T: Send>(
    engine: Engine,
    nprocs: Pid,
    spin: Spin,
    body: impl Fn(Box<dyn Transport>) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let team = ThreadTeam::new(nprocs, spin).map_err(|cause| {
        startup_error(format_args!("cannot map the mailboxes of {nprocs} threads: {cause}"))
    })?;
    let process = |pid| body(team.seat_as(engine, pid).expect("each pid is used once"));
    side_by_side(nprocs, || process(0), process)?.into_iter().collect()
}

/// Runs `first` on the caller's thread and `process` on threads 1 to `nprocs - 1`, and returns their values in
/// that order. If one cannot be started, nothing runs.
pub(super) fn side_by_side<T: Send>(
    nprocs: Pid,
    first: impl FnOnce() -> T,
    process: impl Fn(Pid) -> T + Sync,
) -> Result<Vec<T>> {
    if nprocs == 1 {
        return Ok(vec![first()]);
    }
    let spread = Spread::for_team(nprocs);
    let process = |pid| {
        spread.iter().for_each(Spread::settle);
        spread.iter().for_each(Spread::make_way);
        process(pid)
    };
    let stack = getrlimit(Resource::Stack).current.unwrap_or(STACK_IF_UNLIMITED) as usize + STACK_OVERHEAD;
    // A thread that began its section would wait for ever for one that could not be started.
    let all_started = OnceLock::<bool>::new();

    thread::scope(|scope| {
        let start = |pid| {
            let builder = thread::Builder::new().name(format!("lpf {pid}")).stack_size(stack);
            let (all_started, process) = (&all_started, &process);
            let started = builder.spawn_scoped(scope, move || all_started.wait().then(|| process(pid)));
            started.map_err(|cause| {
                startup_error(format_args!("cannot start thread {pid} of {nprocs}: {cause}"))
            })
        };
        let others: Result<Vec<_>> = (1..nprocs).map(start).collect();
        all_started.get_or_init(|| others.is_ok());
        let others = others?;
        spread.iter().for_each(Spread::make_way);
        let mut values = vec![first()];
        values.extend(
            others
                .into_iter()
                .filter_map(|other| other.join().unwrap_or_else(|bug| panic::resume_unwind(bug))),
        );
        Ok(values)
    })
}
