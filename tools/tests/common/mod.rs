//! Runs a command under a time limit, and checks that it leaves no process behind.

use std::{
    fs::{self, File},
    os::unix::{fs::FileExt, process::ExitStatusExt},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};

/// `lpfrun` takes variables that are named so to every host.
pub const MARK: &str = "LPF_TEST_MARK";

/// Waits for `condition`, for long enough that only a hang fails.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// Minus the signal if one killed the command itself.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn is(&self, status: i32, stderr: &str) {
        assert_eq!((self.status, &*self.stderr), (status, stderr));
    }
}

pub struct Running {
    pub child: Child,
    pub stdout: File,
    stderr: File,
    /// An empty file for the command's descendants. Its name in their environment tells them from all others.
    pub marked_file: tempfile::NamedTempFile,
}

pub fn start(command: &mut Command) -> Running {
    let [stdout, stderr, marked_file] = [(); 3].map(|()| tempfile::NamedTempFile::new().unwrap());
    let writer = |file| File::options().append(true).open(file).unwrap();
    let child = command.env(MARK, marked_file.path()).stdout(writer(&stdout)).stderr(writer(&stderr)).spawn();
    Running { child: child.unwrap(), stdout: stdout.into_file(), stderr: stderr.into_file(), marked_file }
}

pub fn run(command: &mut Command) -> Outcome {
    start(command.stdin(Stdio::null())).finish()
}

pub fn text(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into()
}

impl Running {
    /// The live processes that descend from the command, itself included.
    pub fn processes(&self) -> Vec<Pid> {
        let mark = format!("{MARK}={}", self.marked_file.path().display());
        let marked = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let environment = fs::read(entry.path().join("environ")).ok()?;
            environment.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes()).then_some(pid)
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(marked).collect()
    }

    pub fn finish(mut self) -> Outcome {
        eventually("the command ends", || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        if status.signal().is_some() {
            eventually("no process is left", || self.processes().is_empty());
        } else {
            assert_eq!(self.processes(), [], "processes outlived the command");
        }
        let status = status.code().unwrap_or_else(|| -status.signal().unwrap());
        Outcome { status, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("stdout: {}\nstderr: {}", text(&self.stdout), text(&self.stderr));
            for pid in self.processes() {
                let _ = kill_process(pid, Signal::KILL);
            }
        }
    }
}
