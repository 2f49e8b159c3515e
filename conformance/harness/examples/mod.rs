//! Runs the examples as their users do, on every engine.

mod in_c;
mod pagerank;
mod sort;

use crate::configs::Config;
use crate::job::{Ended, Launcher};
use crate::suite::Launch;
use crate::{Test, rust};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use tempfile::NamedTempFile;

pub const NAMES: [&str; 3] = ["matmul", "pagerank", "sort"];
const TIMEOUT: Duration = Duration::from_secs(60);

/// An example, what to check of it, the tag of the configurations to do that in, and the process counts.
type Row = (&'static str, &'static str, fn(&Example) -> Result<()>, Option<&'static str>, &'static [u32]);

const ROWS: &[Row] = &[
    ("sort", "all_kinds_of_line", sort::all_kinds_of_line, None, &[1, 2, 7]),
    ("sort", "odd_files", sort::odd_files, Some("plain"), &[1, 2, 7]),
    ("sort", "real_text", sort::real_text, Some("plain"), &[1, 2, 7]),
    ("sort", "standard_input", sort::standard_input, Some("plain"), &[3]),
    ("sort", "bad_arguments", sort::bad_arguments, Some("plain"), &[3]),
    ("sort", "bad_output", sort::bad_output, Some("pthread"), &[3]),
    ("sort", "bad_output", sort::bad_output, Some("shm"), &[3]),
    ("sort", "without_lpfrun", sort::without_lpfrun, Some("pthread"), &[1]),
    ("pagerank", "generated_graph", pagerank::generated_graph, None, &[1, 2, 7]),
    ("pagerank", "known_ranks", pagerank::known_ranks, Some("plain"), &[1, 2, 7]),
    ("pagerank", "bad_files", pagerank::bad_files, Some("pthread"), &[2]),
    ("matmul", "checks_itself", |it| it.output(|command| _ = command.arg("131")).map(drop), None, &[1, 4, 7]),
];

pub fn tests(config: &'static Config) -> Vec<Test> {
    let mut tests = in_c::tests(config);
    for &(name, what, check, _, counts) in
        ROWS.iter().filter(|row| row.3.is_none_or(|tag| config.answers_to(tag)))
    {
        tests.extend(config.counts(counts).into_iter().map(|count| {
            Test::new(config.name, format!("examples/{name}/{what}/p{count}"), move || {
                let executable = rust::built(config, &format!("examples/{name}"))?;
                let launcher = Launcher::of(config, count, &Launch::default(), executable.clone())?;
                check(&Example { launcher, executable, light: config.light })
            })
        }));
    }
    tests
}

struct Example {
    launcher: Launcher,
    executable: PathBuf,
    /// Whether inputs must be small.
    light: bool,
}

impl Example {
    /// The standard output of a run that must succeed, and print no error.
    fn output(&self, adjust: impl FnOnce(&mut Command)) -> Result<Vec<u8>> {
        let (Ended { status, log }, output) = self.run(adjust)?;
        let status = status.context("timed out")?;
        ensure!(
            status.success() && log.trim().is_empty(),
            "{} ended with {status}\n{log}",
            self.launcher.command_line()
        );
        Ok(output)
    }

    /// Checks that a run fails, says `words` once, and prints no result.
    fn refuses(&self, words: &str, adjust: impl FnOnce(&mut Command)) -> Result<()> {
        let (Ended { status, log }, output) = self.run(adjust)?;
        let status = status.context("timed out")?;
        let is_refusal = status.code() == Some(2) && log.matches(words).count() == 1 && output.is_empty();
        ensure!(is_refusal, "it should say `{words}` once and end with 2, but ended with {status}\n{log}");
        Ok(())
    }

    fn run(&self, adjust: impl FnOnce(&mut Command)) -> Result<(Ended, Vec<u8>)> {
        let output = file_of(b"")?;
        let stdout = output.reopen()?;
        let ended =
            self.launcher.start_with(|command, _| adjust(command.stdout(stdout)))?.wait(&[TIMEOUT])?;
        Ok((ended, fs::read(output)?))
    }
}

fn file_of(contents: impl AsRef<[u8]>) -> Result<NamedTempFile> {
    let file = NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR"))?;
    fs::write(&file, contents)?;
    Ok(file)
}
