//! `bsp/bsp.h`: BSPlib on the calling thread's own object, where every error ends the job.

mod calls;
mod exit;
mod section;

pub use exit::suspend as suspend_way_back;
pub use section::ended_section;
