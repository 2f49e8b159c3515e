//! Processes and signals, as the kernel offers them.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    fs, io, mem,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
        unix::process::CommandExt,
    },
    process::Command,
    ptr,
};

use nix::{
    sys::{
        signal::{self, SigHandler, SigSet, SigmaskHow, Signal},
        signalfd::{SfdFlags, SignalFd},
    },
    unistd::ForkResult,
};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{self, Pid, PidfdFlags, Resource, Rlimit, WaitOptions},
};

/// The signals that end a job.
pub const ENDING: [Signal; 4] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
/// The signals that are the program's business.
const PASSED_ON: [Signal; 2] = [Signal::SIGUSR1, Signal::SIGUSR2];

pub fn for_rustix(signal: Signal) -> process::Signal {
    process::Signal::from_named_raw(signal as i32).expect("nix and rustix name the same signals")
}

/// The signals that we read instead of dying of them.
pub struct Signals {
    source: SignalFd,
    ending: Cell<Option<Signal>>,
}

pub struct Received {
    pub signal: Signal,
    /// The sender; for SIGCHLD, the child that ended first.
    pub sender: Option<Pid>,
    /// If so, our whole process group has received it.
    pub from_terminal: bool,
}

impl Signals {
    pub fn next(&self) -> io::Result<Received> {
        let info = self.source.read_signal()?.expect("the descriptor blocks");
        let signal = Signal::try_from(info.ssi_signo as i32)?;
        self.ending.set(self.ending.get().or(ENDING.contains(&signal).then_some(signal)));
        // A hang-up may reach only the session's leader.
        let from_terminal = info.ssi_code == libc::SI_KERNEL && signal != Signal::SIGHUP;
        Ok(Received { signal, sender: Pid::from_raw(info.ssi_pid as i32), from_terminal })
    }

    /// The first signal read that asks us to end, even if the job was ending already for another reason.
    pub fn ending(&self) -> Option<Signal> {
        self.ending.get()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }
}

/// What `lpfrun` changes for its own sake, and its job must get as it was.
#[derive(Clone, Copy)]
pub struct Inheritance {
    mask: SigSet,
    open_files: Rlimit,
}

impl Inheritance {
    /// Blocks the signals that we handle, and allows ourselves all the files that we may open.
    pub fn take_over() -> io::Result<(Signals, Self)> {
        // SAFETY: the default action runs no code of ours. An ignored SIGCHLD would discard exit statuses.
        unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let handled = ENDING.into_iter().chain(PASSED_ON).chain([Signal::SIGCHLD]);
        let handled: SigSet = handled.filter(|&signal| !is_ignored(signal)).collect();
        let mask = handled.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let open_files = process::getrlimit(Resource::Nofile);
        process::setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files })?;
        let source = SignalFd::with_flags(&handled, SfdFlags::SFD_CLOEXEC)?;
        Ok((Signals { source, ending: Cell::new(None) }, Self { mask, open_files }))
    }

    /// The most files that we can open.
    pub fn file_limit(self) -> u64 {
        self.open_files.maximum.unwrap_or(u64::MAX)
    }

    /// Has `command` start as our own parent would have started it, and die with us.
    pub fn bequeath(self, command: &mut Command) {
        let parent = process::getpid();
        let restore = move || {
            process::setrlimit(Resource::Nofile, self.open_files)?;
            die_with_parent()?;
            if process::getppid() != Some(parent) {
                return Err(io::ErrorKind::BrokenPipe.into());
            }
            Ok(self.mask.thread_set_mask()?)
        };
        // SAFETY: between fork and exec the closure makes only system calls; it neither allocates nor locks.
        unsafe { command.pre_exec(restore) };
    }
}

/// Has `command` start in a session of its own, without a controlling terminal.
pub fn leave_session(command: &mut Command) {
    // SAFETY: between fork and exec the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) };
}

/// As under `nohup`.
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeros are a valid sigaction, and with no new action the call only fills in the current one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal as i32, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Gives the child's pid in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: lpfrun forks before it starts any thread, so the child finds no lock held.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Pid::from_raw(child.as_raw()),
        ForkResult::Child => None,
    })
}

/// A process that need not be our child. As a descriptor it is readable once it has ended.
pub struct Process(OwnedFd);

impl Process {
    pub fn open(pid: Pid) -> rustix::io::Result<Self> {
        process::pidfd_open(pid, PidfdFlags::empty()).map(Self)
    }

    pub fn has_ended(&self) -> bool {
        poll(&mut [PollFd::new(self, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    pub fn signal(&self, signal: Signal) {
        // It may have ended.
        let _ = process::pidfd_send_signal(self, for_rustix(signal));
    }

    /// Its wait status once its parent has collected it, which Linux tells from 6.15 on.
    pub fn wait_status(&self) -> Option<i32> {
        // SAFETY: the structure is all integers, and its size is part of the request's number.
        let (result, info) = unsafe {
            let mut info: libc::pidfd_info = mem::zeroed();
            info.mask = libc::PIDFD_INFO_EXIT.into();
            (libc::ioctl(self.0.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info), info)
        };
        (result == 0 && info.mask & u64::from(libc::PIDFD_INFO_EXIT) != 0).then_some(info.exit_code)
    }
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Makes us the parent of every descendant that loses its own.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(process::set_parent_process_death_signal(Some(process::Signal::KILL))?)
}

pub fn children() -> Vec<Pid> {
    let list = fs::read_to_string("/proc/thread-self/children").unwrap_or_default();
    list.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

/// Kills and collects our children except `spared`, then the orphans that this leaves us, until none is left.
pub fn kill_descendants(spared: &[Pid]) {
    let kill =
        |child: &Pid| !spared.contains(child) && process::kill_process(*child, process::Signal::KILL).is_ok();
    while children().into_iter().filter(kill).count() > 0 {
        let mut options = WaitOptions::empty();
        while let Ok(Some(_)) = process::wait(options) {
            options = WaitOptions::NOHANG;
        }
    }
}
