//! The cases of the Rust API, and the builds of them and of the examples.

use crate::build::{self, Program};
use crate::configs::Config;
use crate::suite::{Case, Suite};
use anyhow::{Context, Result, anyhow};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, mem};

/// The package in `rust/`, and its executable.
pub const SUITE: &str = "lpf-rust-suite";

pub fn program() -> Program {
    Program { has_main: false, ..Program::new(build::source("rust/src/main.rs")) }
}

/// Every `pub fn` at the start of a line in `rust/suites/`, with the `//@` facts above it.
pub fn suite() -> Result<Arc<Suite>> {
    let mut cases = Vec::new();
    for file in build::files_under(&build::source("rust/suites"))? {
        let module = file.file_stem().unwrap_or_default().display();
        let mut next = Case::default();
        for line in fs::read_to_string(&file)?.lines() {
            if let Some(fact) = line.strip_prefix("//@") {
                let (key, value) = fact.split_once(':').with_context(|| format!("no colon in `{line}`"))?;
                let words = value.split_whitespace().map(String::from).collect();
                next.set(key.trim(), words).with_context(|| file.display().to_string())?;
            } else if let Some((name, _)) = line.strip_prefix("pub fn ").and_then(|rest| rest.split_once('('))
            {
                cases.push(Case { name: format!("{module}::{name}"), ..mem::take(&mut next) });
            }
        }
    }
    Ok(Arc::new(Suite { name: "rust".into(), program: program(), cases, may_warn: false }))
}

/// The path of [`SUITE`] or of `examples/NAME`. Configurations on the same MPI share one run of Cargo.
pub fn built(config: &Config, executable: &str) -> Result<PathBuf> {
    static BUILDS: Mutex<BTreeMap<&str, Result<PathBuf, String>>> = Mutex::new(BTreeMap::new());
    let mut builds = BUILDS.lock().unwrap();
    let outcome = builds
        .entry(config.mpicc)
        .or_insert_with(|| run_cargo(config.mpicc).map_err(|why| format!("{why:#}")));
    outcome.as_ref().map(|directory| directory.join(executable)).map_err(|why| anyhow!("{why}"))
}

/// All MPIs share the usual target directory, and so most crates. Each keeps its own executables.
fn run_cargo(mpicc: &str) -> Result<PathBuf> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let mut cargo = Command::new(build::source("../scripts/cargo-mpi"));
    // The packages and features of `scripts/install-for-tests`, with which every crate is compiled only once.
    cargo.args(["build", "--profile=checked", "--workspace", "--features=lpf-ffi/ibverbs"]);
    cargo.args(["--bins", "--examples", "--target-dir"]).arg(scratch.with_file_name(""));
    build::output_of(cargo.env("MPICC", mpicc).current_dir(build::source("..")))?;

    let (from, to) = (scratch.with_file_name("checked"), scratch.join(format!("rust-{mpicc}")));
    fs::create_dir_all(to.join("examples"))?;
    let examples = crate::examples::NAMES.map(|name| format!("examples/{name}"));
    for executable in examples.iter().map(String::as_str).chain([SUITE]) {
        // A concurrent run may be executing the old one.
        let draft = to.join(std::process::id().to_string());
        fs::copy(from.join(executable), &draft)?;
        fs::rename(draft, to.join(executable))?;
    }
    Ok(to)
}
