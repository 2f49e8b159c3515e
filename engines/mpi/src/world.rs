//! The processes of `MPI_COMM_WORLD` as a job.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use lpf_core::{Pid, Span, Transport, World};
use lpf_job::{Engine, Settings};

use crate::fabric::Fabric;
use crate::peers::tag;
use crate::sys::{self, Comm};
use crate::team::Team;
use crate::{Result, launcher};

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
        let Fabric { comm, patience, depth, .. } = &*self.fabric;
        self.fabric.check_open()?;
        let depth = depth.load(Ordering::Relaxed) + 1;
        // The depth, and then the first and last rank of each run of members.
        let runs = members.chunk_by(|&a, &b| a + 1 == b).flat_map(|run| [run[0], run[run.len() - 1]]);
        let summons = ManuallyDrop::new([depth].into_iter().chain(runs).collect::<Vec<_>>());
        // SAFETY: the summons is freed only once all sends are complete.
        let send = |&rank| unsafe { comm.send(Span::of(&summons), rank as i32, tag::SUMMONS) };
        patience.complete_all(&mut members[1..].iter().map(send).collect::<Result<_>>()?)?;
        drop(ManuallyDrop::into_inner(summons));
        Ok(Box::new(Team::form(&self.fabric, members.to_vec(), depth)))
    }

    fn await_summons(&self) -> Result<Box<dyn Transport>> {
        let Fabric { comm, patience, .. } = &*self.fabric;
        self.fabric.check_open()?;
        let arrival = patience.idle().until(|| comm.probe(tag::SUMMONS))?;
        let mut summons: Vec<Pid> = vec![0; arrival.len / size_of::<Pid>()];
        // SAFETY: the summons outlives its receive.
        patience.complete(unsafe { arrival.receive(Span::of_mut(&mut summons)) }?)?;
        let members = summons[1..].chunks_exact(2).flat_map(|run| run[0]..=run[1]).collect();
        Ok(Box::new(Team::form(&self.fabric, members, summons[0])))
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
