//! Finds the suites, and reads their cases and `//!` facts from their source.

use crate::{DEFAULT_COUNTS, build, configs};
use anyhow::{Context, Result, bail, ensure};
use regex_lite::Regex;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// One program.
pub struct Suite {
    pub name: String,
    pub program: build::Program,
    pub cases: Vec<Case>,
    /// Its cases were not written to avoid the debug layer's warnings.
    pub may_warn: bool,
}

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub counts: Vec<u32>,
    /// Names or tags of the configurations that it applies to; all of them if there is none.
    pub on: Vec<String>,
    pub timeout: Duration,
    pub launch: Launch,
    /// Whether it runs under the debug layer too.
    pub debug: bool,
}

/// What cases must have in common to share a job.
#[derive(Clone, Default, PartialEq)]
pub struct Launch {
    pub before: Vec<String>,
    pub lpfrun: Vec<String>,
}

pub fn discover() -> Result<Vec<Arc<Suite>>> {
    let mut sources = build::files_under(&build::source("suites"))?;
    sources.retain(|path| {
        path.parent().is_some_and(|parent| parent.ends_with("suites"))
            && path.extension().is_some_and(|extension| extension == "c" || extension == "cpp")
    });
    let mut suites = Vec::new();
    for path in sources {
        let suite = read(path.clone()).with_context(|| path.display().to_string())?;
        suites.extend([Some(suite.clone()), under_debug_layer(&suite)].into_iter().flatten());
    }
    Ok(suites)
}

/// The cases that ask for it, built with `-llpf_debug`, once per engine unless they say where they run.
fn under_debug_layer(suite: &Suite) -> Option<Arc<Suite>> {
    let mut cases: Vec<Case> = suite.cases.iter().filter(|case| case.debug).cloned().collect();
    cases.iter_mut().filter(|case| case.on.is_empty()).for_each(|case| case.on.push("plain".into()));
    let mut program = suite.program.clone();
    program.flags.push(build::DEBUG_FLAG.into());
    let name = format!("debug_{}", suite.name);
    (!cases.is_empty()).then(|| Arc::new(Suite { name, program, cases, may_warn: true }))
}

pub fn read(source: PathBuf) -> Result<Arc<Suite>> {
    let case_start = Regex::new(r"^(?:FAULT_|MAIN_)?CASE\((\w+)\)")?;
    let text = fs::read_to_string(&source)?;
    let name = source.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut program = build::Program::new(source);
    let mut cases = Vec::new();
    let mut defaults = Case::default();
    // Facts above the first preprocessor line hold for the file, and later ones for the next case.
    let mut next_case: Option<Case> = None;

    for line in text.lines() {
        if let Some(fact) = line.strip_prefix("//!") {
            let (key, value) = fact.split_once(':').with_context(|| format!("no colon in `{line}`"))?;
            let words = value.split_whitespace().map(String::from).collect();
            match (key.trim(), &mut next_case) {
                ("flags", None) => program.flags = words,
                ("shared", None) => program.shared = words,
                (key, case) => case.as_mut().unwrap_or(&mut defaults).set(key, words)?,
            }
        } else if line.starts_with('#') {
            next_case.get_or_insert_with(|| defaults.clone());
        } else if let Some(found) = case_start.captures(line) {
            let case = next_case.replace(defaults.clone()).context("a case precedes the first #include")?;
            cases.push(Case { name: found[1].into(), ..case });
        }
    }
    program.has_main = cases.is_empty();
    if program.has_main {
        cases.push(defaults);
    }
    Ok(Arc::new(Suite { name, program, cases, may_warn: false }))
}

impl Default for Case {
    fn default() -> Self {
        Self {
            name: "main".into(),
            counts: DEFAULT_COUNTS.to_vec(),
            on: Vec::new(),
            timeout: Duration::from_secs(30),
            launch: Launch::default(),
            debug: false,
        }
    }
}

impl Case {
    pub fn set(&mut self, key: &str, words: Vec<String>) -> Result<()> {
        ensure!(!words.is_empty(), "`{key}` has no value");
        match key {
            "procs" => self.counts = words.iter().map(|word| word.parse()).collect::<Result<_, _>>()?,
            "timeout" => self.timeout = Duration::from_secs(words.join(" ").parse()?),
            "debug" => self.debug = words.join(" ").parse()?,
            "before" => self.launch.before = words,
            "lpfrun" => self.launch.lpfrun = words,
            "on" => {
                for word in &words {
                    let is_known = configs::ALL.iter().any(|config| config.answers_to(word));
                    ensure!(is_known, "no configuration answers to `{word}`");
                }
                self.on = words;
            }
            _ => bail!("`{key}` is no fact that can stand here"),
        }
        Ok(())
    }
}
