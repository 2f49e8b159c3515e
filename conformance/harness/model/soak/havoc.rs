//! What is done to one job: load, stopped processes, and the delays and refusals of `programs/havoc.c`.

use crate::build;
use crate::configs::Config;
use crate::job::{Ended, Job};
use crate::kills::{member, under_load};
use crate::random::pick;
use anyhow::Result;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use rustix::process::{Pid, Signal, pidfd_send_signal};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, thread};

const LONGEST_STOP: Duration = Duration::from_millis(50);
/// What Open MPI's launcher says when it is continued.
const ECHO: &str = ": Forwarding signal ";

pub struct Havoc {
    seed: u32,
    /// The odds against a refusal and against a delay, or 0 for none.
    refusals: u32,
    delays: u32,
    smallest_refused: usize,
    has_load: bool,
    has_stops: bool,
}

/// Builds the library to preload.
pub fn library() -> Result<PathBuf> {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("havoc.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-O2", "-fno-builtin"]).args(build::WARNINGS);
    build::output_of(compiler.arg(build::source("programs/havoc.c")).arg("-o").arg(&library))?;
    Ok(library)
}

impl Havoc {
    pub fn new(runner: &mut TestRunner, config: &Config) -> Self {
        // Small requests are many, so rarer refusals still hit them.
        let scarcities = [(0, 2000), (0, 300), (100, 50), (1000, 10), (10_000, 5), (100_000, 3)];
        let (smallest_refused, refusals) =
            if pick(runner, &[true, false]) { pick(runner, &scarcities) } else { (0, 0) };
        // The guest's processes are out of reach, and its emulator is load enough.
        let is_here = !config.guest;
        Self {
            seed: runner.rng().random(),
            refusals,
            delays: pick(runner, &[0, 300, 3000]),
            smallest_refused,
            has_load: pick(runner, &[is_here, false, false, false]),
            has_stops: pick(runner, &[is_here, false, false]),
        }
    }

    /// The command in front of `lpfrun`.
    pub fn command(&self, library: &Path) -> Vec<String> {
        let Self { seed, refusals, smallest_refused, delays, .. } = self;
        let settings = format!("LPF_HAVOC={seed},{refusals},{smallest_refused},{delays}");
        // A backtrace would need memory too.
        vec!["env".into(), format!("LD_PRELOAD={}", library.display()), settings, "RUST_BACKTRACE=0".into()]
    }

    /// Waits for the job, and troubles it meanwhile.
    pub fn attend(&self, job: &mut Job, runner: &mut TestRunner, timeout: Duration) -> Result<Ended> {
        let (root, is_over) = (Pid::from_child(&job.child), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                while self.has_stops && !is_over.load(Ordering::Relaxed) {
                    stop_a_process(root, runner);
                }
            });
            let ended =
                if self.has_load { under_load(|| job.wait(&[timeout])) } else { job.wait(&[timeout]) };
            is_over.store(true, Ordering::Relaxed);
            let Ended { status, log } = ended?;
            Ok(Ended { status, log: log.split_inclusive('\n').filter(|line| !line.contains(ECHO)).collect() })
        })
    }
}

fn stop_a_process(root: Pid, runner: &mut TestRunner) {
    let victim = member(root, runner.rng().random::<u16>().into());
    for signal in [Signal::STOP, Signal::CONT] {
        // It may have ended by itself.
        victim.iter().for_each(|victim| _ = pidfd_send_signal(victim, signal));
        thread::sleep(LONGEST_STOP.mul_f64(runner.rng().random::<f64>().powi(2)));
    }
}

impl fmt::Display for Havoc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let troubles = [
            (self.refusals > 0, format!("refusals 1:{} from {} bytes", self.refusals, self.smallest_refused)),
            (self.delays > 0, format!("delays 1:{}", self.delays)),
            (self.has_load, "load".into()),
            (self.has_stops, "stops".into()),
        ];
        troubles.iter().filter(|(is_on, _)| *is_on).try_for_each(|(_, trouble)| write!(f, ", {trouble}"))
    }
}
