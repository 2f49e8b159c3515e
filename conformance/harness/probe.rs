//! Runs the installed `lpfprobe`.

use crate::Test;
use crate::configs::Config;
use crate::job::{Ended, Launcher};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::time::Duration;

pub fn tests(config: &'static Config) -> Option<Test> {
    config
        .answers_to("plain")
        .then(|| Test::new(config.name, "lpfprobe".into(), || measures_and_resumes(config)))
}

fn measures_and_resumes(config: &Config) -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let launcher = Launcher::tool(config, "lpfprobe")?;
    let quick = "--maximum-volume=4096 --unit-period-usec=1 --unit-sample-size=2 --whole-sample-size=2";
    let lpfprobe = |options: &str, wanted_status, wanted_text: &str| {
        let mut job = launcher.start_with(|command, _| {
            command.current_dir(&folder).args(["--engine", config.engine, "--checkpoint=kept"]);
            command.args(quick.split(' ').chain(options.split(' ')));
        })?;
        let Ended { status, log } = job.wait(&[Duration::from_secs(60)])?;
        let status = status.with_context(|| format!("{options} timed out\n{log}"))?;
        ensure!(status.code() == Some(wanted_status), "{options} ended with {status}\n{log}");
        ensure!(log.contains(wanted_text), "{options} does not say `{wanted_text}`\n{log}");
        Ok(log)
    };

    lpfprobe("--view", 1, "does not exist")?;
    lpfprobe("--word-size=4096", 1, "word size 4096")?;
    lpfprobe("--json=missing/file", 1, "missing/file")?;
    lpfprobe("--lpfrun-n=2 --number-of-samples=3", 0, "too few samples")?;
    lpfprobe("--lpfrun-n=2 --word-size=16", 1, "other options")?;
    lpfprobe("--lpfrun-n=3", 1, "with 2 processes, not of")?;
    let title = format!("{} with 2 processes: medians of 8 samples, with 95% intervals", config.engine);
    let table = lpfprobe("--lpfrun-n=2 --number-of-samples=8", 0, &title)?;
    let viewed = lpfprobe("--view --json=json --plot=svg", 0, &title)?;
    ensure!(table.contains(&viewed), "the checkpoint shows\n{viewed}\nafter\n{table}");

    ensure!(fs::read_to_string(folder.path().join("svg"))?.contains(&title), "the plot has no title");
    let machine: Value = serde_json::from_slice(&fs::read(folder.path().join("json"))?)?;
    let sizes = machine["sizes"].as_array().context("the JSON has no sizes")?;
    ensure!(sizes.iter().map(|costs| &costs["message_size"]).eq(&[8, 32, 128, 512, 2048]), "{machine}");
    for estimate in sizes.iter().flat_map(|costs| [&costs["g"], &costs["l"]]) {
        let values =
            [&estimate["interval"][0], &estimate["median"], &estimate["interval"][1]].map(Value::as_f64);
        ensure!(
            values[0] > Some(0.0) && values.is_sorted(),
            "{estimate} is no positive median in its interval"
        );
    }
    Ok(())
}
