//! Runs a test as an MPI job: the test starts its own binary, for itself alone, under the launcher that goes
//! with `MPICC`.

use std::process::Command;
use std::sync::Mutex;
use std::{env, thread};

const ENGINES: [&str; 2] = ["mpirma", "mpimsg"];
const INSIDE: &str = "LPF_TEST_INSIDE_JOB";

pub struct Outcome {
    pub status: Option<i32>,
    /// Standard output and error.
    pub text: String,
}

/// In a process of the job, runs `body` and returns false. Otherwise it returns true.
pub fn outside(body: impl FnOnce() -> lpf::Result) -> bool {
    env::var_os(INSIDE).map(|_| body().unwrap()).is_none()
}

fn launcher() -> String {
    option_env!("MPICC").unwrap_or("mpicc").replace("mpicc", "mpirun")
}

/// Runs the current test after the words of `command`.
pub fn start(command: &[&str], variables: &[(&str, &str)]) -> Outcome {
    // Jobs are larger than the machine already.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let test = thread::current().name().expect("the test's name").to_owned();
    let output = Command::new("timeout")
        .args(["--kill-after=5", "300"])
        .args(command)
        .arg(env::current_exe().unwrap())
        .args(["--exact", &test, "--nocapture", "--test-threads=1", "--quiet"])
        .envs([INSIDE, "OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")))
        .env("OMPI_MCA_rmaps_base_oversubscribe", "1")
        .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Outcome { status: output.status.code(), text }
}

pub fn job(nprocs: usize, variables: &[(&str, &str)]) -> Outcome {
    start(&[&launcher(), "-n", &nprocs.to_string()], variables)
}

/// Returns what the job printed.
pub fn passes(nprocs: usize, variables: &[(&str, &str)]) -> String {
    let Outcome { status, text } = job(nprocs, variables);
    let passed = text.matches(" 1 passed").count();
    assert!(status == Some(0) && passed > 0, "{nprocs} processes, {variables:?}: {status:?}\n{text}");
    text
}

/// Runs `body` as the `main` of a job of each size, on both engines.
pub fn on_both_engines(sizes: &[usize], body: impl FnOnce() -> lpf::Result) {
    if outside(body) {
        for engine in ENGINES {
            sizes.iter().for_each(|&nprocs| _ = passes(nprocs, &[("LPF_ENGINE", engine)]));
        }
    }
}
