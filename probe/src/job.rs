//! The measuring job. Its process 0 prints the samples, so that the terminal and the files are needed only
//! where lpfprobe was started.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use lpf::machine::{Plan, Probe, Sample};
use serde::{Deserialize, Serialize};

use crate::options::Options;

/// Tells the job's news from whatever its launcher prints.
const MARK: &str = "@lpfprobe ";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub plan: Plan,
    pub samples: usize,
    /// What the earlier samples were taken on.
    pub team: Option<Team>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Team {
    pub engine: String,
    pub nprocs: usize,
}

impl fmt::Display for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {} process{}", self.engine, self.nprocs, if self.nprocs == 1 { "" } else { "es" })
    }
}

/// Runs in every process of the job.
pub fn obey(order: &str) -> Result<()> {
    let order: Order = serde_json::from_str(order)?;
    Ok(lpf::run(|cx| {
        let team = Team { engine: cx.engine().into(), nprocs: cx.nprocs() };
        if let Some(earlier) = order.team.as_ref().filter(|&earlier| *earlier != team) {
            return Err(lpf::Error::other(format_args!("the checkpoint is of {earlier}, not of {team}")));
        }
        let mut probe = Probe::new(cx, &order.plan)?;
        for _ in 0..order.samples {
            let news = (&team, probe.sample(cx)?);
            if cx.pid() == 0 {
                writeln!(io::stdout(), "{MARK}{}", serde_json::to_string(&news).map_err(io::Error::from)?)?;
            }
        }
        Ok(())
    })?)
}

/// Runs the job, and gives each sample to `take`.
pub fn run(options: &Options, order: &Order, mut take: impl FnMut(Team, Sample) -> Result<()>) -> Result<()> {
    ensure!(env::var_os(lpf_job::var::JOB).is_none(), "it starts lpfrun itself: use --engine and --lpfrun-n");
    let program = env::current_exe().context("cannot find this program")?;
    let mut command = Command::new(program.with_file_name("lpfrun"));
    command.args(&options.for_lpfrun).arg(&program).arg("--order").arg(serde_json::to_string(order)?);
    if options.verbose {
        eprintln!("{command:?}");
    }
    let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut lpfrun = started.with_context(|| format!("cannot start {:?}", command.get_program()))?;

    let output = BufReader::new(lpfrun.stdout.take().expect("it is piped"));
    let read = output.lines().try_for_each(|line| {
        let line = line?;
        let Some((_, news)) = line.split_once(MARK) else { return Ok(writeln!(io::stdout(), "{line}")?) };
        let (team, sample) = serde_json::from_str(news)?;
        take(team, sample)
    });
    if read.is_err() {
        // Its job ends with it.
        lpfrun.kill()?;
    }
    let status = lpfrun.wait()?;
    read?;
    ensure!(status.success(), "the job ended with {status}");
    Ok(())
}
