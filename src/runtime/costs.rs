//! The g and l of `lpf_probe`. They are functions without a context, so an OS process has one measurement
//! in force: the job's, or that of the latest hook.

use std::sync::Arc;
use std::time::Duration;

use lpf_core::{Context, Error, Interface, Result};
use lpf_job::Settings;
use parking_lot::RwLock;

use super::{Job, Section, alone, in_rust, profile};
use crate::machine::Machine;

static IN_FORCE: RwLock<Option<Arc<Machine>>> = RwLock::new(None);

/// Measures the whole job, if the user asked for that. Every OS process calls this, outside any section.
pub fn measure_job(job: &'static Job) -> Result {
    let Some(time) = time_for(job.settings) else { return Ok(()) };
    let body = |section: Section| measure(section.core, time).map(|machine| enforce(&Arc::new(machine)));
    profile::unrecorded(|| match &job.processes {
        Some(processes) if processes.rank() > 0 => {
            job.serve(Interface::C, |section, _| body(section)).unwrap_or(Ok(()))
        }
        _ => job.exec(job.root_share(), job.nprocs, Interface::C, &[], body),
    })
}

/// The measurement for the sections of a hook: that of its process 0, or else a new one.
pub fn measure_hook(cx: &mut crate::Context, settings: &Settings) -> Result<Option<Arc<Machine>>> {
    let Some(time) = time_for(settings) else { return Ok(None) };
    let own = postcard::to_stdvec(&IN_FORCE.read().as_deref()).map_err(Error::other)?;
    let known: Option<Machine> =
        postcard::from_bytes(&cx.broadcast_var(0, &own[..])?).map_err(Error::other)?;
    let machine = Arc::new(known.map_or_else(|| cx.probe(time), Ok)?);
    enforce(&machine);
    Ok(Some(machine))
}

/// Puts a measurement in force.
pub fn enforce(machine: &Arc<Machine>) {
    *IN_FORCE.write() = Some(machine.clone());
}

/// Makes sure that [`read`] has a measurement if the user asked for one. Before the job has started, or the
/// first hook of a program that runs MPI itself, the caller can only measure on its own.
pub fn prepare() -> Result {
    if let Some(time) = time_for(Settings::get().map_err(Error::other)?)
        && IN_FORCE.read().is_none()
    {
        let machine = measure(alone()?, time)?;
        IN_FORCE.write().get_or_insert(Arc::new(machine));
    }
    Ok(())
}

/// 0 if nothing has been measured.
pub fn read(parameter: impl FnOnce(&Machine) -> f64) -> f64 {
    IN_FORCE.read().as_deref().map_or(0.0, parameter)
}

fn time_for(settings: &Settings) -> Option<Duration> {
    (settings.probe_seconds > 0.0).then(|| Duration::from_secs_f64(settings.probe_seconds))
}

fn measure(core: Context, time: Duration) -> Result<Machine> {
    in_rust(core, |cx| cx.probe(time))
}
