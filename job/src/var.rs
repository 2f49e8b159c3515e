//! The names of the environment variables that `lpfrun` exports and the library reads.

/// The name of an [`Engine`](crate::Engine).
pub const ENGINE: &str = "LPF_ENGINE";
/// The number of processes.
pub const PROCS: &str = "LPF_MAX_PROCS";
/// The seconds to spend on measuring `g` and `l`.
pub const PROBE_SECONDS: &str = "LPF_MAX_SECONDS_FOR_PROBE";
/// A [`Spin`](crate::Spin), in capitals.
pub const SPIN: &str = "LPF_SPIN_MODE";
/// How much the library says, from 0.
pub const LOG_LEVEL: &str = "LPF_LOG_LEVEL";
/// 1 for BSPlib's safe mode, 0 for its fast one.
pub const BSPLIB_SAFE: &str = "LPF_BSPLIB_SAFETY_MODE";
/// The unbuffered BSPlib requests per superstep: a number or `unlimited`.
pub const BSPLIB_MAX_HP_REGS: &str = "LPF_BSPLIB_MAX_HP_REGS";
/// The size in bytes above which an MPI message is split.
pub const MAX_MPI_MESSAGE: &str = "LPF_MPI_MAX_MSG_SIZE";
/// 1 for a profile of the job at its end.
pub const PROFILE: &str = "LPF_PROFILE";
/// The file to write a trace of the supersteps to.
pub const TRACE: &str = "LPF_TRACE";
/// A [`Pinning`](crate::Pinning).
pub const PINNING: &str = "LPF_PROC_PINNING";
/// Which process of which job this is, as [`Host::ticket`](crate::host::Host::ticket) writes it.
pub const JOB: &str = "LPF_JOB";
/// What a rank of MPI leaves for the programs that it starts, so that they do not take its place.
pub const RANK_CLAIM: &str = "LPF_RANK_CLAIM";
