//! Which OS processes a section runs in, and on how many threads of each.

use lpf_core::Pid;
use lpf_job::Engine;

use super::{Share, startup_error};
use crate::Result;

/// How a job's processes map to its OS processes, which go by their ranks.
#[derive(Clone, Copy, Debug)]
pub(super) enum Placement {
    /// Each is an OS process. A section spreads out, to leave each member room for nested ones.
    Processes { ranks: Pid },
    /// They are threads, split evenly over the OS processes. A section fills one of those after another.
    Threads { nprocs: Pid, ranks: Pid },
}

/// One OS process's part in a section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub rank: Pid,
    pub threads: Pid,
    /// Its threads split this among them.
    pub share: Share,
}

impl Placement {
    /// `asked` is the number of processes that the user has named.
    pub fn new(engine: Engine, ranks: Pid, asked: Option<Pid>) -> Result<Self> {
        if engine != Engine::Hybrid {
            return Ok(Self::Processes { ranks });
        }
        let (nprocs, most) = (asked.unwrap_or(ranks), Engine::Pthread.max_procs());
        if nprocs < ranks || nprocs.div_ceil(ranks) > most {
            return Err(startup_error(format_args!(
                "cannot split {nprocs} processes over {ranks} OS processes, each of which takes 1 to {most}"
            )));
        }
        Ok(Self::Threads { nprocs, ranks })
    }

    pub fn whole_job(self) -> Share {
        let (Self::Processes { ranks: len } | Self::Threads { nprocs: len, .. }) = self;
        Share { first: 0, len }
    }

    /// The processes of the job that live in OS process `rank`.
    pub fn share_of(self, rank: Pid) -> Share {
        let (Self::Processes { ranks } | Self::Threads { ranks, .. }) = self;
        self.whole_job().split(rank, ranks)
    }

    /// The parts, in pid order, of a section of `nprocs` that OS process `leader` starts on `share`.
    pub fn parts(self, leader: Pid, share: Share, nprocs: Pid) -> Vec<Part> {
        match self {
            Self::Processes { .. } => (0..nprocs)
                .map(|pid| share.split(pid, nprocs))
                .map(|share| Part { rank: share.first, threads: 1, share })
                .collect(),
            Self::Threads { ranks, .. } if share == self.whole_job() => (0..ranks)
                .map(|rank| (rank, self.share_of(rank)))
                .take_while(|(_, share)| share.first < nprocs)
                .map(|(rank, share)| Part { rank, threads: share.len.min(nprocs - share.first), share })
                .collect(),
            // No other share reaches beyond its OS process.
            Self::Threads { .. } => vec![Part { rank: leader, threads: nprocs, share }],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_of_threads_takes_only_the_os_processes_that_it_needs() {
        let placement = Placement::new(Engine::Hybrid, 3, Some(7)).unwrap();
        let threads = |nprocs| {
            let parts = placement.parts(0, placement.whole_job(), nprocs);
            parts.iter().map(|part| (part.threads, part.share.len)).collect::<Vec<_>>()
        };
        assert_eq!(threads(3), [(3, 3)]);
        assert_eq!(threads(4), [(3, 3), (1, 2)]);
        assert_eq!(threads(7), [(3, 3), (2, 2), (2, 2)]);
    }

    #[test]
    fn every_os_process_needs_a_thread_and_takes_no_more_than_pthread() {
        let is_accepted = |nprocs| Placement::new(Engine::Hybrid, 3, Some(nprocs)).is_ok();
        assert_eq!([2, 3, 3 * 4096, 3 * 4096 + 1].map(is_accepted), [false, true, true, false]);
    }
}
