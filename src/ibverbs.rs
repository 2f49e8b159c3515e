//! The verbs engine's place in start-up.

use lpf_core::{TransportError, World};
use lpf_ibverbs::VerbsWorld;
use lpf_job::{Engine, Settings};
use lpf_mpi::MpiWorld;

/// Joins the MPI job, whose messages start the teams and carry the addresses.
pub(crate) fn world(settings: &Settings) -> Result<Box<dyn World>, TransportError> {
    Ok(Box::new(VerbsWorld::open(&MpiWorld::join(Engine::MpiMsg, settings)?, settings)??))
}
