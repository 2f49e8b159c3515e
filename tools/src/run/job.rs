//! What to run, with every default filled in and every setting checked.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use lpf_job::{Engine, Error, Settings, usable_cores, var};

use super::{linked, mpi::Launcher, options::Options};
use crate::{mpi::Mpi, say};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

pub struct Job {
    /// The name that our messages start with.
    pub tool: &'static str,
    pub engine: Engine,
    /// `None` leaves the choice to MPI's launcher.
    pub procs: Option<u32>,
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// What is added to the environment of every process.
    pub environment: BTreeMap<&'static str, OsString>,
    pub timeout: Option<Duration>,
    pub tag_output: bool,
}

impl Job {
    /// The job, and how MPI's launcher is to start it if its engine needs that.
    pub fn plan(
        tool: &'static str,
        options: &Options,
        mpi: Option<&Mpi>,
    ) -> Result<(Self, Option<Launcher>)> {
        let mut environment: BTreeMap<_, OsString> =
            options.exports.iter().map(|(&variable, export)| (variable, export.value.clone())).collect();
        let named = settings(options, &environment)?.engine;
        let (program, arguments) =
            options.command.split_first().context("no program given; -help shows the usage")?;

        let engine = named.or_else(|| linked::default_engine(program)).unwrap_or(Engine::Pthread);
        let engines_mpi = mpi.filter(|mpi| mpi.engines.contains(&engine));
        ensure!(
            engines_mpi.is_some() || !engine.runs_on_mpi(),
            "the engine {engine} is not built; this build has {}",
            super::built_engines(mpi)
        );
        environment.insert(var::ENGINE, engine.name().into());
        // Only now is the engine's limit known.
        let Settings { procs, log_level, .. } = settings(options, &environment)?;
        let procs = procs.or(match engine {
            Engine::Pthread | Engine::Shm => Some(usable_cores().min(engine.max_procs())),
            Engine::Hybrid => Some(1),
            Engine::MpiRma | Engine::MpiMsg | Engine::Ibverbs => None,
        });
        environment.extend(procs.map(|procs| (var::PROCS, procs.to_string().into())));
        if options.verbose && log_level == 0 {
            environment.insert(var::LOG_LEVEL, "1".into());
        }
        // The ranks of an MPI job are placed on their own hosts.
        if let (Some(policy), Some(procs), None) = (options.pinning, procs, engines_mpi) {
            environment.insert(var::PINNING, policy.place(procs)?.to_string().into());
        }
        let mut libraries = crate::prefix()?.join("lib").into_os_string();
        // An empty entry would mean the current directory.
        if let Some(rest) = env::var_os(LIBRARY_PATH).filter(|rest| !rest.is_empty()) {
            libraries.extend([OsStr::new(":"), &rest]);
        }
        environment.insert(LIBRARY_PATH, libraries);

        let ignored = options.ignored_by(engine);
        if !ignored.is_empty() {
            say(tool, format_args!("the {engine} engine ignores {}", ignored.join(" ")));
        }
        let tag_output = options.tag_output && engine != Engine::Pthread;
        if tag_output != options.tag_output {
            say(
                tool,
                "the pthread engine ignores -tag-output, as its threads share one output; shm does not",
            );
        }
        let (program, arguments, timeout) = (program.clone(), arguments.to_vec(), options.timeout);
        let job = Self { tool, engine, procs, program, arguments, environment, timeout, tag_output };
        let launcher = engines_mpi.map(|mpi| Launcher::plan(mpi, &job, options)).transpose()?;
        Ok((job, launcher))
    }

    pub fn describe(&self, launcher: Option<&Launcher>) {
        let Self { tool, procs, program, engine, .. } = self;
        let procs = procs.map_or("the launcher's choice".into(), |procs| procs.to_string());
        say(tool, format_args!("{program:?} on {engine} with p = {procs}; usable cores: {}", usable_cores()));
        for (variable, value) in &self.environment {
            say(tool, format_args!("{variable}={}", value.display()));
        }
        if let Some(Launcher { program, options, .. }) = launcher {
            say(
                tool,
                format_args!("started by {} {}", program.display(), options.join(" ".as_ref()).display()),
            );
        }
    }

    /// The job without its supervision, in the shell's syntax.
    pub fn as_shell_line(&self, launcher: Option<&Launcher>) -> Result<Vec<u8>> {
        let quote = |word: &OsStr| shlex::bytes::try_quote(word.as_bytes()).map(Vec::from);
        let mut words = Vec::new();
        for (variable, value) in &self.environment {
            words.push([variable.as_bytes(), b"=", &quote(value)?].concat());
        }
        words.extend(launcher.map(|launcher| quote(launcher.program.as_ref())).transpose()?);
        let options = launcher.into_iter().flat_map(|launcher| &launcher.options);
        for word in options.chain([&self.program]).chain(&self.arguments) {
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
