//! What is known of a run of supersteps.

use std::fmt;

use lpf_core::Pid;
use serde::{Deserialize, Serialize};

use super::clock::Nanos;

/// A row of the profile, and a track of the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Who {
    /// One of the job's processes, by its number in the job.
    Process(Pid),
    /// One of a team of threads that the OS process `rank` has made itself.
    Thread { rank: Pid, pid: Pid },
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Process(pid) => write!(f, "process {pid}"),
            Self::Thread { rank: 0, pid } => write!(f, "thread {pid}"),
            Self::Thread { rank, pid } => write!(f, "thread {pid} of process {rank}"),
        }
    }
}

/// Each OS process counts the sections that it leads, from 1.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SectionId {
    pub rank: Pid,
    pub number: u64,
}

impl fmt::Display for SectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rank == 0 { write!(f, "{}", self.number) } else { write!(f, "{}@{}", self.number, self.rank) }
    }
}

/// Which superstep it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Heading {
    pub section: SectionId,
    pub superstep: u64,
    /// What ended it, unless that was a plain sync.
    pub ending: Option<String>,
}

/// One process's part in a superstep.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Visit {
    pub start: Nanos,
    /// When it entered the sync.
    pub arrival: Nanos,
    pub end: Nanos,
    /// How long it was in sections that it started meanwhile, which have their own supersteps.
    pub away: Nanos,
    pub sent: u64,
    pub received: u64,
    pub label: Option<String>,
}

impl Visit {
    pub fn computing(&self) -> Nanos {
        self.arrival - self.start - self.away
    }

    /// When it stopped waiting and began to communicate, if the last process came at `last_arrival`.
    pub fn release(&self, last_arrival: Nanos) -> Nanos {
        last_arrival.min(self.end).max(self.arrival)
    }

    pub fn retime(&mut self, convert: impl Fn(Nanos) -> Nanos) {
        [self.start, self.arrival, self.end] = [self.start, self.arrival, self.end].map(convert);
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub heading: Heading,
    /// In pid order, all on one clock.
    pub visits: Vec<Visit>,
}

impl Step {
    /// The process that came last, with its pid.
    pub fn last(&self) -> (usize, &Visit) {
        self.visits
            .iter()
            .enumerate()
            .max_by_key(|(_, visit)| visit.arrival)
            .expect("a section has a process")
    }

    /// The most bytes that any process sent or received.
    pub fn h(&self) -> u64 {
        self.visits.iter().map(|visit| visit.sent.max(visit.received)).max().unwrap_or(0)
    }

    /// The label that `visit` gave it, or else another process's, or else what ended it.
    pub fn names(&self) -> impl Fn(&Visit) -> Option<String> {
        let any = self.visits.iter().find_map(|visit| visit.label.as_ref()).or(self.heading.ending.as_ref());
        move |visit| visit.label.as_ref().or(any).cloned()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    /// In pid order.
    pub members: Vec<Who>,
    pub steps: Vec<Step>,
}
