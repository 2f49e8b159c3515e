//! A program for `lpfrun` to supervise. Each argument is the script of one rank; the last serves all later ranks.

use std::{
    env,
    fs::File,
    io::{self, Write},
    os::unix::fs::{FileExt, MetadataExt},
    process::{self, Command},
    thread,
    time::Duration,
};

use lpf_job::Link;
use rustix::{
    process::{Signal, getpid, kill_process},
    thread::{CpuSet, sched_getaffinity},
};

pub fn main(scripts: &[String]) {
    // A rank may have to act before it attaches, so it cannot ask its link.
    let rank: u32 = env::var(lpf_job::var::JOB).unwrap().rsplit(':').next().unwrap().parse().unwrap();
    for step in scripts[(rank as usize).min(scripts.len() - 1)].split(' ') {
        let (verb, value) = step.split_once('=').unwrap_or((step, ""));
        let number = || value.parse::<u32>().unwrap();
        match verb {
            "meet" => meet(),
            "ready" => println!("ready {}", process::id()),
            "say" => println!("{value}"),
            "sleep" => thread::sleep(Duration::from_millis(number().into())),
            "hang" => thread::sleep(Duration::MAX),
            "finish" => link().finish(),
            "exit" => process::exit(number() as i32),
            "abort" => process::abort(),
            "kill" => kill_process(getpid(), Signal::KILL).unwrap(),
            "computing" => link().progress(rank).unwrap().computing(number().into()),
            "waiting" => link().progress(rank).unwrap().waiting(number().into()),
            "thread-waits" => link().progress(number()).unwrap().waiting(7),
            "timed" => println!("{}", link().progress(rank).is_some()),
            "place" => match lpf_job::link() {
                Ok(link) => println!("{:?}", link.map(|link| (link.rank(), link.size()))),
                Err(error) => println!("{error}"),
            },
            "memory" => println!(
                "{} {:o}",
                memory().metadata().unwrap().len(),
                memory().metadata().unwrap().mode() & 0o777
            ),
            "child" => assert!(
                Command::new(env::current_exe().unwrap())
                    .args(["--member", value])
                    .status()
                    .unwrap()
                    .success()
            ),
            "read" => println!("{rank} read {:?}", io::stdin().lines().next().map(Result::unwrap)),
            "chatter" => chatter(rank, number()),
            "pin" => {
                lpf_job::pin(rank).unwrap();
                println!("{:?} of {}", cpus(), lpf_job::usable_cores());
            }
            _ => panic!("unknown step {step}"),
        }
    }
}

pub fn cpus() -> Vec<usize> {
    let mask = sched_getaffinity(None).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&cpu| mask.is_set(cpu)).collect()
}

fn link() -> &'static Link {
    lpf_job::link().unwrap().unwrap()
}

fn memory() -> File {
    link().memory().try_clone_to_owned().unwrap().into()
}

/// A barrier, for one use, in the job's memory. The ranks of an MPI job share none, and use a file.
fn meet() {
    let memory = match env::var(lpf_job::var::ENGINE).unwrap().as_str() {
        "pthread" | "shm" => memory(),
        _ => File::options().read(true).write(true).open(env::var_os(crate::common::MARK).unwrap()).unwrap(),
    };
    memory.write_at(&[1], link().rank().into()).unwrap();
    let mut arrived = vec![0; link().size() as usize];
    while memory.read_exact_at(&mut arrived, 0).is_err() || arrived.contains(&0) {
        thread::sleep(Duration::from_millis(10));
    }
}

/// Writes lines in two halves, so that those of different processes would mingle.
fn chatter(rank: u32, lines: u32) {
    for line in 0..lines {
        print!("line {line} ");
        io::stdout().flush().unwrap();
        thread::yield_now();
        println!("of {rank}");
    }
}
