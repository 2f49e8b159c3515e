//! Runs several configurations side by side. Starting an MPI job is mostly waiting, and the guest has one CPU.

use crate::Test;
use crate::configs;
use crate::report::Outcome;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// More would only contend for memory.
const MOST_AT_ONCE: usize = 4;
/// The suite that takes a good part of a machine's memory.
const HUGE: &str = "huge/";

/// A test that has been started, and will deliver its outcome and its time.
pub struct Pending {
    pub group: &'static str,
    pub name: String,
    pub result: mpsc::Receiver<(Outcome, Duration)>,
}

/// Tests that run one after the other.
type Lane = Vec<(Test, mpsc::Sender<(Outcome, Duration)>)>;

/// Starts those of the tests that `is_wanted` picks by their full name. Each group keeps its order.
pub fn start(tests: Vec<Test>, is_wanted: impl Fn(&str) -> bool) -> Vec<Pending> {
    // All configurations in the guest share the first lane, which is the longest.
    let mut lanes: VecDeque<Lane> = [Lane::new()].into();
    let mut pending: Vec<Pending> = Vec::new();
    for test in tests {
        let (sender, result) = mpsc::channel();
        let in_guest = configs::ALL.iter().any(|config| config.name == test.group && config.guest.is_some());
        if !in_guest && pending.last().is_none_or(|last| last.group != test.group) {
            lanes.push_back(Lane::new());
        }
        pending.push(Pending { group: test.group, name: test.name.clone(), result });
        if is_wanted(&format!("{}/{}", test.group, test.name)) {
            let lane = if in_guest { 0 } else { lanes.len() - 1 };
            lanes[lane].push((test, sender));
        }
    }

    let lanes = Arc::new(Mutex::new(lanes));
    for _ in 0..thread::available_parallelism().map_or(1, |cores| (cores.get() + 1).min(MOST_AT_ONCE)) {
        let lanes = lanes.clone();
        let next = move || lanes.lock().unwrap().pop_front();
        thread::spawn(|| {
            std::iter::from_fn(next).flatten().for_each(|(test, sender)| _ = sender.send(run(test)))
        });
    }
    pending
}

fn run(test: Test) -> (Outcome, Duration) {
    static MEMORY: Mutex<()> = Mutex::new(());
    let _alone = test.name.starts_with(HUGE).then(|| MEMORY.lock().unwrap_or_else(PoisonError::into_inner));
    let start = Instant::now();
    let outcome = catch_unwind(AssertUnwindSafe(test.run));
    (outcome.unwrap_or_else(|_| Outcome::Failed("the harness panicked".into())), start.elapsed())
}
