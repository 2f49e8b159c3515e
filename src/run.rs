//! The ways into a section.

use lpf_core::Interface;
use lpf_job::Engine;

use crate::runtime::{self, Job};
use crate::{Context, Error, ErrorKind, Result};

/// Runs `body` on every process of the job, and returns when all have left it.
///
/// The engine and the number of processes come from `lpfrun`, or from `LPF_ENGINE` and `LPF_MAX_PROCS`.
/// The default is a thread for each core, with the caller as process 0. Under an engine of separate
/// processes each of them runs `main`, so input and output belong inside `body`. Starting MPI
/// changes the environment, so on those engines make the first call before other threads may read that in C.
///
/// ```
/// fn main() -> lpf::Result {
///     lpf::run(|cx| {
///         if cx.pid() == 0 {
///             println!("{} processes on {}", cx.nprocs(), cx.engine());
///         }
///         cx.sync()
///     })
/// }
/// ```
///
/// # Errors
/// The first cause, if a process returned an error, panicked, or had a fault. Every OS process gets the same
/// result, and may call `run` again.
///
/// # Cost
/// O(p) and starting the threads, besides the section itself.
pub fn run(body: impl Fn(&mut Context) -> Result + Sync) -> Result {
    Job::get(None)?.run_everywhere(|core| runtime::in_rust(core, &body))
}

/// Runs `body` on `nprocs` threads, whatever the job's engine, and returns their values in pid order. It
/// suits libraries and tests. The caller is process 0.
///
/// ```
/// assert_eq!(lpf::run_threads(3, |cx| Ok(cx.pid() * 10))?, [0, 10, 20]);
/// # Ok::<(), lpf::Error>(())
/// ```
///
/// # Errors
/// As for [`run`], and if `nprocs` is 0 or above 4096.
///
/// # Cost
/// O(p) and starting the threads, besides the section itself.
pub fn run_threads<T: Send>(
    nprocs: usize,
    body: impl Fn(&mut Context) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let most = Engine::Pthread.max_procs();
    let Some(nprocs) = u32::try_from(nprocs).ok().filter(|nprocs| (1..=most).contains(nprocs)) else {
        return Err(Error::new(
            ErrorKind::Startup,
            format_args!("cannot run {nprocs} threads, only 1 to {most}"),
        ));
    };
    let watch = runtime::own_threads()?;
    runtime::on_threads(Engine::Pthread, nprocs, lpf_shared::spin_for(nprocs, None), |transport| {
        let mut core = lpf_core::Context::new(transport, Interface::Rust);
        watch(&mut core);
        runtime::in_rust(core, &body)
    })
}
