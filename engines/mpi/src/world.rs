//! The processes of `MPI_COMM_WORLD` as a job.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lpf_core::{Pid, Transport, World};
use lpf_job::{Engine, Settings, Spin};

use crate::fabric::Fabric;
use crate::peers::tag;
use crate::sys::{self, Comm};
use crate::team::Team;
use crate::{Result, launcher, summons};

/// All processes of the job. One thread at a time may use it and its transports.
#[derive(Clone)]
pub struct MpiWorld {
    fabric: Arc<Fabric>,
    /// Whether it was this library that initialised MPI.
    owns_mpi: bool,
}

impl MpiWorld {
    /// Joins the job on `engine`, which is `mpirma` or `mpimsg`, and initialises MPI unless the program has.
    ///
    /// Collective over `MPI_COMM_WORLD`.
    pub fn join(engine: Engine, settings: &Settings) -> Result<Self> {
        let owns_mpi = sys::initialize()?;
        if !sys::is_running() {
            return Err("MPI has been finalised".into());
        }
        launcher::check_size(Comm::world().size()?)?;
        Ok(Self { fabric: Fabric::open(Comm::world(), engine, settings)?, owns_mpi })
    }

    /// Checks that the caller may go on calling MPI while other threads run.
    pub fn check_threads_allowed(&self) -> Result {
        match sys::missing_thread_level()? {
            None => Ok(()),
            Some(level) => Err(format!("its threads need MPI_Init_thread to provide {level} or more").into()),
        }
    }

    /// How this process waits.
    pub fn spin(&self) -> Spin {
        self.fabric.patience.spin
    }

    /// Lets MPI do what peers may still need of this process, which has completed all its own requests.
    pub fn make_progress(&self) -> Result {
        self.fabric.check_open()?;
        self.fabric.comm.probe(tag::UNUSED).map(drop)
    }

    /// Like [`World::await_summons`], with the ranks of the members.
    pub fn await_team(&self) -> Result<(Box<dyn Transport>, Vec<Pid>)> {
        self.fabric.check_open()?;
        let (members, depth) = summons::receive(&self.fabric)?;
        Ok((Box::new(Team::form(&self.fabric, members.clone(), depth)), members))
    }
}

impl World for MpiWorld {
    fn rank(&self) -> Pid {
        self.fabric.rank
    }

    fn size(&self) -> Pid {
        self.fabric.size()
    }

    fn summon(&self, members: &[Pid]) -> Result<Box<dyn Transport>> {
        self.fabric.check_open()?;
        let depth = self.fabric.depth.load(Ordering::Relaxed) + 1;
        summons::send(&self.fabric, members, depth)?;
        Ok(Box::new(Team::form(&self.fabric, members.to_vec(), depth)))
    }

    fn await_summons(&self) -> Result<Box<dyn Transport>> {
        Ok(self.await_team()?.0)
    }

    fn finish(&self) {
        self.fabric.close();
        if self.owns_mpi && sys::is_running() {
            sys::finalize().unwrap_or_else(|error| self.fabric.end_job(&error));
        }
        launcher::take_leave();
    }

    fn has_ended(&self) -> bool {
        self.fabric.check_open().is_err()
    }

    fn abandon(&self, status: i32) {
        sys::abort(status)
    }
}
