//! Starts one job through the installed `lpfrun`, and never waits for it without a deadline.

use crate::build::{Installation, Program};
use crate::configs::Config;
use crate::guest;
use crate::rust;
use crate::suite::Launch;
use anyhow::{Context, Result};
use regex_lite::Regex;
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;
use wait_timeout::ChildExt;

/// How much longer a light configuration may take, or one on MPI, whose waiting suffers on a busy machine.
const SLOWDOWN: u32 = 4;
const PRELOAD: &str = "LD_PRELOAD=";

/// A built program with the command line that starts it.
pub struct Launcher {
    words: Vec<OsString>,
    slowdown: u32,
    chatter: Option<&'static str>,
}

impl Launcher {
    pub fn new(config: &Config, count: u32, launch: &Launch, program: &Program) -> Result<Self> {
        let mut launcher = if program.source == rust::program().source {
            let mut launcher = Self::of(config, count, launch, rust::built(config, rust::SUITE)?)?;
            launcher
                .words
                .extend([format!("--engine={}", config.engine), format!("--procs={count}")].map(Into::into));
            launcher
        } else {
            Self::of(config, count, launch, Installation::of(config)?.program(program)?)?
        };
        launcher.words.extend(config.light.then(|| "--light".into()));
        Ok(launcher)
    }

    /// For an executable that knows nothing of the harness.
    pub fn of(config: &Config, count: u32, launch: &Launch, executable: PathBuf) -> Result<Self> {
        let installation = Installation::of(config)?;
        let mut words = guest::entrance(config)?;
        words.extend(config.before.iter().map(Into::into));
        words.extend(launch.before.iter().map(Into::into));
        words.push(installation.tool("lpfrun").into());
        words.extend(["-engine", config.engine, "-n", &count.to_string()].map(Into::into));
        words.extend(config.lpfrun.iter().map(Into::into));
        words.extend(launch.lpfrun.iter().map(Into::into));
        for word in config.wrapper {
            words.push(match word.strip_prefix(PRELOAD) {
                Some(name) => {
                    OsString::from_iter([PRELOAD.as_ref(), installation.shim(config, name)?.as_os_str()])
                }
                None if word.ends_with(".c") => installation.wrapper(word)?.into(),
                None => word.into(),
            });
        }
        words.push(executable.into());
        Ok(Self::in_row(config, words))
    }

    /// An installed tool that starts its jobs itself.
    pub fn tool(config: &Config, name: &str) -> Result<Self> {
        let mut words = guest::entrance(config)?;
        words.push(Installation::of(config)?.tool(name).into());
        Ok(Self::in_row(config, words))
    }

    fn in_row(config: &Config, words: Vec<OsString>) -> Self {
        let slowdown = if config.light || config.answers_to("mpi") { SLOWDOWN } else { 1 };
        Self { words, slowdown, chatter: config.chatter }
    }

    /// An executable by itself.
    pub fn direct(executable: PathBuf) -> Self {
        Self { words: vec![executable.into()], slowdown: 1, chatter: None }
    }

    /// The command line, for repeating a job by hand.
    pub fn command_line(&self) -> String {
        self.words.join(" ".as_ref()).to_string_lossy().into_owned()
    }

    pub fn start(&self, arguments: &[&str]) -> Result<Job> {
        self.start_with(|command, log| _ = command.arg(format!("--log={}", log.display())).args(arguments))
    }

    /// `adjust` gets the command and the path of the log, and may add arguments or redirect streams.
    pub fn start_with(&self, adjust: impl FnOnce(&mut Command, &Path)) -> Result<Job> {
        let log = tempfile::Builder::new().append(true).tempfile_in(env!("CARGO_TARGET_TMPDIR"))?;
        let mut command = Command::new(&self.words[0]);
        command
            .args(&self.words[1..])
            // Cargo's search path could put another build of the library before the installed one.
            .env_remove("LD_LIBRARY_PATH")
            .stdin(Stdio::null())
            .stdout(log.as_file().try_clone()?)
            .stderr(log.as_file().try_clone()?);
        adjust(&mut command, log.path());
        let child = command.spawn().with_context(|| format!("cannot start {}", self.command_line()))?;
        Ok(Job { child, log, slowdown: self.slowdown, chatter: self.chatter.map(Regex::new).transpose()? })
    }
}

pub struct Job {
    pub child: Child,
    /// Everything that the launcher and its processes print.
    pub log: NamedTempFile,
    slowdown: u32,
    chatter: Option<Regex>,
}

/// What a job left behind.
pub struct Ended {
    /// `None` if it had to be stopped.
    pub status: Option<ExitStatus>,
    pub log: String,
}

impl Job {
    /// Waits for the end. The job is stopped once its `n`-th case has taken longer than `timeouts[n]`.
    pub fn wait(&mut self, timeouts: &[Duration]) -> Result<Ended> {
        let (mut cases_begun, mut since) = (0, Instant::now());
        let status = loop {
            if let Some(status) = self.child.wait_timeout(Duration::from_secs(1))? {
                break Some(status);
            }
            let begun = self.read_log()?.matches("\n@@ begin ").count();
            let timeout = timeouts[begun.clamp(1, timeouts.len()) - 1];
            if begun > cases_begun {
                (cases_begun, since) = (begun, Instant::now());
            } else if since.elapsed() > timeout * self.slowdown {
                self.stop()?;
                break None;
            }
        };
        let mut log = self.read_log()?;
        if let Some(chatter) = &self.chatter {
            log = chatter.replace_all(&log, "").into_owned();
        }
        Ok(Ended { status, log })
    }

    fn read_log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.log.path())?).into_owned())
    }

    fn stop(&mut self) -> Result<()> {
        kill_process(Pid::from_child(&self.child), Signal::TERM)?;
        if self.child.wait_timeout(Duration::from_secs(5))?.is_none() {
            self.child.kill()?;
            self.child.wait()?;
        }
        Ok(())
    }
}
