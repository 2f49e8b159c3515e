//! The debug layer: it holds a C program to the rules that LPF 1.0 documents, and names the [`Site`] of a violation.
//!
//! The core tells a [`Layer`] of every slot, request and sync, whichever library made it. The C library adds the
//! checks at a call. `interpose.c` becomes `liblpf_debug`, which asks [`check_release`] before memory is freed.

mod intervals;
mod layer;
mod log;
mod requests;
mod site;
mod sync;
mod watch;

pub use layer::Layer;
pub use requests::{Place, Request};
pub use site::Site;
pub use watch::{check_release, is_watching};

/// What is wrong with a call.
pub type Finding = Result<(), String>;

/// Reports a violation that a sync has found, and ends the job.
pub type Verdict = fn(&lpf_core::Context, Site, String) -> !;
