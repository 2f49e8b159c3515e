use std::{fmt, str::FromStr};

use crate::Error;

/// A way to run processes and move their bytes. A given build need not contain every one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Engine {
    /// Threads of one OS process.
    Pthread,
    /// OS processes of one host, over shared memory.
    Shm,
    /// MPI, with one-sided calls for large transfers.
    MpiRma,
    /// MPI, with messages only.
    MpiMsg,
    /// InfiniBand or RoCE verbs.
    Ibverbs,
    /// Threads within each OS process of an MPI job.
    Hybrid,
}

impl Engine {
    /// Every engine.
    pub const ALL: [Self; 6] =
        [Self::Pthread, Self::Shm, Self::MpiRma, Self::MpiMsg, Self::Ibverbs, Self::Hybrid];

    /// The name that `-engine` and `LPF_ENGINE` take.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Pthread => "pthread",
            Self::Shm => "shm",
            Self::MpiRma => "mpirma",
            Self::MpiMsg => "mpimsg",
            Self::Ibverbs => "ibverbs",
            Self::Hybrid => "hybrid",
        }
    }

    /// Whether its OS processes are ranks of MPI.
    pub const fn runs_on_mpi(self) -> bool {
        !matches!(self, Self::Pthread | Self::Shm)
    }

    /// The most processes that a job on this engine can have.
    pub const fn max_procs(self) -> u32 {
        match self {
            Self::Pthread => 4096,
            Self::Shm => 1024,
            // An MPI rank is a C int.
            Self::MpiRma | Self::MpiMsg | Self::Ibverbs | Self::Hybrid => i32::MAX as u32,
        }
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|engine| engine.name() == name)
            .ok_or_else(|| Error::UnknownEngine(name.into()))
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
