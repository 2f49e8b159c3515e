//! Forms a team of threads that the program has started itself.

use lpf_core::{Pid, Transport};
use lpf_job::{Engine, Settings};
use lpf_shared::ThreadTeam;
use parking_lot::{Condvar, Mutex};

use crate::{Error, ErrorKind, Result};

/// The one group of threads that is forming.
struct Forming {
    team: ThreadTeam,
    nprocs: Pid,
    missing: Pid,
}

/// The transport of thread `pid` in a group of `nprocs`. It returns when the group is complete.
pub fn join_threads(pid: Pid, nprocs: Pid) -> Result<Box<dyn Transport>> {
    /// With the number of groups completed.
    static GROUP: Mutex<(Option<Forming>, u64)> = Mutex::new((None, 0));
    static COMPLETED: Condvar = Condvar::new();

    let refuse =
        |why: String| Error::new(ErrorKind::Argument, format_args!("thread {pid} of {nprocs}: {why}"));
    let most = Engine::Pthread.max_procs();
    if pid >= nprocs || nprocs > most {
        return Err(refuse(format!("the pid must be below the count, and that at most {most}")));
    }
    let mut group = GROUP.lock();
    let completed = group.1;
    let forming = match &mut group.0 {
        Some(forming) => forming,
        none => {
            let spin = lpf_shared::spin_for(nprocs, Settings::get().map_err(Error::other)?.spin);
            none.insert(Forming { team: ThreadTeam::new(nprocs, spin)?, nprocs, missing: nprocs })
        }
    };
    if forming.nprocs != nprocs {
        return Err(refuse(format!("a group of {} threads is forming", forming.nprocs)));
    }
    let seat = forming.team.seat(pid).ok_or_else(|| refuse("another thread has this pid".to_owned()))?;
    forming.missing -= 1;
    if forming.missing == 0 {
        *group = (None, completed + 1);
        COMPLETED.notify_all();
    }
    COMPLETED.wait_while(&mut group, |group| group.1 == completed);
    Ok(seat)
}
