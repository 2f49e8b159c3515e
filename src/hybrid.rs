//! The hybrid engine's choice of what runs between its OS processes.

use lpf_core::{TransportError, World, print_line};
use lpf_job::{Engine, Settings};
use lpf_mpi::MpiWorld;

/// Joins the MPI job, over verbs if every process has a device.
pub(crate) fn world(settings: &Settings) -> Result<Box<dyn World>, TransportError> {
    let mpi = MpiWorld::join(Engine::MpiRma, settings)?;
    if settings.procs > Some(mpi.size()) {
        mpi.check_threads_allowed()?;
    }
    let (world, why_not_verbs) = prefer_verbs(mpi, settings)?;
    if world.rank() == 0 && settings.log_level >= 1 {
        let inner = why_not_verbs.map_or("ibverbs".into(), |why| format!("mpirma, since {why}"));
        print_line(format_args!("hybrid connects {} OS processes over {inner}", world.size()));
    }
    Ok(world)
}

/// A world, and why it is not on verbs if it is not.
type Choice = Result<(Box<dyn World>, Option<String>), TransportError>;

#[cfg(feature = "ibverbs")]
fn prefer_verbs(mpi: MpiWorld, settings: &Settings) -> Choice {
    Ok(match lpf_ibverbs::VerbsWorld::open(&mpi, settings)? {
        Ok(verbs) => (Box::new(verbs), None),
        Err(why) => (Box::new(mpi), Some(why)),
    })
}

#[cfg(not(feature = "ibverbs"))]
fn prefer_verbs(mpi: MpiWorld, _: &Settings) -> Choice {
    Ok((Box::new(mpi), Some("this build of lpf does not contain ibverbs".into())))
}
