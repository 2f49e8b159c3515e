//! One process's record of its supersteps, and the exchanges in which the records come together.

use std::collections::BTreeMap;

use lpf_core::{Context, Meeting, Occasion, Pid, Traffic};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::batch::{Batch, Heading, SectionId, Step, Visit, Who};
use super::clock::{self, Bracket, Nanos, now};
use super::collector::Collector;
use super::thread::{self, Stay};

/// A batch has about this many visits, which bounds the memory of every process.
const VISITS_PER_BATCH: usize = 1 << 15;
const STEPS_PER_BATCH: (usize, usize) = (8, 1024);

/// One process's side of a batch.
#[derive(Serialize, Deserialize)]
struct Log {
    who: Who,
    /// The exchanges before and after the visits.
    brackets: [Bracket; 2],
    visits: Vec<Visit>,
}

/// What a process's requests did to a peer in one superstep of the batch: index, bytes sent, bytes fetched.
type Dealing = (usize, u64, u64);

pub struct Recorder {
    collector: &'static Collector,
    /// A hook's own context is no section: only what is nested in it is recorded.
    is_hook: bool,
    /// The open sections, innermost last. Only process 0 knows their numbers.
    sections: Vec<SectionId>,
    stay: Option<Stay>,
    /// The OS process of process 0.
    leader_rank: Pid,

    start: Nanos,
    /// It outlasts a sync that fails, so that the wait in there does not pass for computing.
    arrival: Option<Nanos>,
    superstep: u64,
    collective: Option<&'static str>,
    traffic: Vec<Traffic>,

    log: Log,
    dealings: BTreeMap<Pid, Vec<Dealing>>,
    /// Only on process 0.
    headings: Vec<Heading>,
}

impl Recorder {
    /// `None` while recording is paused.
    pub fn new(collector: &'static Collector, who: Who, is_hook: bool) -> Option<Self> {
        (is_hook || !super::IS_PAUSED.load(super::Relaxed)).then(|| Self {
            collector,
            is_hook,
            sections: Vec::new(),
            stay: None,
            leader_rank: 0,
            start: 0,
            arrival: None,
            superstep: 0,
            collective: None,
            traffic: Vec::new(),
            log: Log { who, brackets: Default::default(), visits: Vec::new() },
            dealings: BTreeMap::new(),
            headings: Vec::new(),
        })
    }

    pub fn waiting(&mut self, cx: &Context) {
        if self.arrival.is_none() {
            (self.arrival, self.superstep) = (Some(now()), cx.superstep());
        }
        self.collective = cx.collective();
        self.traffic.clear();
        self.traffic.extend(cx.traffic().filter(|traffic| traffic.peer != cx.pid()));
    }

    pub fn met(&mut self, meeting: &mut Meeting) {
        let end = now();
        let arrival = self.arrival.take().unwrap_or(end);
        let Some(&section) = self.sections.last() else {
            if meeting.occasion == if self.is_hook { Occasion::Nesting } else { Occasion::Start } {
                self.begin(meeting);
            }
            return;
        };
        self.record(meeting, section, arrival, end);
        self.start = end;
        match meeting.occasion {
            Occasion::Nesting => self.open_section(meeting),
            Occasion::Leaving => drop(self.sections.pop()),
            Occasion::Start | Occasion::Sync => {}
        }
        let steps_per_batch = VISITS_PER_BATCH / meeting.context().nprocs() as usize;
        if self.sections.is_empty() {
            self.finish(meeting);
        } else if self.log.visits.len() >= steps_per_batch.clamp(STEPS_PER_BATCH.0, STEPS_PER_BATCH.1) {
            self.hand_in(meeting);
            // Process 0 has had work to do, and must not seem late for it.
            meeting.exchange(&[]);
            self.start = now();
        }
    }

    fn begin(&mut self, meeting: &mut Meeting) {
        self.stay = Some(Stay::begin());
        self.open_section(meeting);
        self.leader_rank = announce(meeting, self.collector.rank);
        self.log.brackets[1] = Bracket::around(|| drop(meeting.exchange(&[])));
        self.start = now();
    }

    fn open_section(&mut self, meeting: &Meeting) {
        let leads = meeting.context().pid() == 0;
        self.sections.push(if leads { self.collector.new_section() } else { SectionId::default() });
    }

    fn record(&mut self, meeting: &Meeting, section: SectionId, arrival: Nanos, end: Nanos) {
        let thread::Notes { label, away } = thread::take_notes();
        let mut visit = Visit { start: self.start, arrival, end, away, label, ..Visit::default() };
        if meeting.occasion == Occasion::Sync {
            for &Traffic { peer, sent, fetched } in &self.traffic {
                (visit.sent, visit.received) = (visit.sent + sent, visit.received + fetched);
                self.dealings.entry(peer).or_default().push((self.log.visits.len(), sent, fetched));
            }
        }
        self.log.visits.push(visit);
        if meeting.context().pid() == 0 {
            let ending = match meeting.occasion {
                Occasion::Leaving if meeting.context().fault().is_some() => Some("failure of the section"),
                Occasion::Leaving => Some("end of the section"),
                Occasion::Nesting => Some("start of a nested section"),
                Occasion::Start | Occasion::Sync => self.collective,
            };
            self.headings.push(Heading {
                section,
                superstep: self.superstep,
                ending: ending.map(Into::into),
            });
        }
    }

    /// Gives the collector of process 0 all that has been recorded.
    fn hand_in(&mut self, meeting: &mut Meeting) {
        for (_, dealings) in exchange(meeting, std::mem::take(&mut self.dealings)) {
            for (index, sent, fetched) in dealings {
                let visit = &mut self.log.visits[index];
                (visit.sent, visit.received) = (visit.sent + fetched, visit.received + sent);
            }
        }
        // Right after another exchange, so that nobody is long in coming.
        self.log.brackets = [self.log.brackets[1], Bracket::around(|| drop(meeting.exchange(&[])))];
        let log = Log { visits: std::mem::take(&mut self.log.visits), ..self.log };
        let logs = exchange(meeting, [(0, log)]);
        if logs.is_empty() {
            return;
        }
        let steps = self.headings.drain(..).map(|heading| Step { heading, visits: Vec::new() }).collect();
        let mut batch = Batch { members: Vec::new(), steps };
        for (_, log) in logs {
            batch.members.push(log.who);
            let convert = clock::conversion(log.brackets, self.log.brackets);
            for (step, mut visit) in batch.steps.iter_mut().zip(log.visits) {
                visit.retime(&convert);
                step.visits.push(visit);
            }
        }
        self.collector.accept(&batch);
    }

    fn finish(&mut self, meeting: &mut Meeting) {
        self.hand_in(meeting);
        self.pass_on_kept_batches(meeting);
        let Some(stay) = self.stay.take() else { return };
        // Once the others know of a failure, any of them may end the job.
        if meeting.context().fault().is_some() {
            if meeting.context().pid() == 0 && stay.is_outermost() {
                self.collector.report();
            }
            meeting.exchange(&[]);
        }
        stay.end();
    }

    /// Batches only move to lower ranks, so this ends.
    fn pass_on_kept_batches(&mut self, meeting: &mut Meeting) {
        loop {
            let kept = if self.collector.rank > self.leader_rank { self.collector.take_kept() } else { None };
            let arrived = exchange(meeting, kept.map(|batch| (0, (self.log.brackets[1], batch))));
            let is_over = arrived.is_empty();
            for (_, (bracket, mut batch)) in arrived {
                let offset = bracket.offset_to(self.log.brackets[1]);
                let visits = batch.steps.iter_mut().flat_map(|step| &mut step.visits);
                visits.for_each(|visit| visit.retime(|time| time + offset));
                self.collector.accept(&batch);
            }
            if announce(meeting, is_over) {
                return;
            }
        }
    }
}

fn exchange<T: Serialize + DeserializeOwned>(
    meeting: &mut Meeting,
    values: impl IntoIterator<Item = (Pid, T)>,
) -> Vec<(Pid, T)> {
    let encode = |(peer, value)| (peer, postcard::to_stdvec(&value).expect("a record is plain data"));
    let encoded: Vec<_> = values.into_iter().map(encode).collect();
    let letters: Vec<_> = encoded.iter().map(|(peer, bytes)| (*peer, bytes.as_slice())).collect();
    let decode = |(peer, bytes): (_, Vec<u8>)| (peer, postcard::from_bytes(&bytes).expect("a peer's record"));
    meeting.exchange(&letters).into_iter().map(decode).collect()
}

/// The value of process 0.
fn announce<T: Copy + Serialize + DeserializeOwned>(meeting: &mut Meeting, value: T) -> T {
    let audience = if meeting.context().pid() == 0 { meeting.context().nprocs() } else { 0 };
    exchange(meeting, (0..audience).map(|pid| (pid, value)))[0].1
}
