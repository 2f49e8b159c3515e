//! BSPlib and bulk-synchronous message passing (BSMP), on the core's own requests.
//!
//! Neither keeps a queue of its own: puts, gets and messages go straight into the context's, and a sync is
//! one superstep of the core. Every call takes the context in which its object was made.
//!
//! This crate is internal to `lpf`, and its interface may change in any release.

mod arbitration;
mod bsmp;
mod error;
mod mailbox;
mod messages;
mod process;
mod registry;
mod transfers;

pub use bsmp::{Bsmp, BsmpError};
pub use error::{Error, Result};
pub use mailbox::Received;
pub use process::{Bsplib, Options};
pub use transfers::Reading;
