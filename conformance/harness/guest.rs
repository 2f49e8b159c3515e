//! The configurations that need a verbs device. The jobs of each run in one emulated guest with
//! Soft-RoCE, while programs are built and judged outside. `support/guest` carries the jobs in and out.

use crate::Test;
use crate::build::{self, Installation, Program};
use crate::configs::Config;
use crate::job::{Ended, Launcher};
use anyhow::{Result, anyhow, ensure};
use rustix::process::{Pid, Signal, kill_process};
use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::{self, File};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;
use wait_timeout::ChildExt;

/// The first boot on a machine also fetches a kernel.
const BOOT_TIMEOUT: Duration = Duration::from_secs(600);
/// The tests that know the guest's devices start so.
const GUEST_ONLY: &str = "verbs_guest/";

thread_local! {
    /// This lane's guest, or why it did not start.
    static GUEST: RefCell<Option<Result<Guest>>> = const { RefCell::new(None) };
}

struct Guest {
    process: Child,
    desk: TempDir,
}

/// Whether the user wants this host's own adapter tested instead.
fn on_hardware() -> bool {
    std::env::var_os("LPF_TEST_HARDWARE").is_some()
}

/// Whether the test with this full name finds the devices that it needs.
pub fn admits(name: &str) -> bool {
    !(on_hardware() && name.contains(GUEST_ONLY))
}

/// The words in front of a job's command.
pub fn entrance(config: &Config) -> Result<Vec<OsString>> {
    if !config.guest || on_hardware() {
        return Ok(Vec::new());
    }
    GUEST.with_borrow_mut(|guest| {
        let guest = guest.get_or_insert_with(Guest::boot).as_ref().map_err(|why| anyhow!("{why:#}"))?;
        Ok(vec![build::source("support/guest").into(), "run".into(), guest.desk.path().into()])
    })
}

pub fn shut_down() {
    GUEST.take();
}

impl Guest {
    fn boot() -> Result<Self> {
        let desk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let log = desk.path().join("log");
        let output = File::create(&log)?;
        // Linux shares the processors out by session, and each MPI job has its own.
        let process = Command::new("setpriv")
            .args(["--pdeathsig", "TERM", "setsid"])
            .arg(build::source("support/guest"))
            .arg("boot")
            .arg(desk.path())
            .env_remove("LD_LIBRARY_PATH")
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()?;
        let (mut guest, start) = (Self { process, desk }, Instant::now());
        while !guest.desk.path().join("ready").exists() {
            let is_running = guest.process.wait_timeout(Duration::from_millis(100))?.is_none();
            let is_in_time = start.elapsed() < BOOT_TIMEOUT;
            ensure!(is_running && is_in_time, "the guest did not start:\n{}", fs::read_to_string(&log)?);
        }
        Ok(guest)
    }
}

impl Drop for Guest {
    fn drop(&mut self) {
        if self.process.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        }
    }
}

/// Starts one process without a launcher, which is several times as quick.
const ALONE: [&str; 3] = ["env", "LPF_ENGINE=ibverbs", "OMPI_MCA_ess_singleton_isolated=1"];

/// Starts that must fail: a name, a command in front of the program, and what the job must say.
const REFUSALS: &[(&str, &[&str], &str)] = &[
    (
        "no_device",
        &["unshare", "--mount", "sh", "-c", "mount -t tmpfs none /dev/infiniband && exec \"$@\"", "sh"],
        "on rank 0, this host has no RDMA device",
    ),
    ("unknown_device", &["env", "LPF_INFINIBAND_DEVICE_NAME=mlx5_9"], "is \"mlx5_9\", but this host has "),
    ("port_down", &["env", "LPF_INFINIBAND_DEVICE_NAME=down0"], "down0 port 1: its state is down"),
    ("unknown_port", &["env", "LPF_INFINIBAND_PORT=2"], "rxe0 port 2: the device's last port is 1"),
    ("unknown_gid", &["env", "LPF_INFINIBAND_GID_INDEX=9"], "rxe0 port 1: it has no GID at index 9"),
    (
        "bad_setting",
        &["env", "LPF_INFINIBAND_PORT=first"],
        "LPF_INFINIBAND_PORT must be a port from 1 to 255",
    ),
    (
        "no_locked_memory",
        &["prlimit", "--memlock=65536", "setpriv", "--bounding-set=-ipc_lock"],
        "rxe0 port 1: cannot register 2560 KiB of mailboxes, and `ulimit -l` is 64 KiB",
    ),
];

pub fn tests(config: &'static Config) -> Vec<Test> {
    let test = |&(name, before, message): &(_, &'static [&str], &'static str)| {
        Test::new(config.name, format!("{GUEST_ONLY}{name}/p1"), move || {
            let program =
                Installation::of(config)?.program(&Program::new(build::source("suites/main_once.c")))?;
            let entrance = entrance(config)?;
            let mut job = Launcher::direct(entrance[0].clone().into()).start_with(|command, _| {
                command.args(&entrance[1..]).args(ALONE).args(before).arg(program);
            })?;
            let Ended { status, log } = job.wait(&[Duration::from_secs(120)])?;
            let is_refused = status.is_some_and(|status| status.code() == Some(1));
            ensure!(
                is_refused && log.contains(message),
                "status 1 and `{message}` are due, not {status:?} and:\n{log}"
            );
            Ok(())
        })
    };
    REFUSALS.iter().filter(|_| config.engine == "ibverbs").map(test).collect()
}
