//! The collectives, on bytes, written once for the Rust and the C interface.
//!
//! Each is a method of a [`Team`]. It moves data with matched transfers, so no side needs a global slot, and
//! it leaves its last superstep queued: C's caller ends that, and the Rust interface does it at once.
//!
//! Every call runs inside [`guarded`]. A call that stops halfway thus fails the context, which then never
//! touches the memory that its requests name.
//!
//! This crate is internal to `lpf`, and its interface may change in any release.

mod guard;
mod movement;
mod reduction;
mod scratch;
mod team;
mod variable;
mod wide;

pub use guard::guarded;
pub use movement::OwnBlock;
pub use reduction::{Progress, Recipients, Vector};
pub use scratch::Scratch;
pub use team::Team;
pub use variable::Received;
