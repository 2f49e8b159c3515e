//! What all OS processes of a job must agree on.

use lpf_core::{Pid, TransportError};
use lpf_job::{Engine, Settings, var};
use serde::Serialize;

/// Names and values, encoded. They come first in an order, in every release, so that any two can compare them.
pub(super) struct Facts(Vec<u8>);

type Decoded<'a> = Vec<(&'a str, &'a str)>;

impl Facts {
    pub fn new(engine: Engine, nprocs: Pid, settings: &Settings) -> Self {
        let program = std::env::current_exe().unwrap_or_default();
        let facts = [
            ("lpf version", env!("CARGO_PKG_VERSION").to_owned()),
            ("engine", engine.to_string()),
            ("program", program.file_name().unwrap_or_default().display().to_string()),
            (var::PROCS, nprocs.to_string()),
            (var::PROBE_SECONDS, settings.probe_seconds.to_string()),
            ("use of LPF_PROFILE or LPF_TRACE", (settings.profile || settings.trace.is_some()).to_string()),
            (var::BSPLIB_SAFE, u8::from(settings.bsplib_safe).to_string()),
            (var::MAX_MPI_MESSAGE, settings.max_mpi_message.to_string()),
        ];
        Self(postcard::to_stdvec(&facts[..]).expect("facts are plain data"))
    }

    pub fn in_front_of(&self, order: &impl Serialize) -> Vec<u8> {
        postcard::to_extend(order, self.0.clone()).expect("an order is plain data")
    }

    /// The order in a leader's letter, or the fact in which that leader differs.
    pub fn strip_from<'a>(&self, letter: &'a [u8]) -> Result<&'a [u8], TransportError> {
        if let Some(order) = letter.strip_prefix(&self.0[..]) {
            return Ok(order);
        }
        let (own, leaders): (Decoded, Decoded) =
            (postcard::from_bytes(&self.0)?, postcard::from_bytes(letter)?);
        let difference = own.iter().zip(&leaders).find(|(own, leaders)| own != leaders);
        let ((name, own), (_, leaders)) = difference.ok_or("the processes differ in their build of lpf")?;
        Err(format!("the processes differ in their {name}: it is {own} here, but {leaders} on process 0")
            .into())
    }
}
