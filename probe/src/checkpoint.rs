//! The samples so far, and their file.

use std::fs;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use lpf::machine::{Machine, Plan, Sample};
use serde::{Deserialize, Serialize};

use crate::job::Team;

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub plan: Plan,
    /// Known from the first sample on.
    pub team: Option<Team>,
    pub samples: Vec<Sample>,
}

impl Checkpoint {
    /// `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>> {
        let read = || match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => anyhow::Ok(Some(serde_json::from_slice(&bytes?)?)),
        };
        read().with_context(|| format!("cannot read the checkpoint {path:?}"))
    }

    /// Replaces the file in one step, so that an interruption loses no earlier samples.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = || {
            let mut builder = tempfile::Builder::new();
            builder.permissions(fs::Permissions::from_mode(0o666));
            let mut file = builder.tempfile_in(std::path::absolute(path)?.with_file_name(""))?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.persist(path)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write the checkpoint {path:?}"))
    }

    pub fn machine(&self, confidence: f64) -> Result<(&Team, Machine)> {
        let team = self.team.as_ref().context("there are no samples")?;
        Ok((team, Machine::from_samples(&team.engine, team.nprocs, &self.plan, &self.samples, confidence)?))
    }
}
