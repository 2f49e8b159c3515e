//! Dealings with whatever started this process.

use crate::Result;

const OPEN_MPI: Launcher = Launcher { name: "Open MPI's mpirun", size: "OMPI_COMM_WORLD_SIZE" };
const HYDRA: Launcher = Launcher { name: "a PMI launcher such as MPICH's mpiexec", size: "PMI_SIZE" };
const SLURM: Launcher = Launcher { name: "srun", size: "SLURM_STEP_NUM_TASKS" };

struct Launcher {
    name: &'static str,
    /// The variable in which it tells a process the size of the job.
    size: &'static str,
}

impl Launcher {
    fn processes(&self) -> Option<u32> {
        std::env::var(self.size).ok()?.parse().ok()
    }
}

/// Whether `mpirun` started this process, or `srun` did as one of several. It makes no MPI call.
pub fn launched_by_mpi() -> bool {
    OPEN_MPI.processes().or(HYDRA.processes()).is_some() || SLURM.processes() > Some(1)
}

/// Tells `lpfrun`, if that is watching, that no peer needs this process any more.
pub fn take_leave() {
    if let Ok(Some(link)) = lpf_job::link() {
        link.finish();
    }
}

/// An MPI that does not understand its launcher makes each process a job of its own.
pub fn check_size(world_size: u32) -> Result {
    let launchers = [OPEN_MPI, HYDRA, SLURM];
    // Launchers nest, as `mpirun -n 1` does in a step of Slurm, and each leaves its variable.
    if world_size > 1 || launchers.iter().any(|launcher| launcher.processes() == Some(1)) {
        return Ok(());
    }
    match launchers.iter().find_map(|launcher| Some((launcher.name, launcher.processes()?))) {
        None => Ok(()),
        Some((name, processes)) => Err(format!(
            "{name} started {processes} processes, but MPI sees only this one: the launcher does not belong to \
             the MPI that lpf was built with; use lpfrun"
        )
        .into()),
    }
}
