//! Times and checks one operation on one shape of requests, through the Rust API. It takes the arguments of
//! `driver.c`, and prints the same.

mod operations;
mod shapes;

use std::time::Instant;

use lpf::{Context, Result};
use operations::{Effect, Superstep, Team};
use shapes::{Plan, Shape, pattern_at};

fn status_bytes(key: &str) -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    value.trim().trim_end_matches(" kB").parse::<i64>().unwrap() << 10
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn measure(
    cx: &mut Context,
    team: &mut Team,
    (effect, superstep): (Effect, Superstep),
    pattern: &[u8],
) -> Result {
    let (Plan { s, count, size, .. }, extent) = (team.plan, effect.extent(team.plan));
    let refill = |cx: &mut Context, team: &mut Team| {
        team.source.view_mut(cx)[..extent].copy_from_slice(&pattern[s..][..extent]);
        cx.sync()
    };
    let repeats = if count * size <= 256 { 20 } else { 1 };
    let sample = |cx: &mut Context, team: &mut Team, repeats| -> Result<f64> {
        refill(cx, team)?;
        let start = Instant::now();
        (0..repeats).try_for_each(|_| superstep(cx, team))?;
        let seconds = start.elapsed().as_secs_f64();
        cx.sync().map(|()| seconds)
    };
    team.other.iter_mut().for_each(|other| other.view_mut(cx)[..extent].fill(0));
    refill(cx, team)?;
    let before = status_bytes("VmRSS:");

    sample(cx, team, repeats)?;
    let mut samples = vec![sample(cx, team, repeats)?];
    for _ in 1..cx.broadcast(0, (0.01 / samples[0]).clamp(3.0, 101.0) as usize)? {
        samples.push(sample(cx, team, repeats)?);
    }
    let peak = status_bytes("VmHWM:") - before;
    (0..20).try_for_each(|_| cx.sync())?;
    let kept = status_bytes("VmRSS:") - before;
    cx.sync()?;

    if repeats > 1 {
        sample(cx, team, 1)?;
    }
    assert!(effect.has_arrived(cx, team, pattern), "wrong data on process {s}");
    if s == 0 {
        println!("{count}x{size} {:.0} {peak} {kept}", 1e9 * median(samples) / f64::from(repeats));
    }
    Ok(())
}

fn time_sections(point: &str) -> Result {
    let is_root = std::sync::atomic::AtomicBool::new(false);
    let section = |_| {
        let start = Instant::now();
        lpf::run(|cx| Ok(_ = is_root.fetch_or(cx.pid() == 0, std::sync::atomic::Ordering::Relaxed)))?;
        Ok(start.elapsed().as_secs_f64())
    };
    let seconds = median((0..101).map(section).collect::<Result<_>>()?);
    if is_root.into_inner() {
        println!("{point} {:.0} 0 0", 1e9 * seconds);
    }
    Ok(())
}

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, name, shape, points @ ..] = &arguments[..] else {
        panic!("usage: OPERATION SHAPE COUNTxSIZE...")
    };
    if name == "section" {
        return time_sections(&points[0]);
    }
    let (operation, shape) = (operations::named(name), Shape::named(shape));
    lpf::run(|cx| {
        let (s, p) = (cx.pid(), cx.nprocs());
        let plans = points.iter().map(|point| {
            let (count, size) = point.split_once('x').unwrap();
            Plan { shape, s, p, count: count.parse().unwrap(), size: size.parse().unwrap() }
        });
        let longest = plans.clone().map(|plan| operation.0.extent(plan)).max().unwrap();
        let pattern: Vec<u8> = (0..longest + p).map(pattern_at).collect();
        let (source, other) =
            (cx.zeroed(longest)?, (shape != Shape::InPlace).then(|| cx.zeroed(longest)).transpose()?);
        let mut team = Team { plan: plans.clone().next().unwrap(), source, other, tally: 0 };
        plans.into_iter().try_for_each(|plan| {
            team.plan = plan;
            measure(cx, &mut team, operation, &pattern)
        })
    })
}
