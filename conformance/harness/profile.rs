//! Checks what `lpfrun -profile` and `-trace` say about the jobs of `programs/profiled.c`.

use crate::configs::Config;
use crate::job::{Ended, Launcher};
use crate::suite::Launch;
use crate::{Test, build};
use anyhow::{Context, Result, ensure};
use regex_lite::Regex;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(90);
/// A slow process sleeps for twice as long. In microseconds, like the trace.
const LONG: f64 = 300_000.0;

type Check = fn(&Config) -> Result<()>;

pub fn tests(config: &'static Config) -> Vec<Test> {
    let checks: [(&str, Check); 5] = [
        ("the_slow_process_is_named", slow),
        ("a_section_of_another_leader_is_included", nested),
        ("a_failed_section_is_reported_at_once", failing),
        ("collectives_and_hooks_are_included", libraries),
        ("an_unwritable_trace_stops_the_start", unwritable),
    ];
    let test =
        |(name, check): (_, Check)| Test::new(config.name, format!("profile/{name}"), move || check(config));
    checks.into_iter().map(test).collect()
}

fn run(config: &Config, count: u32, options: &[&str], job: &str) -> Result<(Option<i32>, String)> {
    let launch = Launch { lpfrun: options.iter().map(|&word| word.into()).collect(), ..Launch::default() };
    let program = build::Program::new(build::source("programs/profiled.c"));
    let Ended { status, log } =
        Launcher::new(config, count, &launch, &program)?.start(&[job])?.wait(&[TIMEOUT])?;
    Ok((status.with_context(|| format!("timed out\n{log}"))?.code(), log))
}

struct Profiled {
    log: String,
    /// The slices of each track, by the track's name.
    tracks: BTreeMap<String, Vec<Value>>,
}

impl Profiled {
    /// The measurement of `-probe` must not show.
    fn run(config: &Config, count: u32, job: &str, wanted_status: i32) -> Result<Self> {
        let trace = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let options = ["-probe", "0.001", "-profile", "-trace", &trace.path().to_string_lossy()];
        let (status, log) = run(config, count, &options[if job == "libraries" { 0 } else { 2 }..], job)?;
        ensure!(status == Some(wanted_status), "the job ended with {status:?}\n{log}");

        let events: Vec<Value> = serde_json::from_slice(&fs::read(trace.path())?)?;
        let mut tracks = BTreeMap::new();
        for track in events.iter().filter(|event| event["name"] == "thread_name") {
            let slices = events.iter().filter(|event| event["ph"] == "X" && event["tid"] == track["tid"]);
            let name = track["args"]["name"].as_str().context("a track has no name")?;
            ensure!(
                tracks.insert(name.to_owned(), slices.cloned().collect()).is_none(),
                "two tracks are {name}"
            );
        }
        Ok(Self { log, tracks })
    }

    /// A space in `pattern` stands for any number.
    fn has_line(&self, pattern: &str) -> Result<()> {
        let regex = Regex::new(&format!("(?m)^ *{}$", pattern.replace(' ', " +")))?;
        ensure!(regex.is_match(&self.log), "no line matches `{pattern}`\n{}", self.log);
        Ok(())
    }

    /// The details of the superstep called `name` on a track, and the longest of its phases.
    fn superstep(&self, track: &str, name: &str) -> Result<(&Value, &Value)> {
        let slices = self.tracks.get(track).with_context(|| format!("there is no track {track}"))?;
        let found = slices.iter().position(|slice| slice["name"] == name);
        let (step, rest) = slices[found.with_context(|| format!("{track} has no {name:?}"))?..].split_at(1);
        let phases = rest.iter().take_while(|slice| slice["args"].is_null());
        Ok((&step[0]["args"], phases.max_by(|a, b| length(a).total_cmp(&length(b))).context("no phases")?))
    }

    fn spends_long(&self, track: &str, name: &str, doing: &str) -> Result<()> {
        let (_, phase) = self.superstep(track, name)?;
        ensure!(phase["name"] == doing && length(phase) > LONG, "in {name:?}, {track} is mostly in {phase}");
        Ok(())
    }
}

fn length(slice: &Value) -> f64 {
    slice["dur"].as_f64().unwrap_or(f64::NAN)
}

fn slow(config: &Config) -> Result<()> {
    let job = Profiled::run(config, 3, "slow", 0)?;
    job.has_line("lpf: profile of 2107 supersteps")?;
    job.has_line(r"process 0 \S+ \S+ \S+ 0 2500 \d+")?;
    job.has_line(r"process 1 \S+ \S+ \S+ 1000 0 \d+")?;
    job.has_line(r"process 2 \S+ \S+ \S+ 1500 0 \d+")?;
    job.has_line(r#"1 2 \S+ 2500 process 1 \S+ a "slow"\\n\\one."#)?;
    job.has_line(r"2 0 \S+ 0 process 2 \S+ inner")?;

    let label = "a \"slow\"\n\\one\u{fffd}";
    ensure!(job.tracks.len() == 3, "there are {} tracks", job.tracks.len());
    job.spends_long("process 0", label, "waiting")?;
    job.spends_long("process 1", label, "computing")?;
    let (details, _) = job.superstep("process 2", label)?;
    let wanted =
        json!({"section": "1", "superstep": 2, "sent": 1500, "received": 0, "h": 2500, "last": "process 1"});
    ensure!(*details == wanted, "the trace says {details}");
    Ok(())
}

fn nested(config: &Config) -> Result<()> {
    let job = Profiled::run(config, 4, "nested", 0)?;
    // On hybrid the outer section fills one OS process, and leaves its members no others.
    let slow = if config.engine == "hybrid" { r"process \d" } else { "process 3" };
    job.has_line("lpf: profile of 2103 supersteps")?;
    job.has_line(&format!(r"(2|1@2) 2100 \S+ 0 {slow} \S+ inner"))?;
    job.spends_long("process 0", "end of the section", "waiting")
}

fn failing(config: &Config) -> Result<()> {
    let job = Profiled::run(config, 3, "failing", 3)?;
    job.has_line(r"2 1 \S+ 0 process 1 \S+ desertion")?;
    job.spends_long("process 2", "desertion", "waiting")?;
    job.superstep("process 0", "failure of the section").map(drop)
}

fn libraries(config: &Config) -> Result<()> {
    let job = Profiled::run(config, 2, "libraries", 0)?;
    job.has_line(r"lpf: profile of \d supersteps")?;
    job.has_line(r"1 \d \S+ 4 process \d \S+ lpf_broadcast")?;
    job.has_line(r"2 0 \S+ 0 thread 1 \S+ inner")
}

fn unwritable(config: &Config) -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let path = folder.path().join("missing/trace.json");
    let (status, log) = run(config, 2, &["-trace", &path.to_string_lossy()], "slow")?;
    ensure!(status == Some(1), "the job ended with {status:?}\n{log}");
    ensure!(
        log.contains("missing/trace.json") && log.contains("No such file"),
        "the cause is not named\n{log}"
    );
    ensure!(!log.contains("main has begun"), "the program ran");
    Ok(())
}
