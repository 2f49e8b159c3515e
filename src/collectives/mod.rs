//! Collectives on the whole context and on groups.
//!
//! `values`, `slices` and `variable` are the public calls. Each describes itself in a `Call`, which checks
//! that the processes agree, and then runs as a `Member` on the algorithms of `lpf_coll`.

mod call;
mod group;
mod member;
mod operands;
mod slices;
mod values;
mod variable;

use std::cell::RefCell;

pub use group::{Among, Group};
pub use operands::{Input, Output};
pub use variable::Parts;

/// What a context keeps for its collectives.
#[derive(Default)]
pub(crate) struct State {
    scope: group::Scope,
    scratch: RefCell<lpf_coll::Scratch>,
}
