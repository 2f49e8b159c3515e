//! What to run, with every default filled in and every setting checked.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use lpf_job::{Engine, Error, Settings, usable_cores, var};

use super::{Launcher, linked, options::Options};
use crate::say;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

pub struct Job {
    /// The name that our messages start with.
    pub tool: &'static str,
    pub engine: Engine,
    pub launcher: Launcher,
    pub procs: u32,
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// What is added to the environment of every process.
    pub environment: BTreeMap<&'static str, OsString>,
    pub timeout: Option<Duration>,
    pub tag_output: bool,
}

impl Job {
    pub fn plan(tool: &'static str, options: &Options) -> Result<Self> {
        let mut environment: BTreeMap<_, OsString> =
            options.exports.iter().map(|(&variable, export)| (variable, (&export.value).into())).collect();
        let named = settings(options, &environment)?.engine;
        let (program, arguments) =
            options.command.split_first().context("no program given; -help shows the usage")?;

        let engine = named.or_else(|| linked::default_engine(program)).unwrap_or(Engine::Pthread);
        let launcher = super::launcher(engine).with_context(|| {
            format!("the engine {engine} is not built; this build has {}", super::built_engines())
        })?;
        environment.insert(var::ENGINE, engine.name().into());
        // Only now is the engine's limit known.
        let procs =
            settings(options, &environment)?.procs.unwrap_or_else(|| usable_cores().min(engine.max_procs()));
        environment.insert(var::PROCS, procs.to_string().into());

        if let Some(policy) = options.pinning {
            environment.insert(var::PINNING, policy.place(procs)?.to_string().into());
        }
        let mut libraries = crate::prefix()?.join("lib").into_os_string();
        // An empty entry would mean the current directory.
        if let Some(rest) = env::var_os(LIBRARY_PATH).filter(|rest| !rest.is_empty()) {
            libraries.extend([OsStr::new(":"), &rest]);
        }
        environment.insert(LIBRARY_PATH, libraries);

        if !options.for_mpi.is_empty() {
            say(tool, format_args!("the {engine} engine ignores {}", options.for_mpi.join(" ")));
        }
        let tag_output = options.tag_output && engine != Engine::Pthread;
        if tag_output != options.tag_output {
            say(
                tool,
                "the pthread engine ignores -tag-output, as its threads share one output; shm does not",
            );
        }
        let (program, arguments, timeout) = (program.clone(), arguments.to_vec(), options.timeout);
        Ok(Self { tool, engine, launcher, procs, program, arguments, environment, timeout, tag_output })
    }

    pub fn describe(&self) {
        let Self { tool, procs, program, engine, .. } = self;
        say(tool, format_args!("{program:?} on {engine} with p = {procs}; usable cores: {}", usable_cores()));
        for (variable, value) in &self.environment {
            say(tool, format_args!("{variable}={}", value.display()));
        }
    }

    /// What each OS process runs, in the shell's syntax.
    pub fn as_shell_line(&self) -> Result<Vec<u8>> {
        let quote = |word: &OsStr| shlex::bytes::try_quote(word.as_bytes()).map(Vec::from);
        let mut words = Vec::new();
        for (variable, value) in &self.environment {
            words.push([variable.as_bytes(), b"=", &quote(value)?].concat());
        }
        for word in [&self.program].into_iter().chain(&self.arguments) {
            words.push(quote(word)?);
        }
        Ok([words.join(&b' '), vec![b'\n']].concat())
    }
}

/// The settings as the program will read them. A bad one is blamed on the option that set it, if one did.
fn settings(options: &Options, environment: &BTreeMap<&str, OsString>) -> Result<Settings> {
    let lookup = |variable| environment.get(variable).cloned().or_else(|| env::var_os(variable));
    Settings::from_lookup(lookup).map_err(|error| match &error {
        Error::Setting { variable, value, expected } if options.exports.contains_key(variable) => {
            anyhow!("{} takes {expected}, not {value:?}", options.exports[variable].option)
        }
        _ => error.into(),
    })
}
