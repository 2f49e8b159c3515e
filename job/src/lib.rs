//! What `lpfrun` and the processes of its job share: the [`Settings`] in the environment, the choice of
//! CPUs, and the [`Link`] by which a process is supervised. The launcher's end of a link is in [`host`].

mod board;
mod cpus;
mod door;
mod engine;
mod fork;
pub mod host;
mod link;
mod settings;
mod share;
pub mod var;
mod wire;

pub use board::{Activity, Progress};
pub use cpus::{Pinning, pin, usable_cores};
pub use engine::Engine;
pub use fork::Owner;
pub use link::{Link, link};
pub use settings::{Settings, Spin};
pub use share::Share;

/// Why a setting could not be read, or a process could not take its place in a job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A name that is not in [`Engine::ALL`].
    #[error("unknown engine {0:?}; the engines are {known}", known = Engine::ALL.map(Engine::name).join(", "))]
    UnknownEngine(String),
    /// An environment variable with a bad value.
    #[error("{variable} must be {expected}, not {value:?}")]
    Setting {
        /// Its name, one of [`var`].
        variable: &'static str,
        /// What it holds.
        value: String,
        /// What it may hold.
        expected: String,
    },
    /// The kernel refused the CPUs that a process was given.
    #[error("cannot pin process {pid} to the CPUs in {variable}: {cause}", variable = var::PINNING)]
    Pin {
        /// The process.
        pid: u32,
        /// The kernel's answer.
        cause: rustix::io::Errno,
    },
    /// The environment names a job that did not take this process in.
    #[error("cannot join the job of lpfrun: {0}")]
    Join(String),
}
