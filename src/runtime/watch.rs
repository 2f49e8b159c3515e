//! Who hears of a section's supersteps: `lpfrun -timeout`, and the profile.

use std::hash::{DefaultHasher, Hash, Hasher};

use lpf_core::{Context, Meeting, Observer, Tokens};
use lpf_job::{Engine, Progress, Settings, var};

use super::profile::{Collector, Recorder, Who};
use super::startup_error;
use crate::Result;

struct Watch {
    progress: Option<Progress>,
    recorder: Option<Recorder>,
}

impl Watch {
    fn attach(self, core: &mut Context) {
        if self.progress.is_some() || self.recorder.is_some() {
            core.observe(Box::new(self));
        }
    }
}

impl Observer for Watch {
    fn waiting(&mut self, cx: &Context) {
        self.recorder.iter_mut().for_each(|recorder| recorder.waiting(cx));
        self.progress.inspect(|progress| progress.waiting(cx.superstep()));
    }

    fn met(&mut self, meeting: &mut Meeting) {
        self.recorder.iter_mut().for_each(|recorder| recorder.met(meeting));
    }

    fn computing(&mut self, superstep: u64) {
        self.progress.inspect(|progress| progress.computing(superstep));
    }
}

/// Watches the job's process `pid`. All processes of the section call this as it starts.
pub(super) fn job_process(core: &mut Context, pid: u32, progress: Option<Progress>) {
    // The job has opened the collector, or it would not have started.
    let collector = Collector::get(0).ok().flatten();
    let recorder = collector.and_then(|collector| Recorder::new(collector, Who::Process(pid), false));
    Watch { progress, recorder }.attach(core);
}

/// What every thread of a team outside the job calls as its section starts.
pub(crate) fn own_threads() -> Result<impl Fn(&mut Context) + Sync> {
    let collector = Collector::get(0)?;
    Ok(move |core: &mut Context| {
        let who = |collector: &Collector| Who::Thread { rank: collector.rank, pid: core.pid() };
        let recorder = collector.and_then(|collector| Recorder::new(collector, who(collector), false));
        Watch { progress: None, recorder }.attach(core);
    })
}

/// Readies the context in which a hook's sections are nested. All its processes call this, and first run
/// `prepare` with the settings that they agree on. After an error the context has been left.
pub fn open_hook<T>(
    core: &mut Context,
    prepare: impl FnOnce(&mut crate::Context, &Settings) -> Result<T>,
) -> Result<T> {
    let (pid, is_threads) = (core.pid(), core.engine() == Engine::Pthread.name());
    let agree = |cx: &mut crate::Context| {
        let settings = Settings::get().map_err(startup_error)?;
        let collector = Collector::get(if is_threads { 0 } else { pid })?;
        let mut terms = DefaultHasher::new();
        (collector.is_some(), settings.probe_seconds.to_bits()).hash(&mut terms);
        if cx.core().sync_if_agreed(terms.finish())? == Tokens::Differed {
            let names = [var::PROBE_SECONDS, var::PROFILE, var::TRACE].join(", ");
            return Err(startup_error(format_args!("the processes differ in one of {names}")));
        }
        Ok((collector, prepare(cx, settings)?))
    };
    let inner = core.begin_nested("the start of a hook");
    let agreed =
        inner.and_then(|inner| crate::Context::section(inner, agree, |inner| core.end_nested(inner)));
    let (collector, value) = agreed.inspect_err(|_| drop(core.leave()))?;
    let who = |rank| if is_threads { Who::Thread { rank, pid } } else { Who::Process(rank) };
    let recorder = collector.and_then(|collector| Recorder::new(collector, who(collector.rank), true));
    Watch { progress: None, recorder }.attach(core);
    Ok(value)
}
