//! Tells `lpfrun -timeout` where a process is.

use lpf_core::Observer;
use lpf_job::Progress;

pub(super) struct Watch(pub Progress);

impl Observer for Watch {
    fn waiting(&mut self, superstep: u64) {
        self.0.waiting(superstep);
    }

    fn computing(&mut self, superstep: u64) {
        self.0.computing(superstep);
    }
}
