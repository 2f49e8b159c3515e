//! The C library. Each function checks its arguments, calls the core or a library on it, and maps the
//! error. The headers in `include/` hold the documentation, and with it every function's safety contract.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

mod bsmp;
mod bsp;
mod bsplib;
mod collectives;
mod debug;
mod foreign;
mod handle;
mod hooks;
mod memory;
#[cfg(feature = "mpi")]
mod mpi;
mod probe;
mod profile;
mod requests;
mod sections;
mod startup;
mod symbols;
mod types;
