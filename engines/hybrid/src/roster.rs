//! Which OS process, and which host, each pid of a section is in.

use std::ops::Range;

use lpf_core::{Pid, Transport};

/// OS processes go by their pids on the inner transport. Each has consecutive pids of the section.
pub struct Roster {
    /// For each process, the pid after its last.
    ends: Vec<Pid>,
    nodes: Vec<Pid>,
    own: Range<Pid>,
}

impl Roster {
    pub fn new(inner: &dyn Transport, threads_of: impl Fn(Pid) -> Pid) -> Self {
        let mut end = 0;
        let ends: Vec<_> = (0..inner.nprocs())
            .map(|process| {
                end += threads_of(process);
                end
            })
            .collect();
        let own_end = ends[inner.pid() as usize];
        Self {
            ends,
            nodes: (0..inner.nprocs()).map(|process| inner.node_of(process)).collect(),
            own: own_end - threads_of(inner.pid())..own_end,
        }
    }

    pub fn nprocs(&self) -> Pid {
        self.ends[self.ends.len() - 1]
    }

    /// The number of threads in this OS process.
    pub fn threads(&self) -> Pid {
        self.own.end - self.own.start
    }

    pub fn threads_on_host(&self) -> Pid {
        let host = self.node_of(self.own.start);
        let starts = [0].iter().chain(&self.ends);
        let processes = starts.zip(&self.ends).zip(&self.nodes);
        processes.filter(|&(_, &node)| node == host).map(|((start, end), _)| end - start).sum()
    }

    pub fn pid_of(&self, thread: Pid) -> Pid {
        self.own.start + thread
    }

    /// The number of `pid` among the threads of this OS process, if it is one.
    pub fn thread_of(&self, pid: Pid) -> Option<Pid> {
        self.own.contains(&pid).then(|| pid - self.own.start)
    }

    pub fn is_remote(&self, pid: Pid) -> bool {
        !self.own.contains(&pid)
    }

    pub fn process_of(&self, pid: Pid) -> Pid {
        self.ends.partition_point(|&end| end <= pid) as Pid
    }

    pub fn node_of(&self, pid: Pid) -> Pid {
        self.nodes[self.process_of(pid) as usize]
    }
}
