//! Builds programs with the compiler wrappers of an installation, unless they are up to date.

use crate::configs::Config;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

pub const WARNINGS: [&str; 4] = ["-Wall", "-Wextra", "-pedantic", "-Werror"];
pub const DEBUG_FLAG: &str = "-llpf_debug";

/// A path in this crate.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files in a directory and below it, sorted.
pub fn files_under(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).with_context(|| directory.display().to_string())? {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}

/// Runs a command that must succeed, and returns its standard output.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// A C or C++ program that uses `support/check.h`.
#[derive(Clone)]
pub struct Program {
    pub source: PathBuf,
    pub flags: Vec<String>,
    /// Sources, relative to this one, to link as shared libraries.
    pub shared: Vec<String>,
    /// Otherwise `support/runner.c` supplies `main`.
    pub has_main: bool,
}

impl Program {
    pub fn new(source: PathBuf) -> Self {
        Self { source, flags: Vec::new(), shared: Vec::new(), has_main: true }
    }
}

pub struct Installation {
    pub prefix: PathBuf,
    /// Where the programs built against it go.
    pub products: PathBuf,
}

impl Installation {
    pub fn of(config: &Config) -> Result<Self> {
        let variable = config.prefix_variable;
        let prefix = std::env::var_os(variable)
            .with_context(|| format!("set {variable} to a directory filled by `make install PREFIX=...`"))?;
        // Cargo starts tests in the crate's directory, but people type paths from the repository's root.
        let prefix = source("..").join(prefix);
        let prefix = prefix.canonicalize().with_context(|| format!("{variable}={}", prefix.display()))?;
        let products =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(prefix.to_string_lossy().replace('/', "_"));
        fs::create_dir_all(&products)?;
        Ok(Self { prefix, products })
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.prefix.join("bin").join(name)
    }

    pub fn program(&self, program: &Program) -> Result<PathBuf> {
        let mut parts = vec![self.compile(&source("support/check.c"), "o", &[], &["-c"])?];
        if !program.has_main {
            parts.push(self.compile(&source("support/runner.c"), "o", &[], &["-c"])?);
        }
        for library in &program.shared {
            parts.push(self.compile(&program.source.with_file_name(library), "so", &[], &["-shared"])?);
        }
        let flags: Vec<&str> = program.flags.iter().map(String::as_str).collect();
        // One source may be built both ways.
        let extension = if flags.contains(&DEBUG_FLAG) { "debug" } else { "" };
        self.compile(&program.source, extension, &parts, &flags)
    }

    /// Builds a program of `support/` that must not be linked with lpf, since it runs in front of one.
    pub fn wrapper(&self, name: &str) -> Result<PathBuf> {
        let file = source("support").join(name);
        self.make(Command::new("cc").args(WARNINGS).arg(&file), &file, "", Vec::new())
    }

    /// Builds a library of `support/` that stands between a program and the MPI of `config`.
    pub fn shim(&self, config: &Config, name: &str) -> Result<PathBuf> {
        let file = source("support").join(name);
        let mut compiler = Command::new(config.mpicc);
        compiler.args(["-shared", "-fPIC", "-O2"]).args(WARNINGS).arg(&file);
        self.make(&mut compiler, &file, "so", vec![self.prefix.join("lib/lpf/mpi")])
    }

    fn compile(&self, file: &Path, extension: &str, parts: &[PathBuf], flags: &[&str]) -> Result<PathBuf> {
        let is_c = file.extension().is_some_and(|extension| extension == "c");
        let (tool, standard) = if is_c { ("lpfcc", "-std=gnu11") } else { ("lpfcxx", "-std=c++11") };
        let mut command = Command::new(self.tool(tool));
        command.args([standard, "-g", "-O1", "-pthread"]).args(WARNINGS).arg("-I").arg(source("support"));
        command.arg(file).args(parts).args(flags);

        let mut inputs = parts.to_vec();
        inputs.push(self.tool(tool));
        inputs.extend(files_under(&self.prefix.join("include"))?);
        inputs.extend(files_under(&self.prefix.join("lib"))?);
        inputs.extend(files_under(&source("support"))?);
        inputs.extend(files_under(&source("suites/parts"))?);
        self.make(&mut command, file, extension, inputs)
    }

    /// Runs `compiler` unless what it makes of `file` is newer than that and all other `inputs`.
    fn make(
        &self,
        compiler: &mut Command,
        file: &Path,
        extension: &str,
        inputs: Vec<PathBuf>,
    ) -> Result<PathBuf> {
        // Configurations that share an installation run side by side.
        static BUILDING: Mutex<()> = Mutex::new(());
        let _alone = BUILDING.lock().unwrap();
        let product = self.products.join(file.strip_prefix(source(""))?).with_extension(extension);
        let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
        let newest_input = inputs.iter().map(|input| modified(input)).fold(modified(file), Option::max);
        if modified(&product) <= newest_input {
            fs::create_dir_all(product.with_file_name(""))?;
            // Neither an interrupted run nor a concurrent one may meet a half-written program.
            let draft = product.with_extension(std::process::id().to_string());
            output_of(compiler.arg("-o").arg(&draft))?;
            fs::rename(draft, &product)?;
        }
        Ok(product)
    }
}
