//! The cases. A `pub fn` that takes a context is a section, and one that takes nothing runs in `main`.

pub mod collective_faults;
pub mod collectives;
pub mod faults;
pub mod groups;
pub mod lifetimes;
pub mod messages;
pub mod os_processes;
pub mod profile;
pub mod sections;
pub mod transfers;
