//! The processes of `MPI_COMM_WORLD` as a job.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use lpf_core::{Pid, Transport, World};
use lpf_job::{Engine, Settings};

use crate::fabric::Fabric;
use crate::sys::{self, Comm};
use crate::team::Team;
use crate::{Result, launcher, summons};

struct MpiWorld {
    fabric: Arc<Fabric>,
    /// Whether it was this library that initialised MPI.
    owns_mpi: bool,
}

/// Joins the job on `engine`, which is `mpirma` or `mpimsg`, and initialises MPI unless the program has.
///
/// Collective over `MPI_COMM_WORLD`. One thread at a time may use the result and its transports.
pub fn world(engine: Engine, settings: &Settings) -> Result<Box<dyn World>> {
    let owns_mpi = sys::initialize()?;
    if !sys::is_running() {
        return Err("MPI has been finalised".into());
    }
    launcher::check_size(Comm::world().size()?)?;
    Ok(Box::new(MpiWorld { fabric: Fabric::open(Comm::world(), engine, settings)?, owns_mpi }))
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
        self.fabric.check_open()?;
        let (members, depth) = summons::receive(&self.fabric)?;
        Ok(Box::new(Team::form(&self.fabric, members, depth)))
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
