//! The hybrid engine's choice of what runs between its OS processes.

use lpf_core::{TransportError, World, print_line};
use lpf_job::{Engine, Settings};

/// Joins the MPI job, over verbs if every process has a device.
pub(crate) fn world(settings: &Settings) -> Result<Box<dyn World>, TransportError> {
    let (world, why_not_verbs) = prefer_verbs(crate::mpi::world(Engine::MpiRma, settings)?, settings)?;
    if world.rank() == 0 && settings.log_level >= 1 {
        let inner = why_not_verbs.map_or("ibverbs".into(), |why| format!("mpirma, since {why}"));
        print_line(format_args!("hybrid connects {} OS processes over {inner}", world.size()));
    }
    Ok(world)
}

/// A world, and why it is not on verbs if it is not.
type Choice = Result<(Box<dyn World>, Option<String>), TransportError>;

#[cfg(feature = "ibverbs")]
fn prefer_verbs(mpi: Box<dyn World>, settings: &Settings) -> Choice {
    Ok(match lpf_ibverbs::Adapter::open(&*mpi, settings)? {
        Ok(adapter) => (Box::new(lpf_ibverbs::VerbsWorld::new(mpi, adapter)), None),
        Err(why) => (mpi, Some(why)),
    })
}

#[cfg(not(feature = "ibverbs"))]
fn prefer_verbs(mpi: Box<dyn World>, _: &Settings) -> Choice {
    Ok((mpi, Some("this build of lpf does not contain ibverbs".into())))
}
