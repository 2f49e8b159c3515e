//! Runs several configurations side by side. Starting an MPI job is mostly waiting, and a guest has one CPU.

use crate::report::Outcome;
use crate::{Test, configs, guest};
use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// More would only contend for memory.
const MOST_AT_ONCE: usize = 6;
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
pub fn start(tests: Vec<Test>, is_wanted: impl Fn(&str) -> bool) -> (Vec<Pending>, Vec<JoinHandle<()>>) {
    let mut lanes: Vec<Lane> = Vec::new();
    let mut pending: Vec<Pending> = Vec::new();
    for test in tests {
        let (sender, result) = mpsc::channel();
        pending.push(Pending { group: test.group, name: test.name.clone(), result });
        if is_wanted(&format!("{}/{}", test.group, test.name)) {
            match lanes.last_mut() {
                Some(lane) if lane[0].0.group == test.group => lane.push((test, sender)),
                _ => lanes.push(vec![(test, sender)]),
            }
        }
    }
    // The longest start first, so that no core is idle at the end.
    lanes.sort_by_key(|lane| {
        let is_in_guest = configs::ALL.iter().any(|config| config.name == lane[0].0.group && config.guest);
        Reverse((is_in_guest, lane.len()))
    });

    let lanes = Arc::new(Mutex::new(lanes.into_iter()));
    let workers = (0..thread::available_parallelism().map_or(1, |cores| (cores.get() + 2).min(MOST_AT_ONCE)))
        .map(|_| {
            let lanes = lanes.clone();
            thread::spawn(|| std::iter::from_fn(move || lanes.lock().unwrap().next()).for_each(run_lane))
        });
    (pending, workers.collect())
}

fn run_lane(lane: Lane) {
    lane.into_iter().for_each(|(test, sender)| _ = sender.send(run(test)));
    guest::shut_down();
}

fn run(test: Test) -> (Outcome, Duration) {
    static MEMORY: Mutex<()> = Mutex::new(());
    let _alone = test.name.starts_with(HUGE).then(|| MEMORY.lock().unwrap_or_else(PoisonError::into_inner));
    let start = Instant::now();
    let outcome = catch_unwind(AssertUnwindSafe(test.run));
    (outcome.unwrap_or_else(|_| Outcome::Failed("the harness panicked".into())), start.elapsed())
}
