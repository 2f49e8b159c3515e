//! Labels and measuring. A profile is printed as the job ends, so only one case can ask for it.

use std::time::Duration;

use lpf::{Context, Result};

use crate::check::{is_last, tell_harness};

//@ procs: 3
//@ lpfrun: -profile
pub fn the_slow_process_and_its_label_are_named(cx: &mut Context) -> Result {
    tell_harness("line", r" 1 +\S+ +0 +process 2 +\S+ +slow in round 1 é{92}$");
    tell_harness("line", r" 2 +\S+ +16 +process \d +\S+ +allreduce$");
    for round in 0..2 {
        if is_last(cx) && round == 1 {
            cx.label(format_args!("slow in round {round} {}", "é".repeat(100)));
            std::thread::sleep(Duration::from_millis(600));
        }
        cx.sync()?;
    }
    cx.allreduce(1u64, |a, b| a + b).map(drop)
}

//@ procs: 1 3
pub fn all_processes_measure_the_same_g_and_l(cx: &mut Context) -> Result {
    let machine = cx.probe(Duration::ZERO)?;
    let costs = [machine.g(0), machine.g(usize::MAX), machine.l(1000)];
    assert!(costs.iter().all(|&cost| cost > 0.0));
    assert_eq!(cx.broadcast(0, costs)?, costs);
    Ok(())
}
