//! The `shm` engine: processes of one host, which share one anonymous file from `lpfrun`.
//!
//! The file starts with the [`directory`]. After it each process has a region of its own, its [`heap`],
//! which holds its large buffers and the mailboxes of the teams that it leads. The file is sparse, so only
//! pages in use cost memory.

mod directory;
mod heap;
mod remote;
mod team;

use std::sync::Arc;

use lpf_core::{Pid, Transport, TransportError, World};
use lpf_job::{Link, Spin};

use directory::Directory;
use heap::Heap;

/// This process's place in an `shm` job.
pub struct ShmWorld(Arc<Member>);

struct Member {
    link: &'static Link,
    directory: Directory,
    heap: Arc<Heap>,
    spin: Spin,
}

impl ShmWorld {
    /// Joins the job that `link` belongs to. It waits for no peer.
    pub fn join(link: &'static Link, spin: Spin) -> Result<Self, TransportError> {
        let heap = Arc::new(Heap::new(link, Directory::len(link.size()))?);
        let directory = Directory::open(link)?;
        Ok(Self(Arc::new(Member { link, directory, heap, spin })))
    }
}

impl World for ShmWorld {
    fn rank(&self) -> Pid {
        self.0.link.rank()
    }

    fn size(&self) -> Pid {
        self.0.link.size()
    }

    fn summon(&self, members: &[Pid]) -> Result<Box<dyn Transport>, TransportError> {
        Ok(Box::new(team::Team::lead(self.0.clone(), members)?))
    }

    fn await_summons(&self) -> Result<Box<dyn Transport>, TransportError> {
        Ok(Box::new(team::Team::follow(self.0.clone())?))
    }

    fn finish(&self) {
        self.0.link.finish();
    }

    /// `lpfrun` ends the job when a process exits without having finished.
    fn abandon(&self, _status: i32) {}
}
