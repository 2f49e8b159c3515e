//! What to do after a poll that found nothing: poll on, then yield, then sleep.

use std::time::{Duration, Instant};

use lpf_job::Spin;

/// Several round trips of any RDMA fabric.
const SPIN_FOR: Duration = Duration::from_micros(50);
/// An interrupt and a wake-up take tens of microseconds, so a wait must be far longer to afford them.
const YIELD_FOR: Duration = Duration::from_millis(2);
/// How often a process that waits asks whether its peers are alive.
pub const CHECK_EVERY: Duration = Duration::from_secs(1);

pub enum Next {
    Poll,
    Sleep,
    CheckPeers,
}

/// One wait.
pub struct Wait {
    spin: Spin,
    since: Option<Instant>,
    check_at: Duration,
}

impl Wait {
    pub fn new(spin: Spin) -> Self {
        Self { spin, since: None, check_at: CHECK_EVERY }
    }

    pub fn pause(&mut self) -> Next {
        let waited = self.since.get_or_insert_with(Instant::now).elapsed();
        match self.spin {
            _ if waited >= self.check_at => {
                self.check_at = waited + CHECK_EVERY;
                return Next::CheckPeers;
            }
            Spin::Fast if waited < SPIN_FOR => {}
            Spin::Pause if waited < SPIN_FOR => std::hint::spin_loop(),
            Spin::Fast | Spin::Pause | Spin::Yield if waited < YIELD_FOR => std::thread::yield_now(),
            _ => return Next::Sleep,
        }
        Next::Poll
    }
}
