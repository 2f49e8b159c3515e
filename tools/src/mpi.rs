//! The MPI that an installation was built with, as `scripts/describe-mpi` wrote it down.

use std::{fs, io, path::PathBuf};

use anyhow::{Context, Result, bail};
use lpf_job::Engine;

/// Launchers of one family take the same options.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    /// MPICH and its relatives.
    #[default]
    Hydra,
}

#[derive(Debug, Default)]
pub struct Mpi {
    pub family: Family,
    pub version: String,
    pub launcher: PathBuf,
    /// The engines that were built on it.
    pub engines: Vec<Engine>,
    pub compile: Vec<String>,
    pub link: Vec<String>,
}

impl Mpi {
    /// `None` if this installation has no MPI.
    pub fn installed() -> Result<Option<Self>> {
        let path = crate::prefix()?.join("lib/lpf/mpi");
        let mpi = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(Into::into).and_then(|text| Self::parse(&text)),
        };
        mpi.map(Some).with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        let mut mpi = Self::default();
        for line in text.lines() {
            match line.split_once(' ') {
                Some(("family", "openmpi")) => mpi.family = Family::OpenMpi,
                Some(("family", "hydra")) => mpi.family = Family::Hydra,
                Some(("version", version)) => mpi.version = version.into(),
                Some(("launcher", path)) => mpi.launcher = path.into(),
                Some(("engine", name)) => mpi.engines.push(name.parse()?),
                Some(("include", directory)) => mpi.compile.push(format!("-I{directory}")),
                Some(("compile", flag)) => mpi.compile.push(flag.into()),
                Some(("link", flag)) => mpi.link.push(flag.into()),
                _ => bail!("cannot understand {line:?}"),
            }
        }
        Ok(mpi)
    }
}
