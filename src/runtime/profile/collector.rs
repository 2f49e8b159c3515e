//! Where the batches of one OS process end up.

use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use lpf_core::{Pid, print_line};
use lpf_job::{Owner, Settings, var};

use super::batch::{Batch, SectionId};
use super::clock::{Nanos, now};
use super::report::Report;
use super::trace::Trace;
use crate::runtime::{rank, startup_error};
use crate::{Error, Result};

static COLLECTOR: OnceLock<Result<Option<Collector>>> = OnceLock::new();

pub struct Collector {
    /// This OS process's number in the job.
    pub rank: Pid,
    owner: Owner,
    opened: Nanos,
    wants_report: bool,
    trace_path: Option<PathBuf>,
    sections: AtomicU64,
    store: Mutex<Store>,
}

enum Store {
    Output(Output),
    Kept(Spool),
}

impl Collector {
    /// The collector of this OS process, if the user has asked for a profile or a trace. `rank` counts where
    /// no `lpfrun` knows better.
    pub fn get(rank: Pid) -> Result<Option<&'static Self>> {
        let collector = COLLECTOR.get_or_init(|| Self::open(rank)).as_ref().map_err(Error::clone)?;
        Ok(collector.as_ref().filter(|collector| collector.owner.is_caller()))
    }

    fn open(rank: Pid) -> Result<Option<Self>> {
        // Threads outside the job read no other setting, and must not fail for a bad one.
        let ours = |name| env::var_os(name).filter(|_| [var::PROFILE, var::TRACE].contains(&name));
        let Settings { profile, trace, .. } = Settings::from_lookup(ours).map_err(startup_error)?;
        if !profile && trace.is_none() {
            return Ok(None);
        }
        let rank = match lpf_job::link().map_err(startup_error)? {
            Some(link) => link.rank(),
            // A child of one of the job's processes would overwrite the job's trace.
            None if env::var_os(var::JOB).is_some() || rank::is_taken() => return Ok(None),
            None => rank,
        };
        let opened = now();
        let store = match rank {
            0 => Store::Output(Output::open(profile, trace.clone(), opened)?),
            _ => Store::Kept(Spool::default()),
        };
        Ok(Some(Self {
            rank,
            owner: Owner::caller(),
            opened,
            wants_report: profile,
            trace_path: trace,
            sections: AtomicU64::new(0),
            store: Mutex::new(store),
        }))
    }

    pub(super) fn new_section(&self) -> SectionId {
        SectionId { rank: self.rank, number: self.sections.fetch_add(1, Relaxed) + 1 }
    }

    pub(super) fn accept(&self, batch: &Batch) {
        match &mut *self.store() {
            Store::Output(output) => output.add(batch),
            Store::Kept(spool) => spool.push(batch),
        }
    }

    pub(super) fn take_kept(&self) -> Option<Batch> {
        match &mut *self.store() {
            Store::Output(_) => None,
            Store::Kept(spool) => spool.pop(),
        }
    }

    /// Prints the profile so far, unless it has nothing new.
    pub(super) fn report(&self) {
        if let Store::Output(output) = &mut *self.store() {
            output.report();
        }
    }

    /// What is still kept comes from sections that the first OS process had no part in.
    fn end(&self) {
        self.report();
        let mut kept = std::iter::from_fn(|| self.take_kept()).peekable();
        if kept.peek().is_none() {
            return;
        }
        let own_path = self.trace_path.clone().map(|mut path| {
            path.as_mut_os_string().push(format!(".{}", self.rank));
            path
        });
        match Output::open(self.wants_report, own_path, self.opened) {
            Ok(mut output) => {
                kept.for_each(|batch| output.add(&batch));
                output.report();
            }
            Err(error) => print_line(error),
        }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn opened() -> Option<&'static Collector> {
    COLLECTOR.get().and_then(|_| Collector::get(0).ok()?)
}

/// Prints the profile as the OS process exits.
pub extern "C" fn end() {
    opened().inspect(|collector| collector.end());
}

/// Prints the profile before an end that may run no exit handlers.
pub fn report_now() {
    opened().inspect(|collector| collector.report());
}

struct Output {
    report: Option<Report>,
    has_news: bool,
    trace: Option<(PathBuf, Trace)>,
}

impl Output {
    fn open(wants_report: bool, trace_path: Option<PathBuf>, origin: Nanos) -> Result<Self> {
        let create = |path: PathBuf| match Trace::create(&path, origin) {
            Ok(trace) => Ok((path, trace)),
            Err(cause) => Err(startup_error(format_args!("cannot write the trace {path:?}: {cause}"))),
        };
        let trace = trace_path.map(create).transpose()?;
        Ok(Self { report: wants_report.then(Report::default), has_news: false, trace })
    }

    fn add(&mut self, batch: &Batch) {
        self.has_news = true;
        if let Some(report) = &mut self.report {
            report.add(batch);
        }
        // A full disk is no reason to end the program.
        if let Some((path, trace)) = &mut self.trace
            && let Err(cause) = trace.add(batch)
        {
            print_line(format_args!("the trace {path:?} ends here: {cause}"));
            self.trace = None;
        }
    }

    fn report(&mut self) {
        if let Some(report) = self.report.as_ref().filter(|_| std::mem::take(&mut self.has_news)) {
            print_line(report);
        }
    }
}

/// A stack of batches in a temporary file, each followed by its length.
#[derive(Default)]
struct Spool {
    file: Option<File>,
    len: u64,
    has_failed: bool,
}

impl Spool {
    fn push(&mut self, batch: &Batch) {
        let pushed = self.try_push(batch);
        self.check(pushed);
    }

    fn pop(&mut self) -> Option<Batch> {
        let popped = self.try_pop();
        self.check(popped)?
    }

    fn try_push(&mut self, batch: &Batch) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let mut bytes = postcard::to_stdvec(batch).map_err(io::Error::other)?;
        bytes.write_all(&(bytes.len() as u64).to_ne_bytes())?;
        file.write_all_at(&bytes, self.len)?;
        self.len += bytes.len() as u64;
        Ok(())
    }

    fn try_pop(&mut self) -> io::Result<Option<Batch>> {
        let mut len = [0; size_of::<u64>()];
        let (Some(file), Some(end)) = (&self.file, self.len.checked_sub(len.len() as u64)) else {
            return Ok(None);
        };
        file.read_exact_at(&mut len, end)?;
        let mut bytes = vec![0; u64::from_ne_bytes(len) as usize];
        self.len = end - bytes.len() as u64;
        file.read_exact_at(&mut bytes, self.len)?;
        postcard::from_bytes(&bytes).map(Some).map_err(io::Error::other)
    }

    fn check<T>(&mut self, result: io::Result<T>) -> Option<T> {
        if let Err(cause) = &result
            && !std::mem::replace(&mut self.has_failed, true)
        {
            let folder = env::temp_dir();
            print_line(format_args!(
                "the profile lacks supersteps that could not be kept in {folder:?}: {cause}"
            ));
        }
        result.ok()
    }
}
