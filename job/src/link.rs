//! A process's end of its link to `lpfrun`.
#![allow(unsafe_code)]

use std::{
    env,
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixStream},
    },
    process,
    sync::{OnceLock, atomic::Ordering},
};

use rustix::{
    fs::{OFlags, fcntl_setfl},
    process::{PTracer, Pid, set_ptracer},
};

use crate::{Error, Owner, Progress, board::Board, settings, var, wire};

/// This OS process's place in the job of an `lpfrun`.
#[derive(Debug)]
pub struct Link {
    rank: u32,
    size: u32,
    timed: bool,
    owner: Owner,
    board: Board,
    memory: OwnedFd,
    _lifeline: OwnedFd,
}

/// Attaches this OS process to its `lpfrun`, once; from then on it dies when `lpfrun` does.
///
/// Gives `None` if no `lpfrun` started it, which includes the children and forks of a job's process.
pub fn link() -> Result<Option<&'static Link>, Error> {
    static LINK: OnceLock<Result<Option<Link>, Error>> = OnceLock::new();
    let link = LINK.get_or_init(|| {
        let parse = |ticket: &str| {
            let (name, rank) = ticket.split_once(':')?;
            Some((SocketAddr::from_abstract_name(name).ok()?, rank.parse().ok()?))
        };
        match settings::read(env::var_os, var::JOB, "as lpfrun sets it", parse)? {
            Some((address, rank)) => attach(&address, rank).map_err(|cause| Error::Join(cause.to_string())),
            None => Ok(None),
        }
    });
    Ok(link.as_ref().map_err(Error::clone)?.as_ref().filter(|link| link.owner.is_caller()))
}

impl Link {
    /// This OS process's number, from 0.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The number of OS processes in the job.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// An anonymous file, empty at first and the same for all processes, for the engine to size and map.
    pub fn memory(&'static self) -> BorrowedFd<'static> {
        self.memory.as_fd()
    }

    /// Says that this process is ending in order, so that its exit does not end the others.
    pub fn finish(&self) {
        if self.owner.is_caller() {
            self.board.cells()[self.rank as usize].finished.store(true, Ordering::Release);
        }
    }

    /// Where the job's process `pid`, which may be a thread, reports its supersteps. `None` without `-timeout`.
    pub fn progress(&'static self, pid: u32) -> Option<Progress> {
        self.board.cells().get(pid as usize).filter(|_| self.timed).map(Progress)
    }
}

fn attach(address: &SocketAddr, rank: u32) -> io::Result<Option<Link>> {
    let mut socket = UnixStream::connect_addr(address)?;
    wire::send(&socket, &[wire::VERSION, rank], &[])?;
    let ([code, size, timed, launcher], files) = wire::receive(&socket)?;
    match code {
        wire::WELCOME => {}
        wire::OUTSIDER => return Ok(None),
        wire::SPENT => {
            return Err(io::Error::other(format!(
                "process {rank} has already run a program; give each its own lpfrun"
            )));
        }
        _ => return Err(io::Error::other("lpfrun and this program come from different versions of lpf")),
    }
    let [lifeline, board, memory] =
        files.try_into().map_err(|_| io::Error::from_raw_os_error(libc::EMFILE))?;
    // Old kernels also signal when lpfrun closes its copy of our end, which it does before it hangs up.
    socket.read_to_end(&mut Vec::new())?;
    die_with(&lifeline)?;
    if let Some(launcher) = Pid::from_raw(launcher as i32).filter(|_| size > 1) {
        // Lets peers use process_vm_readv under Yama. Without Yama the call fails, and is not needed.
        let _ = set_ptracer(PTracer::ProcessID(launcher));
    }
    let board = Board::map(&board)?;
    Ok(Some(Link {
        rank,
        size,
        timed: timed != 0,
        owner: Owner::caller(),
        board,
        memory,
        _lifeline: lifeline,
    }))
}

/// Has the kernel kill this process when the other end of the pipe closes. That needs no thread, and unlike a
/// parent-death signal it reaches through shells and debuggers.
fn die_with(lifeline: &OwnedFd) -> io::Result<()> {
    /// From `<asm-generic/fcntl.h>`; `libc` lacks it for glibc.
    const F_SETSIG: libc::c_int = 10;
    for (command, argument) in [(libc::F_SETOWN, process::id() as libc::c_int), (F_SETSIG, libc::SIGKILL)] {
        // SAFETY: the descriptor is open, and both commands take an int.
        if unsafe { libc::fcntl(lifeline.as_raw_fd(), command, argument) } == -1 {
            return Err(io::Error::last_os_error());
        }
    }
    fcntl_setfl(lifeline, OFlags::ASYNC | OFlags::NONBLOCK)?;
    match rustix::io::read(lifeline, &mut [0]) {
        Err(rustix::io::Errno::AGAIN) => Ok(()),
        _ => Err(io::Error::other("it has ended")),
    }
}
