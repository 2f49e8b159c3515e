//! Tells `lpfrun -timeout` where a process is.

use lpf_core::{Context, Meeting, Observer};
use lpf_job::Progress;

pub(super) struct Watch(pub Progress);

impl Observer for Watch {
    fn waiting(&mut self, cx: &Context) {
        self.0.waiting(cx.superstep());
    }

    fn met(&mut self, _: &mut Meeting) {}

    fn computing(&mut self, superstep: u64) {
        self.0.computing(superstep);
    }
}
