//! How a job ended, in words and as an exit status.

use std::{collections::BTreeMap, fmt, time::Duration};

use lpf_job::Activity;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Signal(i32),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);

    pub fn from_raw(wait_status: i32) -> Self {
        if libc::WIFSIGNALED(wait_status) {
            Self::Signal(libc::WTERMSIG(wait_status))
        } else {
            Self::Code(libc::WEXITSTATUS(wait_status) as u8)
        }
    }

    /// As a shell gives it.
    pub fn status(self) -> u8 {
        match self {
            Self::Code(code) => code,
            Self::Signal(number) => 128 + number as u8,
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(name) => write!(f, "was killed by signal {number} ({name})"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// The processes ended by themselves, with whatever status.
    Orderly,
    Failure,
    /// A signal to `lpfrun` ended them.
    Interrupt,
}

#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub kind: Kind,
    pub status: u8,
    pub lines: Vec<String>,
}

impl Verdict {
    pub fn orderly(status: u8) -> Self {
        Self { kind: Kind::Orderly, status, lines: Vec::new() }
    }

    pub fn interrupt(signal: Signal) -> Self {
        Self { kind: Kind::Interrupt, status: Exit::Signal(signal as i32).status(), lines: Vec::new() }
    }

    /// `who` ended the job, in a way that we may not know. The status is never 0.
    pub fn failure(who: &str, exit: Option<Exit>, circumstance: &str) -> Self {
        let lines = match exit {
            // As in a shell, `lpfrun program | head` is nothing to report.
            Some(Exit::Signal(libc::SIGPIPE)) => Vec::new(),
            Some(exit) => vec![format!("{who} {exit}{circumstance}")],
            None => vec![format!("{who} ended{circumstance}")],
        };
        Self { kind: Kind::Failure, status: exit.map_or(1, Exit::status).max(1), lines }
    }

    /// The status is that of timeout(1).
    pub fn timeout(limit: Duration, activities: impl Iterator<Item = Activity>) -> Self {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        (0..).zip(activities).for_each(|(pid, activity)| groups.entry(activity).or_default().push(pid));
        let mut lines = vec![format!("the job did not end within {} s", limit.as_secs_f64())];
        lines.extend(groups.into_iter().map(|(activity, pids)| match activity {
            Activity::Waiting(step) => format!("waiting in superstep {step}: {}", list(&pids)),
            Activity::Computing(step) => {
                format!("not arrived, still computing in superstep {step}: {}", list(&pids))
            }
            Activity::Unreported => format!("not arrived in any superstep: {}", list(&pids)),
        }));
        Self { kind: Kind::Failure, status: 124, lines }
    }
}

/// "process 3", or "processes 0-2, 4".
pub fn list(pids: &[u32]) -> String {
    let runs = pids.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!(
        "{} {}",
        if pids.len() == 1 { "process" } else { "processes" },
        runs.collect::<Vec<_>>().join(", ")
    )
}
