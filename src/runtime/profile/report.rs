//! The profile: sums for each process, and the costliest supersteps.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::batch::{Batch, Heading, Step, Who};
use super::clock::Nanos;

const COSTLIEST_SHOWN: usize = 10;

#[derive(Default)]
struct Sums {
    computing: Nanos,
    waiting: Nanos,
    communicating: Nanos,
    sent: u64,
    received: u64,
    times_last: u64,
}

struct Costly {
    time: Nanos,
    heading: Heading,
    h: u64,
    last: Who,
    /// After the first.
    late_by: Nanos,
    name: Option<String>,
}

#[derive(Default)]
pub struct Report {
    supersteps: u64,
    processes: BTreeMap<Who, Sums>,
    /// By descending time.
    costliest: Vec<Costly>,
}

impl Report {
    pub fn add(&mut self, batch: &Batch) {
        let last: Vec<_> = batch.steps.iter().map(Step::last).collect();
        for (pid, &who) in batch.members.iter().enumerate() {
            let sums = self.processes.entry(who).or_default();
            for (step, &(last_pid, last)) in batch.steps.iter().zip(&last) {
                let visit = &step.visits[pid];
                let release = visit.release(last.arrival);
                sums.computing += visit.computing();
                sums.waiting += release - visit.arrival;
                sums.communicating += visit.end - release;
                sums.sent += visit.sent;
                sums.received += visit.received;
                sums.times_last += u64::from(pid == last_pid);
            }
        }
        self.supersteps += batch.steps.len() as u64;
        batch.steps.iter().for_each(|step| self.rank(step, &batch.members));
    }

    fn rank(&mut self, step: &Step, members: &[Who]) {
        let time = step.visits.iter().map(|visit| visit.end - visit.start).max().unwrap_or(0);
        let place = self.costliest.partition_point(|costly| costly.time >= time);
        if place == COSTLIEST_SHOWN {
            return;
        }
        let (pid, last) = step.last();
        let late_by = step.visits.iter().map(|visit| last.arrival - visit.arrival).max().unwrap_or(0);
        let (heading, name) = (step.heading.clone(), step.names()(last));
        self.costliest
            .insert(place, Costly { time, heading, h: step.h(), last: members[pid], late_by, name });
        self.costliest.truncate(COSTLIEST_SHOWN);
    }
}

fn duration(time: Nanos) -> Duration {
    Duration::from_nanos(time.max(0).unsigned_abs())
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.processes.keys().map(|who| who.to_string().len()).max().unwrap_or(0).max(9);
        writeln!(f, "profile of {} supersteps", self.supersteps)?;
        writeln!(
            f,
            "  {:width$}  computing    waiting  communicating      bytes sent  bytes received  came last",
            ""
        )?;
        for (who, sums) in &self.processes {
            let Sums { sent, received, times_last, .. } = sums;
            let [computing, waiting, communicating] =
                [sums.computing, sums.waiting, sums.communicating].map(duration);
            write!(
                f,
                "  {:width$}  {computing:>9.2?}  {waiting:>9.2?}  {communicating:>13.2?}",
                who.to_string()
            )?;
            writeln!(f, "  {sent:>14}  {received:>14}  {times_last:>9}")?;
        }
        writeln!(f, "  costliest supersteps:")?;
        write!(
            f,
            "  section  superstep       time     h in bytes  {:width$}    late by  label",
            "came last"
        )?;
        for Costly { time, heading, h, last, late_by, name } in &self.costliest {
            let (section, superstep) = (heading.section.to_string(), heading.superstep);
            write!(f, "\n  {section:>7}  {superstep:>9}  {:>9.2?}  {h:>13}", duration(*time))?;
            write!(f, "  {:width$}  {:>9.2?}", last.to_string(), duration(*late_by))?;
            if let Some(name) = name {
                // A label must not act on the terminal, or pass for another line.
                let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
                write!(f, "  {}", name.chars().map(shown).collect::<String>())?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::batch::{SectionId, Visit};
    use super::*;

    #[test]
    fn time_is_split_at_the_last_arrival_and_only_the_costliest_are_kept() {
        let step = |superstep: u64| {
            let ms = |count: Nanos| count * 1_000_000;
            let late = ms(10 + superstep as Nanos);
            let early = Visit { arrival: ms(3), away: ms(1), end: late + ms(4), sent: 5, ..Visit::default() };
            let label = Some("a\nb".into());
            let slow = Visit { arrival: late, end: late + ms(1), received: 7, label, ..Visit::default() };
            let heading = Heading { section: SectionId { rank: 2, number: 1 }, superstep, ending: None };
            Step { heading, visits: vec![early, slow] }
        };
        let mut report = Report::default();
        report.add(&Batch {
            members: vec![Who::Process(2), Who::Process(3)],
            steps: (0..20).map(step).collect(),
        });
        let text = report.to_string();
        let lines: Vec<_> =
            text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert_eq!(lines[2], "process 2 40.00ms 330.00ms 80.00ms 100 0 0");
        assert_eq!(lines[3], "process 3 390.00ms 0.00ns 20.00ms 0 140 20");
        assert_eq!(lines[6], r"1@2 19 33.00ms 7 process 3 26.00ms a\nb");
        assert_eq!(lines[15..], [r"1@2 10 24.00ms 7 process 3 17.00ms a\nb"]);
    }
}
