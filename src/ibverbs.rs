//! The verbs engine's place in start-up.

use lpf_core::{TransportError, World};
use lpf_ibverbs::{Adapter, VerbsWorld};
use lpf_job::{Engine, Settings};

/// Joins the MPI job, whose messages start the teams and carry the addresses.
pub(crate) fn world(settings: &Settings) -> Result<Box<dyn World>, TransportError> {
    let carrier = crate::mpi::world(Engine::MpiMsg, settings)?;
    let adapter = Adapter::open(&*carrier, settings)??;
    Ok(Box::new(VerbsWorld::new(carrier, adapter)))
}
