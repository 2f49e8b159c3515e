//! What the head knows of the ranks, from their agents' reports.

use std::collections::{BTreeMap, BTreeSet};

use lpf_job::Activity;

use super::message::Report;
use crate::run::local::verdict::{Exit, Kind, Verdict};

/// A reason to end the job.
#[derive(Clone, Copy)]
pub enum Failure {
    /// This rank's agent says so. Unless `awaited`, the others may yet end by themselves.
    Reported { rank: u32, awaited: bool },
    /// This rank ended without joining, while others have joined.
    Absent(u32),
}

#[derive(Default)]
pub struct Roll {
    /// 0 until the first agent has started.
    pub size: u32,
    pub any_remote: bool,
    joined: BTreeSet<u32>,
    ended: BTreeMap<u32, Option<Verdict>>,
    first_absent: Option<u32>,
    first_bad_status: Option<u8>,
    activities: BTreeMap<u32, Activity>,
}

impl Roll {
    pub fn enter(&mut self, rank: u32, report: Report) -> Option<Failure> {
        match report {
            Report::Started { size, is_remote } => {
                self.size = size;
                self.any_remote |= is_remote;
            }
            Report::Joined => drop(self.joined.insert(rank)),
            Report::Failing { awaited } => {
                return Some(Failure::Reported { rank, awaited: awaited || !self.joined.is_empty() });
            }
            Report::Ended(verdict) => {
                if let Some(Verdict { kind: Kind::Orderly, status, .. }) = verdict {
                    self.first_bad_status = self.first_bad_status.or((status != 0).then_some(status));
                    self.first_absent = self.first_absent.or((!self.joined.contains(&rank)).then_some(rank));
                }
                self.ended.insert(rank, verdict);
            }
            Report::Progress { pid, activity } => drop(self.activities.insert(pid, activity)),
        }
        self.first_absent.filter(|_| !self.joined.is_empty()).map(Failure::Absent)
    }

    pub fn has_ended(&self, rank: u32) -> bool {
        self.ended.contains_key(&rank)
    }

    pub fn all_have_ended(&self) -> bool {
        self.size > 0 && self.ended.len() >= self.size as usize
    }

    pub fn activities(&self, procs: Option<u32>) -> impl Iterator<Item = Activity> {
        (0..procs.unwrap_or(self.size)).map(|pid| *self.activities.get(&pid).unwrap_or(&Activity::Unreported))
    }

    pub fn judge(&mut self, failure: Failure) -> Verdict {
        match failure {
            Failure::Reported { rank, .. } => {
                let own = self.ended.remove(&rank).flatten();
                own.unwrap_or_else(|| Verdict::failure(&format!("process {rank}"), None, ""))
            }
            Failure::Absent(rank) => {
                Verdict::failure(&format!("process {rank}"), Some(Exit::SUCCESS), " without joining the job")
            }
        }
    }

    /// For a job whose launcher ended by itself. It may know more than we do, as after an `MPI_Abort`.
    pub fn conclude(&self, launcher: Exit) -> Verdict {
        let status_of = |verdict: &Option<Verdict>| verdict.as_ref().map(|verdict| verdict.status);
        if !self.all_have_ended() || self.ended.values().any(Option::is_none) {
            // Without a rank it has only answered a question, such as -mpirun,--version.
            if self.size == 0 && launcher == Exit::SUCCESS {
                return Verdict::orderly(0);
            }
            return Verdict::failure("MPI's launcher", Some(launcher), " before the job had finished");
        }
        let first = self.ended.get(&0).and_then(status_of).filter(|&status| status != 0);
        Verdict::orderly(first.or(self.first_bad_status).unwrap_or(launcher.status()))
    }
}
