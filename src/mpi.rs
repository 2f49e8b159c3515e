//! Sections inside an MPI program. It needs the feature `mpi`.
//!
//! A program that leaves MPI to lpf needs none of this: it calls [`run`](crate::run) on an MPI engine.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use lpf_core::{Interface, TransportError, World};
use lpf_job::{Engine, Settings};
pub(crate) use lpf_mpi::launched_by_mpi;
/// The `mpi` crate, in the version whose communicators a [`Hook`] takes.
pub use mpi as rsmpi;
use mpi::topology::Communicator;

use crate::{Context, Error, ErrorKind, Result};

/// Claims this process's rank, unless the program has initialised MPI itself. The caller goes on to do that.
pub(crate) fn claim_rank_before_init() {
    if !lpf_mpi::is_running() {
        // SAFETY: `MPI_Init` changes the environment too, so no other thread may be using it now.
        unsafe { crate::runtime::claim_rank() };
    }
}

/// Joins the job on `mpirma` or `mpimsg`.
pub(crate) fn world(engine: Engine, settings: &Settings) -> Result<Box<dyn World>, TransportError> {
    Ok(Box::new(lpf_mpi::MpiWorld::join(engine, settings)?))
}

/// The processes of a communicator, ready for any number of sections. Pids are ranks.
///
/// It works on a private duplicate, so the program's own messages are never disturbed. Making it, running
/// a section and dropping it are collective. Like a communicator, it belongs to a thread that may call MPI.
///
/// ```no_run
/// use lpf::mpi::{Hook, rsmpi};
///
/// let universe = rsmpi::initialize().expect("MPI is initialised only here");
/// let mut hook = Hook::new(&universe.world())?;
/// let left = hook.run(|cx| {
///     cx.send(&[cx.pid()], (cx.pid() + 1) % cx.nprocs())?;
///     cx.sync()?;
///     Ok(cx.inbox::<usize>()?.get(0).map(|(from, _)| from))
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
pub struct Hook {
    /// Each section is nested in this one.
    outer: ManuallyDrop<lpf_core::Context>,
}

impl Hook {
    /// Joins the processes of `comm`, which may be dropped afterwards.
    ///
    /// # Errors
    /// If MPI is not running or reports an error, or `comm` is an intercommunicator.
    ///
    /// # Cost
    /// O(p) and a few MPI collectives.
    pub fn new(comm: &(impl Communicator + ?Sized)) -> Result<Self> {
        // SAFETY: a borrowed communicator is live, and the hook cannot leave the thread that has it.
        let transport = unsafe { lpf_mpi::hook(comm.as_raw()) }.map_err(|cause| {
            Error::new(ErrorKind::Startup, format_args!("cannot hook the communicator: {cause}"))
        })?;
        let mut outer = lpf_core::Context::new(transport, Interface::Rust);
        crate::runtime::open_hook(&mut outer, |_, _| Ok(()))?;
        Ok(Self { outer: ManuallyDrop::new(outer) })
    }

    /// Runs `body` on the calling thread of every process, and returns the caller's own value.
    ///
    /// # Errors
    /// As for [`run`](crate::run). Another section can follow one that failed.
    ///
    /// # Cost
    /// 2l + O(p), besides the section itself.
    pub fn run<T>(&mut self, body: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        if !lpf_mpi::is_running() {
            return Err(Error::new(ErrorKind::Startup, "MPI has been finalised"));
        }
        let inner = self.outer.begin_nested("Hook::run")?;
        Context::section(inner, body, |inner| self.outer.end_nested(inner))
    }
}

impl Drop for Hook {
    fn drop(&mut self) {
        // The peers of a process that panics may be anywhere, so it does not wait for them.
        if std::thread::panicking() {
            return;
        }
        if lpf_mpi::is_running() {
            // This fails only if a peer still tried to run a section, and that peer is told.
            let _ = self.outer.leave();
        }
        // SAFETY: nothing uses it after this.
        unsafe { ManuallyDrop::drop(&mut self.outer) };
    }
}
