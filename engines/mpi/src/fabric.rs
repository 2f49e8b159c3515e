//! All that a job or a hook holds in MPI.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Once, OnceLock};

use lpf_core::{Pid, TransportError, print_line};
use lpf_job::{Engine, Settings};

use crate::census::{Card, Census};
use crate::sys::{self, AtFinalize, Comm, Window};
use crate::tuning::ATTACHMENTS;
use crate::wait::Patience;
use crate::{Result, summons};

pub struct Fabric {
    pub engine: Engine,
    /// A private duplicate, so no message of ours can meet one of the application's.
    pub comm: Comm,
    /// All processes have one, or none has.
    pub window: Option<Window>,
    pub rank: Pid,
    pub census: Census,
    pub patience: Patience,
    /// How deeply this process's innermost team is nested; 0 outside any.
    pub depth: AtomicU32,
    is_closed: AtomicBool,
    closing: OnceLock<AtFinalize>,
}

impl Fabric {
    /// Collective over `parent`.
    pub fn open(parent: Comm, engine: Engine, settings: &Settings) -> Result<Arc<Self>> {
        let complete = |request| Patience::new(settings.spin, true).complete(request);
        let comm = parent.duplicate(complete)?;
        let rank = comm.rank()?;
        let cards = comm.gather_all(Card::mine(engine, settings.max_mpi_message), complete)?;
        let census = Census::of(&cards, rank, lpf_job::usable_cores()).or_else(|difference| {
            // SAFETY: nothing else has seen the duplicate.
            unsafe { comm.free() }.and(Err(difference))
        })?;
        let patience = Patience::new(settings.spin, census.crowded);

        let mut window = None;
        if engine == Engine::MpiRma {
            let outcome = open_window(comm, patience)?;
            if rank == 0 && settings.log_level >= 1 {
                say_how(&outcome);
            }
            window = outcome.ok();
        }

        let (depth, is_closed, closing) = Default::default();
        let fabric =
            Arc::new(Self { engine, comm, window, rank, census, patience, depth, is_closed, closing });
        let held = fabric.clone();
        // A program need not close its hooks, but must not finalise MPI within a window's epoch.
        let closing =
            AtFinalize::new(Box::new(move || held.release().unwrap_or_else(|error| held.end_job(&error))))?;
        fabric.closing.get_or_init(|| closing);
        Ok(fabric)
    }

    pub fn size(&self) -> Pid {
        self.census.hosts.len() as Pid
    }

    /// Whatever communicates checks this first, since the program may call `MPI_Finalize` at any time.
    #[inline]
    pub fn check_open(&self) -> Result {
        if self.is_closed.load(Ordering::Relaxed) { Err("MPI has been finalised".into()) } else { Ok(()) }
    }

    /// Collective. Gives everything back, unless `MPI_Finalize` has.
    pub fn close(&self) {
        if let (Ok(()), Some(closing)) = (self.check_open(), self.closing.get()) {
            // SAFETY: the task closes the fabric, so it has not run yet.
            unsafe { closing.run_now() }.unwrap_or_else(|error| self.end_job(&error));
        }
    }

    pub fn end_job(&self, error: &TransportError) -> ! {
        print_line(format_args!(
            "process {}: the {} engine failed to shut down: {error}",
            self.rank, self.engine
        ));
        sys::abort(1)
    }

    fn release(&self) -> Result {
        self.is_closed.store(true, Ordering::Relaxed);
        summons::dismiss(self)?;
        // Early processes would otherwise spin in the blocking calls that follow.
        let mut barrier = self.comm.barrier()?;
        self.patience.idle().until(|| {
            summons::check_nobody_waits(self)?;
            Ok(barrier.is_complete()?.then_some(()))
        })?;
        // SAFETY: no sync is under way, and none starts on a closed fabric.
        unsafe {
            self.window.map_or(Ok(()), |window| window.free())?;
            self.comm.free()
        }
    }
}

/// The inner error says why the processes go without a window.
fn open_window(comm: Comm, patience: Patience) -> Result<Result<Window>> {
    if comm.size()? == 1 {
        return Ok(Err("there is only one process".into()));
    }
    // Open MPI 4.1 fails when disjoint groups create windows at once, and a group cannot know of the others.
    if !comm.spans_world()? {
        return Ok(Err("the communicator is only a part of the job".into()));
    }
    let created = Window::create(comm);
    let have_one = comm.gather_all(u8::from(created.is_ok()), |request| patience.complete(request))?;
    Ok(match (created, have_one.iter().position(|&has_one| has_one == 0)) {
        (Ok(window), None) => Ok(window.lock().map(|()| window)?),
        // Freeing it would take all processes. Nothing is ever attached to it.
        (Ok(_), Some(rank)) => Err(format!("process {rank} could not create one").into()),
        (Err(error), _) => Err(error),
    })
}

fn say_how(window: &Result<Window>) {
    static SAID: Once = Once::new();
    SAID.call_once(|| match window {
        Ok(_) => print_line(format_args!(
            "mpirma reads large transfers from a dynamic window, up to {ATTACHMENTS} areas a process and \
             superstep, and sends the rest as messages"
        )),
        Err(why) => {
            print_line(format_args!("mpirma sends everything as messages, since it has no window: {why}"))
        }
    });
}
