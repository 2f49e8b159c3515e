//! The command line of MPI's launcher.

use std::{env, ffi::OsString, path::PathBuf};

use anyhow::Result;
use lpf_job::{Engine, var};

use crate::{
    mpi::{Family, Mpi},
    run::{
        Job,
        options::{Options, ProcessPer},
        pinning::{Binding, Policy, Unit},
    },
};

/// How to start a job's ranks, and where they run on their hosts.
pub struct Launcher {
    pub program: PathBuf,
    /// All that comes before the command of a rank.
    pub options: Vec<OsString>,
    /// What the launcher itself needs.
    pub environment: Vec<(&'static str, &'static str)>,
    pub pinning: Option<Policy>,
    pub binding: Option<Binding>,
}

/// Open MPI sleeps this many seconds, twice, whenever it ends a job. The ranks have had their grace by then.
const KILL_DELAY: &str = "OMPI_MCA_odls_base_sigkill_timeout";

impl Launcher {
    pub fn plan(mpi: &Mpi, job: &Job, options: &Options) -> Result<Self> {
        let (ranks, per_node) = match job.procs {
            Some(procs) if job.engine == Engine::Hybrid => {
                let most = match options.process_per {
                    None => 1,
                    Some(ProcessPer::Count(count)) => count,
                    Some(ProcessPer::Unit(unit)) => unit.count()?,
                };
                let nodes = options.nodes.unwrap_or(1);
                let ranks = procs.min(most.saturating_mul(nodes));
                (Some(ranks), Some(ranks.div_ceil(nodes)))
            }
            procs => (procs, None),
        };
        let mut launcher = Self {
            program: mpi.launcher.clone(),
            options: Vec::new(),
            environment: Vec::new(),
            pinning: options.pinning,
            binding: None,
        };
        match mpi.family {
            Family::OpenMpi => launcher.for_open_mpi(job, &options.mpirun, per_node),
            Family::Hydra => launcher.for_hydra(&options.mpirun, per_node),
        }
        if let Some(ranks) = ranks {
            launcher.add(["-n", &ranks.to_string()]);
        }
        Ok(launcher)
    }

    fn add<const N: usize>(&mut self, words: [&str; N]) {
        self.options.extend(words.map(Into::into));
    }

    /// It passes on the whole environment, oversubscribes, and binds nothing.
    fn for_hydra(&mut self, own: &[OsString], per_node: Option<u32>) {
        self.options.extend_from_slice(own);
        if let Some(count) = per_node.filter(|_| !mentions(own, &["-ppn"])) {
            self.add(["-ppn", &count.to_string()]);
        }
    }

    fn for_open_mpi(&mut self, job: &Job, own: &[OsString], per_node: Option<u32>) {
        self.translate(own);
        let own = self.options.clone();
        if rustix::process::geteuid().is_root() {
            self.add(["--allow-run-as-root"]);
        }
        if !mentions(&own, &["oversubscribe"]) {
            self.add(["--oversubscribe"]);
        }
        // Its default would confine a rank to one core, the same one for every job on the host.
        if !mentions(&own, &["-bind-to", ":pe=", "rankfile", "-cpu-list", "-cpu-set"]) {
            self.add(["--bind-to", "none"]);
        }
        match per_node.filter(|_| !mentions(&own, &["-map-by", "pernode", "-npersocket", "rankfile"])) {
            Some(1) => self.add(["--map-by", "node"]),
            Some(count) => self.add(["--map-by", &format!("ppr:{count}:node")]),
            None => {}
        }
        let inherited = env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(|name| {
            name.starts_with("LPF_") && name != var::JOB && !job.environment.contains_key(name.as_str())
        });
        for name in job.environment.keys().map(ToString::to_string).chain(inherited) {
            self.add(["-x", &name]);
        }
        if env::var_os(KILL_DELAY).is_none() {
            self.environment.push((KILL_DELAY, "0"));
        }
    }

    /// Takes over the user's options, with those of MPICH that scripts for LPF 1.0 pass to any MPI.
    fn translate(&mut self, own: &[OsString]) {
        let mut rest = own;
        while let [word, tail @ ..] = rest {
            rest = match (word.to_str(), tail) {
                (Some("-genv"), [entry, tail @ ..]) if entry.as_encoded_bytes().contains(&b'=') => {
                    self.options.extend(["-x".into(), entry.clone()]);
                    tail
                }
                (Some("-genv"), [name, value, tail @ ..]) => {
                    self.options.extend(["-x".into(), [&**name, &**value].join("=".as_ref())]);
                    tail
                }
                // Open MPI has no count here, and refuses to bind more ranks than there are units.
                (Some("-bind-to"), [to, after @ ..]) if binding(to).is_some() => {
                    self.binding = binding(to);
                    after
                }
                _ => {
                    self.options.push(word.clone());
                    tail
                }
            };
        }
    }
}

fn binding(text: &OsString) -> Option<Binding> {
    let text = text.to_str()?;
    let (unit, count) = text.split_once(':').unwrap_or((text, "1"));
    Some(Binding { unit: Unit::named(unit)?, count: count.parse().ok()? })
}

fn mentions(words: &[OsString], parts: &[&str]) -> bool {
    words.iter().any(|word| parts.iter().any(|part| word.to_string_lossy().to_lowercase().contains(part)))
}
