//! Kills a random process of a short job at a random moment, again and again.

use crate::configs::Config;
use crate::job::{Ended, Job, Launcher};
use crate::suite::Launch;
use crate::{Test, build, random};
use anyhow::{Context, Result, bail, ensure};
use proptest::prelude::*;
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use std::fs;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const PROCESSES: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(60);
const FINISHED: &str = "@@ note finished";

pub fn test(config: &'static Config) -> Option<Test> {
    // A killed MPI launcher leaves files behind, which on two hosts vanish with them.
    let (_, jobs) = [("shm", 300), ("hosts", 12)].into_iter().find(|(word, _)| config.answers_to(word))?;
    Some(Test::new(config.name, "kills".into(), move || {
        let victim = build::Program::new(build::source("programs/victim.c"));
        let launcher = Launcher::new(config, PROCESSES, &Launch::default(), &victim)?;
        under_load(|| disturb_jobs(&launcher, jobs))
    }))
}

/// Runs `work` while a thread spins for every core, except when the machine is overloaded anyway.
pub fn under_load<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let is_done = AtomicBool::new(false);
    let cores = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    if runnable_tasks().is_some_and(|tasks| tasks > 3 * cores) {
                        thread::sleep(Duration::from_millis(5));
                    }
                }
            });
        }
        // On a thread of its own, so that a panic in it still stops the others.
        let result = scope.spawn(work).join();
        is_done.store(true, Ordering::Relaxed);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn runnable_tasks() -> Option<usize> {
    fs::read_to_string("/proc/loadavg").ok()?.split([' ', '/']).nth(3)?.parse().ok()
}

fn disturb_jobs(launcher: &Launcher, jobs: usize) -> Result<()> {
    let mut lifetimes = (0..5).map(|_| undisturbed_lifetime(launcher)).collect::<Result<Vec<_>>>()?;
    lifetimes.sort();
    let mut runner = random::runner(0)?;
    let mut cut_short = 0;
    for index in 0..jobs {
        // Early moments are favoured, because start-up is brief and has the most states.
        let delay = lifetimes[2].mul_f64(runner.rng().random::<f64>().powi(2));
        let was_cut_short = disturb(launcher, delay, runner.rng().random::<u16>().into());
        cut_short += usize::from(was_cut_short.with_context(|| format!("job {index}, hit after {delay:?}"))?);
    }
    ensure!(cut_short > jobs / 10, "only {cut_short} jobs were hit before they had finished");
    Ok(())
}

fn undisturbed_lifetime(launcher: &Launcher) -> Result<Duration> {
    let start = Instant::now();
    let Ended { status, log } = launcher.start(&[])?.wait(&[TIMEOUT])?;
    ensure!(
        status.is_some_and(|status| status.success()) && log.contains(FINISHED),
        "the job fails by itself\n{log}"
    );
    Ok(start.elapsed())
}

/// Kills one process of a new job, `lpfrun` not excepted. Returns whether its work stayed unfinished.
fn disturb(launcher: &Launcher, delay: Duration, choice: usize) -> Result<bool> {
    let mut job = launcher.start(&[])?;
    thread::sleep(delay);
    if let Some(pidfd) = member(Pid::from_child(&job.child), choice) {
        // It may have ended by itself just now.
        pidfd_send_signal(pidfd, Signal::KILL).ok();
    }

    let Ended { status, log } = job.wait(&[TIMEOUT])?;
    let status = status.with_context(|| format!("the job hung\n{log}"))?;
    let is_finished = log.contains(FINISHED);
    ensure!(is_finished || !status.success(), "status 0 for unfinished work\n{log}");
    if let Some(orphan) = orphan(&job)? {
        bail!("process {orphan} outlives its job\n{log}");
    }
    Ok(!is_finished)
}

/// One of the processes from `root` down, unless it has just ended.
pub fn member(root: Pid, choice: usize) -> Option<OwnedFd> {
    let members = family(root);
    let chosen = members[choice % members.len()];
    // The descriptor pins the process, and the second look shows that its number had not been given away.
    pidfd_open(chosen, PidfdFlags::empty()).ok().filter(|_| family(root).contains(&chosen))
}

/// A process of an ended job that does not go in time.
pub fn orphan(job: &Job) -> Result<Option<String>> {
    let start = Instant::now();
    while let Some(survivor) = survivor(job)? {
        if start.elapsed() > TIMEOUT {
            return Ok(Some(survivor));
        }
        thread::sleep(Duration::from_millis(2));
    }
    Ok(None)
}

/// A process and its descendants.
fn family(root: Pid) -> Vec<Pid> {
    let mut members = vec![root];
    for task in fs::read_dir(format!("/proc/{}/task", root.as_raw_pid())).into_iter().flatten().flatten() {
        let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
        members.extend(
            children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).flat_map(family),
        );
    }
    members
}

/// A living process of the job, whoever its parent is now. Each has the job's log on its command line.
fn survivor(job: &Job) -> Result<Option<String>> {
    let log = job.log.path().to_string_lossy();
    Ok(fs::read_dir("/proc")?.flatten().find_map(|entry| {
        let command_line = fs::read_to_string(entry.path().join("cmdline")).ok()?;
        command_line.contains(&*log).then(|| entry.file_name().to_string_lossy().into_owned())
    }))
}
