//! Tells a rank of MPI from the programs that it starts.
//!
//! They inherit the launcher's variables, as does a program under a shell or a debugger, which is the rank.
//! So the rank leaves a claim in its environment. That names the launch, since a rank may run a launcher too.
#![allow(unsafe_code)]

use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::LazyLock;
use std::{env, fs, process};

use lpf_job::var;

/// Whether the rank that the environment describes is that of an ancestor.
pub(super) fn is_taken() -> bool {
    static IS_TAKEN: LazyLock<bool> = LazyLock::new(|| {
        let Ok(claim) = env::var(var::RANK_CLAIM) else { return false };
        let [owner, socket, launch] = claim.splitn(3, ' ').collect::<Vec<_>>()[..] else { return false };
        owner != process::id().to_string()
            && launch == launch_variables()
            // A parent may close the socket for its child, but only a launcher gives it another.
            && pmi_socket().is_none_or(|own| own.to_string() == socket)
    });
    *IS_TAKEN
}

/// Makes the programs that this OS process starts jobs of their own.
///
/// # Safety
/// No other thread uses the environment, unless through `std::env`.
pub unsafe fn claim_rank() {
    let claim = format!("{} {} {}", process::id(), pmi_socket().unwrap_or(0), launch_variables());
    // SAFETY: the caller's promise.
    unsafe { env::set_var(var::RANK_CLAIM, claim) };
}

/// What Slurm and Open MPI's `mpirun` call their job.
fn launch_variables() -> String {
    // Without a launcher, Open MPI makes up a namespace as it starts.
    let namespace = env::var_os("OMPI_COMM_WORLD_SIZE").map(|_| "PMIX_NAMESPACE");
    let names = ["SLURM_JOB_ID", "SLURM_STEP_ID"].into_iter().chain(namespace);
    names.map(|name| env::var(name).unwrap_or_default()).collect::<Vec<_>>().join(":")
}

/// The inode of the rank's line to MPICH's `mpiexec`, which gives its jobs no name.
fn pmi_socket() -> Option<u64> {
    let file = fs::metadata(format!("/proc/self/fd/{}", env::var("PMI_FD").ok()?)).ok()?;
    file.file_type().is_socket().then(|| file.ino())
}
