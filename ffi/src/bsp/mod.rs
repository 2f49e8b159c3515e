//! `bsp/bsp.h`: BSPlib on the calling thread's own object, where every error ends the job.

mod calls;
mod section;

pub use section::ended_section;
