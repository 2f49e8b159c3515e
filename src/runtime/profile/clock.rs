//! Time, and how that of one process is put on the clock of another.
#![allow(unsafe_code)]

use serde::{Deserialize, Serialize};

pub type Nanos = i64;

/// The processes of a host share this clock, which `Instant` would hide from them.
pub fn now() -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the place is writable, and this clock always exists. rustix's own call crashes under valgrind.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}

/// When a process entered an exchange and when it came out. At some instant all were inside.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bracket(Nanos, Nanos);

impl Bracket {
    pub fn around(exchange: impl FnOnce()) -> Self {
        let entry = now();
        exchange();
        Self(entry, now())
    }

    /// What to add to this process's times to get those of the other. Clocks that can be the same count as
    /// the same, so that nothing is estimated on one host.
    pub fn offset_to(self, other: Self) -> Nanos {
        let (least, most) = (other.0 - self.1, other.1 - self.0);
        if (least..=most).contains(&0) { 0 } else { least.midpoint(most) }
    }
}

/// Converts the times between two exchanges from the clock of `own` to that of `other`, which may drift.
pub fn conversion(own: [Bracket; 2], other: [Bracket; 2]) -> impl Fn(Nanos) -> Nanos {
    let [before, after] = [0, 1].map(|index| own[index].offset_to(other[index]));
    let drift = (after - before) as f64 / (own[1].1 - own[0].1).max(1) as f64;
    move |time| time + before + ((time - own[0].1) as f64 * drift) as Nanos
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROOT: [Bracket; 2] = [Bracket(1000, 1100), Bracket(1_001_000, 1_001_100)];

    #[test]
    fn a_shared_clock_is_left_alone() {
        let convert = conversion([Bracket(1090, 1500), Bracket(900_000, 1_001_010)], ROOT);
        assert_eq!(convert(5000), 5000);
    }

    #[test]
    fn another_clock_is_shifted_and_its_drift_removed() {
        let theirs = |time: Nanos| 7_000_000_000 + time + time / 100;
        let convert = conversion(ROOT.map(|root| Bracket(theirs(root.0), theirs(root.1))), ROOT);
        for time in [1100, 400_000, 1_001_000] {
            assert!(convert(theirs(time)).abs_diff(time) <= 2, "{time}: {}", convert(theirs(time)));
        }
    }
}
