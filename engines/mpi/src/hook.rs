//! Sections on processes that the application started.
#![allow(unsafe_code)]

use lpf_core::Transport;
use lpf_job::{Engine, Settings};

use crate::fabric::Fabric;
use crate::sys::{self, Comm};
use crate::team::Team;
use crate::{MPI_Comm, Result};

/// A transport whose pids are the ranks of `comm`, on `mpirma` if that is the job's engine and otherwise on
/// `mpimsg`. Making it and dropping it are collective. `MPI_Finalize` cleans up after one that is not dropped.
///
/// # Safety
/// `comm` is `MPI_COMM_NULL` or has not been freed. The transport is made, used and dropped only by a thread
/// that may call MPI at the time.
pub unsafe fn hook(comm: MPI_Comm) -> Result<Box<dyn Transport>> {
    if !sys::is_running() {
        return Err("MPI is not running; call this between MPI_Init and MPI_Finalize".into());
    }
    let settings = Settings::get()?;
    let engine = settings.engine.filter(|&engine| engine == Engine::MpiRma).unwrap_or(Engine::MpiMsg);
    // SAFETY: the caller's promise; the fabric keeps only a duplicate.
    let comm = unsafe { Comm::from_raw(comm) }?;
    Ok(Box::new(Team::owning(&Fabric::open(comm, engine, settings)?)))
}
