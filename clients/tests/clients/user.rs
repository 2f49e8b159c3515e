//! A user's directory and shell.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use tempfile::TempDir;

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Starts with the files of `programs`.
pub struct User {
    home: TempDir,
    prefix: PathBuf,
}

impl User {
    pub fn new() -> Self {
        let prefix = env::var_os("LPF_PREFIX").expect("LPF_PREFIX must name an installation with MPI");
        let prefix = Path::new(ROOT).join(prefix).canonicalize().unwrap();
        let user = Self { home: TempDir::new().unwrap(), prefix };
        user.sh(r#"cp -R "$ROOT/clients/programs/." ."#);
        user
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn run(&self, script: &str) -> Output {
        let path = [self.prefix.join("bin").as_os_str(), &env::var_os("PATH").unwrap()].join(OsStr::new(":"));
        let mut shell = Command::new("timeout");
        shell.args(["--verbose", "--kill-after=10", "900", "bash", "-euo", "pipefail", "-c", script]);
        shell.current_dir(&self.home).env("PATH", path).env("PREFIX", &self.prefix).env("ROOT", ROOT);
        shell.env_remove("LD_LIBRARY_PATH").env_remove("MAKEFLAGS").output().unwrap()
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.run(script);
        let [stdout, stderr] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(status.success(), "{script}\n{status}\n{stdout}{stderr}");
        stdout.into()
    }

    /// Checks that a script fails, and why.
    #[track_caller]
    pub fn fails(&self, script: &str, complaint: &str) {
        let output = self.run(script);
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains(complaint), "{script}\n{output:?}");
    }
}
