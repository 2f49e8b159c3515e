//! Builds the C examples with their own Makefile, and runs them.

use super::Example;
use crate::Test;
use crate::build::{Installation, output_of, source};
use crate::configs::Config;
use crate::job::Launcher;
use crate::suite::Launch;
use anyhow::{Result, ensure};
use std::env;
use std::process::Command;

pub fn tests(config: &'static Config) -> Vec<Test> {
    let mut tests = Vec::new();
    for name in ["inner_product", "lu"] {
        tests.extend(config.counts(&[1, 3, 7]).into_iter().map(|count| {
            let test = format!("examples/{name}/checks_itself/p{count}");
            Test::new(config.name, test, move || check(config, name, count))
        }));
    }
    tests
}

fn check(config: &Config, name: &str, count: u32) -> Result<()> {
    let (directory, sources) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, source("../examples/c"));
    for file in ["Makefile", &format!("{name}.c")] {
        std::fs::copy(sources.join(file), directory.path().join(file))?;
    }
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path =
        std::iter::once(Installation::of(config)?.prefix.join("bin")).chain(env::split_paths(&inherited));
    // The variables given to a `make test` must not reach this make.
    let mut make = Command::new("make");
    output_of(
        make.arg(name).current_dir(&directory).env("PATH", env::join_paths(path)?).env_remove("MAKEFLAGS"),
    )?;

    let executable = directory.path().join(name);
    let launcher = Launcher::of(config, count, &Launch::default(), executable.clone())?;
    let example = Example { launcher, executable, light: config.light };
    // The first size leaves some processes without any data.
    for size in if config.answers_to("plain") { &["2", "53"][..] } else { &["53"] } {
        let output = String::from_utf8(example.output(|command| _ = command.arg(size))?)?;
        ensure!(output.ends_with(" is right\n") && output.lines().count() == 1, "it printed: {output}");
    }
    if config.name == "pthread" {
        example.refuses("usage:", |command| _ = command.arg("5x"))?;
    }
    Ok(())
}
