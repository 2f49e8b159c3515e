//! Times the same supersteps through the Rust API and, with `api.c`, through an installed C library.
//!
//! ```sh
//! make install PREFIX=target/release-prefix
//! LPF_PREFIX=target/release-prefix cargo bench -p lpf-benches
//! ```
#![allow(missing_docs)]

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use lpf::{Buffer, Context, Result};

const WORDS: usize = (1 << 20) / size_of::<u64>();
const SCATTERED: usize = 4096;
const WARM_UP: u64 = 10;

struct Ring {
    source: Buffer<u64>,
    target: Buffer<u64>,
    next: usize,
    previous: usize,
}

type Superstep = fn(&mut Context, &Ring) -> Result;

/// Each has a namesake in `api.c`.
const CASES: [(&str, usize, Superstep); 7] = [
    ("sync", 2, |cx, _| cx.sync()),
    ("put_8B", 2, |cx, ring| {
        cx.hpput(ring.source.at(0), ring.next, ring.target.at(0))?;
        cx.sync()
    }),
    ("put_4096_scattered", 2, |cx, ring| {
        for word in 0..SCATTERED {
            cx.hpput(ring.source.at(word), ring.next, ring.target.at(scatter(word)))?;
        }
        cx.sync()
    }),
    ("get_4096_scattered", 2, |cx, ring| {
        for word in 0..SCATTERED {
            cx.hpget(ring.previous, ring.source.at(word), ring.target.at(scatter(word)))?;
        }
        cx.sync()
    }),
    ("put_1MiB", 2, |cx, ring| {
        cx.hpput(ring.source.at(..), ring.next, ring.target.at(..))?;
        cx.sync()
    }),
    ("allreduce_8B", 2, |cx, _| {
        assert_eq!(cx.allreduce(1, |a, b| a + b)?, cx.nprocs());
        Ok(())
    }),
    ("sync", 16, |cx, _| cx.sync()),
];

/// Permutes the words, and leaves gaps.
fn scatter(word: usize) -> usize {
    2 * (word * 1237 % SCATTERED)
}

fn time_in_rust(name: &str, threads: usize, superstep: Superstep, repeats: u64) -> Duration {
    let times = lpf::run_threads(threads, |cx| {
        let (s, p) = (cx.pid(), cx.nprocs());
        let (source, target) = (cx.buffer(vec![s as u64 + 1; WORDS]), cx.buffer(vec![0; WORDS]));
        let ring = Ring { source, target, next: (s + 1) % p, previous: (s + p - 1) % p };
        (0..WARM_UP).try_for_each(|_| superstep(cx, &ring))?;
        let start = Instant::now();
        (0..repeats).try_for_each(|_| superstep(cx, &ring))?;
        let time = start.elapsed();
        if name.starts_with("put") || name.starts_with("get") {
            assert_eq!(ring.target.view(cx)[0], ring.previous as u64 + 1);
        }
        Ok(time)
    });
    times.unwrap()[0]
}

fn time_in_c(driver: &Path, name: &str, threads: usize, repeats: u64) -> Duration {
    let mut command = Command::new(driver);
    command.args([name, &repeats.to_string()]).env("LPF_MAX_PROCS", threads.to_string());
    Duration::from_nanos(output_of(&mut command).trim().parse().unwrap())
}

fn build_driver() -> PathBuf {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let prefix =
        std::env::var_os("LPF_PREFIX").expect("set LPF_PREFIX to a directory filled by `make install`");
    let driver = Path::new(env!("CARGO_TARGET_TMPDIR")).join("api");
    let mut lpfcc = Command::new(here.join("..").join(prefix).join("bin/lpfcc"));
    output_of(
        lpfcc.args(["-engine", "pthread", "-O2", "-o"]).arg(&driver).arg(here.join("api.c")).arg("-llpf_hl"),
    );
    driver
}

fn output_of(command: &mut Command) -> String {
    // Cargo's search path could put another build of the library before the installed one.
    let output = command.env_remove("LD_LIBRARY_PATH").output();
    let output = output.unwrap_or_else(|cause| panic!("cannot start {command:?}: {cause}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn supersteps(criterion: &mut Criterion) {
    let driver = build_driver();
    for (name, threads, superstep) in CASES {
        criterion
            .benchmark_group(format!("{name}/p{threads}"))
            .bench_function("rust", |it| {
                it.iter_custom(|repeats| time_in_rust(name, threads, superstep, repeats))
            })
            .bench_function("c", |it| it.iter_custom(|repeats| time_in_c(&driver, name, threads, repeats)));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    targets = supersteps
}
criterion_main!(benches);
