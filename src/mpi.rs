//! The MPI engines' place in start-up.

use lpf_core::{TransportError, World};
use lpf_job::{Engine, Settings};

/// Joins the MPI job.
pub(crate) fn world(_engine: Engine, _settings: &Settings) -> Result<Box<dyn World>, TransportError> {
    Err("not written yet".into())
}

/// Whether an MPI launcher started this process.
pub(crate) fn launched_by_mpi() -> bool {
    false
}
