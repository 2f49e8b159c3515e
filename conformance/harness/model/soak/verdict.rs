//! Tells a job that ran out of memory, and said so, from one that went wrong.

use crate::Test;
use crate::job::Ended;
use crate::report::Outcome;
use crate::transcript::{End, judge as judge_strictly};
use anyhow::ensure;
use regex_lite::Regex;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::LazyLock;

const REFUSED: &str = "@@ note refused";
/// An error, and an abort.
const ORDERLY_STATUSES: [i32; 2] = [1, 134];

/// The library's words, Rust's and the kernel's.
static EXPLANATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"out of memory|memory allocation (of|failed)|Cannot allocate memory").unwrap()
});
/// An interpreter's report of the code that a call returned.
static FAILED_CALL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^@@ failed \S+ (INSIST|lpf_|bsplib_).* is \d+, not \d+$").unwrap());

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Right { was_refused: bool },
    OutOfMemory,
    Wrong(String),
}

pub fn judge(Ended { status, log }: &Ended) -> Verdict {
    let was_refused = log.contains(REFUSED);
    let Outcome::Failed(why) = judge_strictly(log, status.map_or(End::TimedOut, End::Finished)) else {
        return Verdict::Right { was_refused };
    };
    let is_orderly =
        status.and_then(|status| status.code()).is_some_and(|code| ORDERLY_STATUSES.contains(&code));
    let mut complaints =
        log.lines().filter(|line| line.starts_with("@@ failed") || line.contains("panicked"));
    let are_excused = complaints.all(|line| EXPLANATION.is_match(line) || FAILED_CALL.is_match(line));
    if was_refused && is_orderly && are_excused && EXPLANATION.is_match(log) {
        Verdict::OutOfMemory
    } else {
        Verdict::Wrong(why)
    }
}

pub fn test(group: &'static str) -> Test {
    Test::new(group, "soak_excuses_only_scarce_memory".into(), || {
        let is_excused = |code: Option<i32>, log: &str| {
            let status = code.map(|code| ExitStatus::from_raw(code << 8));
            judge(&Ended { status, log: log.into() }) == Verdict::OutOfMemory
        };
        let call = "@@ failed a.c:7: lpf_sync(ctx, 0) is 2, not 0";
        let told = format!("{REFUSED}\nlpf: out of memory for 8 bytes\n{call}\n");
        ensure!(is_excused(Some(134), &told));
        for (code, log) in [
            (None, told.clone()),
            (Some(0), told.clone()),
            (Some(139), told.clone()),
            (Some(134), told.replace(REFUSED, "")),
            (Some(134), told.replace("out of memory", "no word")),
            (Some(134), told.clone() + "@@ failed a.c:9: wrong data: count is 2, not 0"),
            (Some(134), told.clone() + "thread 'main' panicked at a.rs:1:"),
        ] {
            ensure!(!is_excused(code, &log), "status {code:?} is excused after:\n{log}");
        }
        Ok(())
    })
}
