//! Runs the cases that its arguments name, or the model's script. `docs/testing.md` is its manual.

mod check;
mod interpreter;
#[path = "../suites/mod.rs"]
mod suites;
mod trials;

use std::fs::File;

use check::{option, tell_harness};
use lpf::{Context, Result};

enum Case {
    /// Runs on all processes, and must succeed.
    Section(fn(&mut Context) -> Result),
    /// Runs in the `main` of every OS process.
    Main(fn()),
}

const CASES: &[(&str, Case)] = include!(concat!(env!("OUT_DIR"), "/cases.rs"));

fn main() -> Result {
    // All processes append to one log, which keeps their lines in order whatever a launcher does.
    if let Some(path) = option("--log=") {
        let log = File::options().append(true).open(path)?;
        rustix::stdio::dup2_stdout(&log).and(rustix::stdio::dup2_stderr(&log)).map_err(lpf::Error::other)?;
    }
    check::fail_on_unexpected_panics();
    if let Some(script) = option("--input=") {
        return interpreter::run(&std::fs::read_to_string(script)?);
    }
    for name in std::env::args().skip(1).filter(|argument| !argument.starts_with('-')) {
        let (_, case) = CASES.iter().find(|(known, _)| *known == name).expect("there is no such case");
        announce("begin", &name)?;
        match case {
            Case::Section(section) => lpf::run(section).unwrap(),
            Case::Main(main) => main(),
        }
        if check::is_last_section_over() {
            return Ok(());
        }
        announce("end", &name)?;
    }
    Ok(())
}

/// Tells the harness once, after all that the processes have printed and before all that they will.
fn announce(verb: &str, name: &str) -> Result {
    lpf::run(|cx| {
        cx.sync()?;
        if cx.pid() == 0 {
            tell_harness(verb, name);
        }
        Ok(())
    })
}
