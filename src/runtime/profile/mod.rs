//! `lpfrun -profile` and `-trace`.
//!
//! Each process has a [`Recorder`], which notes its supersteps and hands them in batches to process 0 of its
//! section. That puts them on its own clock, and gives them to the collector of its OS process. The job's
//! first OS process sums them up and writes the trace at once. Any other keeps them in a file until it
//! leaves a section that an earlier one leads.

mod batch;
mod clock;
mod collector;
mod recorder;
mod report;
mod thread;
mod trace;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(super) use batch::Who;
pub(super) use collector::{Collector, end, report_now};
pub(super) use recorder::Recorder;
pub use thread::label;

static IS_PAUSED: AtomicBool = AtomicBool::new(false);

/// Leaves out the sections that begin during `work`. Every OS process that is in them must do the same.
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    IS_PAUSED.store(true, Relaxed);
    let value = work();
    IS_PAUSED.store(false, Relaxed);
    value
}
