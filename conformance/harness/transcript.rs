//! Judges a case by what it printed. Lines that start with `@@` come from `support/check.h`.

use crate::report::Outcome;
use anyhow::{Result, bail, ensure};
use regex_lite::Regex;
use std::process::ExitStatus;

/// How many of its last lines a failed case shows.
const LINES_SHOWN: usize = 40;

/// How a case came to its end.
#[derive(Clone, Copy)]
pub enum End {
    /// It returned, and the job went on.
    Returned,
    /// It returned and was the last, or it is a whole program. The job then ended so.
    Finished(ExitStatus),
    /// The job ended while it ran.
    Died(ExitStatus),
    TimedOut,
}

pub fn judge(text: &str, end: End) -> Outcome {
    let lines: Vec<&str> = text.lines().filter(|line| !line.is_empty()).collect();
    match (check(&lines, end), told(&lines, "skip").next()) {
        (Ok(()), None) => Outcome::Passed,
        (Ok(()), Some(reason)) => Outcome::Skipped(reason.into()),
        (Err(why), _) => {
            let shown = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
            Outcome::Failed(format!("{why}\n  | {}", shown.join("\n  | ")))
        }
    }
}

/// The texts that the program sent with `verb`.
fn told<'a>(lines: &[&'a str], verb: &str) -> impl Iterator<Item = &'a str> {
    lines.iter().filter_map(move |line| line.strip_prefix("@@ ")?.strip_prefix(verb)?.strip_prefix(' '))
}

fn check(lines: &[&str], end: End) -> Result<()> {
    if let Some(failure) = told(lines, "failed").next() {
        bail!("{failure}");
    }

    let wanted_status: Option<i32> = told(lines, "status").next().map(str::parse).transpose()?;
    match (end, wanted_status) {
        (End::TimedOut, _) => bail!("timed out"),
        (End::Returned, None) => {}
        (End::Returned, Some(wanted)) => bail!("the case returned, but should end the job with {wanted}"),
        (End::Died(status), None) => bail!("the job ended in this case, with {status}"),
        (End::Finished(status), None) => ensure!(status.success(), "the job ended with {status}"),
        (End::Finished(status) | End::Died(status), Some(wanted)) => {
            ensure!(status.code() == Some(wanted), "the job ended with {status}, not with {wanted}");
        }
    }

    let printed: Vec<&str> = lines.iter().copied().filter(|line| !line.starts_with("@@ ")).collect();
    // A job that is meant to fail cannot show valgrind's findings in its status.
    let valgrind_error = Regex::new(r"^==\d+== (Invalid|Conditional jump|Use of uninit|Syscall param)")?;
    ensure!(!printed.iter().any(|line| valgrind_error.is_match(line)), "valgrind found an error");
    for pattern in told(lines, "line") {
        let regex = Regex::new(pattern)?;
        ensure!(printed.iter().any(|line| regex.is_match(line)), "no line matches `{pattern}`");
    }
    if let Some(count) = told(lines, "lines").next() {
        ensure!(
            printed.len() == count.parse::<usize>()?,
            "{} lines were printed, not {count}",
            printed.len()
        );
    } else if wanted_status.is_none() && told(lines, "line").next().is_none() {
        ensure!(printed.is_empty(), "the case should print nothing");
    }
    Ok(())
}
