//! Sets up the threads of one OS process for a section.

use std::sync::{Arc, Barrier};

use lpf_core::{Pid, Transport};
use lpf_job::{Engine, Spin};
use lpf_shared::ThreadTeam;

use crate::leader::Leader;
use crate::lending::Lending;
use crate::roster::Roster;
use crate::seat::Seat;

/// The threads that one OS process has in a section of several processes. Each takes its own seat,
/// and dropping that waits until all do.
pub struct Crew {
    roster: Arc<Roster>,
    lending: Lending,
    meetings: ThreadTeam,
    letters: ThreadTeam,
    parting: Arc<Barrier>,
}

impl Crew {
    /// Returns the crew, and the seat of its thread 0, which alone calls `inner`.
    ///
    /// `threads_of` gives the number of threads, at least 1, for each pid of `inner`. All processes give the
    /// same. The section's pids count through the threads of one process after another. `spin` is the user's
    /// choice, if any.
    pub fn new(
        inner: Box<dyn Transport>,
        threads_of: impl Fn(Pid) -> Pid,
        spin: Option<Spin>,
    ) -> std::io::Result<(Self, Box<dyn Transport>)> {
        let roster = Arc::new(Roster::new(&*inner, threads_of));
        let spin = lpf_shared::spin_for(roster.threads_on_host(), spin);
        let team = || ThreadTeam::new(roster.threads(), spin);
        let (meetings, letters) = (team()?, team()?);
        let parting = Arc::new(Barrier::new(roster.threads() as usize));
        let crew = Self { lending: Lending::of(&*inner), roster: roster.clone(), meetings, letters, parting };
        let seat = crew.take(0, Some(Leader::new(inner, roster))).expect("the teams are new");
        Ok((crew, seat))
    }

    /// The transport of another thread, unless that is out of range or has been taken.
    pub fn seat(&self, thread: Pid) -> Option<Box<dyn Transport>> {
        self.take(thread, None)
    }

    fn take(&self, thread: Pid, leader: Option<Leader>) -> Option<Box<dyn Transport>> {
        let [meetings, letters] =
            [&self.meetings, &self.letters].map(|team| team.seat_as(Engine::Hybrid, thread));
        Some(Box::new(Seat::new(
            self.roster.clone(),
            self.lending,
            meetings?,
            letters?,
            self.parting.clone(),
            leader,
        )))
    }
}
