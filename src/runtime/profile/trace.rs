//! The trace: a JSON array of Chrome's trace events, which Perfetto opens.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;
use serde_json::json;

use super::batch::{Batch, Step, Who};
use super::clock::Nanos;

/// Written after every batch and overwritten by the next, so that a job that is killed leaves a valid file.
const CLOSING: &[u8] = b"\n]\n";
/// All tracks are shown as the threads of one process, since viewers give the ids 0 a meaning of their own.
const JOB: u32 = 1;

/// A complete event. Its times are in microseconds.
#[derive(Serialize)]
struct Slice<'a> {
    name: &'a str,
    ph: &'static str,
    pid: u32,
    tid: usize,
    ts: f64,
    dur: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    args: Option<Details<'a>>,
}

#[derive(Serialize)]
struct Details<'a> {
    section: &'a str,
    superstep: u64,
    sent: u64,
    received: u64,
    h: u64,
    last: &'a str,
}

pub struct Trace {
    file: File,
    /// Where the closing starts.
    end: u64,
    origin: Nanos,
    tracks: BTreeMap<Who, usize>,
}

impl Trace {
    pub fn create(path: &Path, origin: Nanos) -> io::Result<Self> {
        let name = json!({"name": "process_name", "ph": "M", "pid": JOB, "args": {"name": "lpf"}});
        let (file, opening) = (File::create(path)?, format!("[\n{name}"));
        file.write_all_at(&[opening.as_bytes(), CLOSING].concat(), 0)?;
        Ok(Self { file, end: opening.len() as u64, origin, tracks: BTreeMap::new() })
    }

    /// After an error the file holds the batches before this one.
    pub fn add(&mut self, batch: &Batch) -> io::Result<()> {
        self.append(batch).inspect_err(|_| {
            // Both only take back space. Should they fail too, the caller's message still holds.
            let _ = self.file.set_len(self.end + CLOSING.len() as u64);
            let _ = self.file.write_all_at(CLOSING, self.end);
        })
    }

    fn append(&mut self, batch: &Batch) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, &self.file);
        out.seek(SeekFrom::Start(self.end))?;
        let mut members = Vec::new();
        for &who in &batch.members {
            let unused = self.tracks.len() + 1;
            let (track, name) = (*self.tracks.entry(who).or_insert(unused), who.to_string());
            if track == unused {
                let args = json!({"name": name});
                put(
                    &mut out,
                    json!({"name": "thread_name", "ph": "M", "pid": JOB, "tid": track, "args": args}),
                )?;
            }
            members.push((track, name));
        }
        batch.steps.iter().try_for_each(|step| put_step(&mut out, step, &members, self.origin))?;
        out.write_all(CLOSING)?;
        // A device such as /dev/null stays at position 0.
        self.end = out.stream_position()?.saturating_sub(CLOSING.len() as u64);
        Ok(())
    }
}

fn put_step(out: &mut impl Write, step: &Step, members: &[(usize, String)], origin: Nanos) -> io::Result<()> {
    let ((last_pid, last), h, names) = (step.last(), step.h(), step.names());
    let (section, superstep) = (&step.heading.section.to_string(), step.heading.superstep);
    for (visit, &(tid, _)) in step.visits.iter().zip(members) {
        let mut slice = |name: &str, start: Nanos, end: Nanos, args| {
            let (ts, dur) = ((start - origin) as f64 / 1e3, (end - start) as f64 / 1e3);
            if end > start { put(out, Slice { name, ph: "X", pid: JOB, tid, ts, dur, args }) } else { Ok(()) }
        };
        let (sent, received, release) = (visit.sent, visit.received, visit.release(last.arrival));
        let details = Details { section, superstep, sent, received, h, last: &members[last_pid].1 };
        slice(names(visit).as_deref().unwrap_or("superstep"), visit.start, visit.end, Some(details))?;
        slice("computing", visit.start, visit.arrival, None)?;
        slice("waiting", visit.arrival, release, None)?;
        slice("communicating", release, visit.end, None)?;
    }
    Ok(())
}

fn put(out: &mut impl Write, event: impl Serialize) -> io::Result<()> {
    out.write_all(b",\n")?;
    Ok(serde_json::to_writer(out, &event)?)
}
