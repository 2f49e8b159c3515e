//! Chooses the ranges that a sync attaches to the window.
//!
//! Open MPI rejects attachments that share a page. Attaching across the gap between two such ranges would put
//! memory under the window that nobody lent and anybody may free, so one of the two is left out.

use std::cmp::Reverse;

use lpf_core::{Loan, Span};

use crate::Result;
use crate::tuning::ATTACHMENTS;

#[derive(Default)]
pub struct Attachments {
    /// Each with its displacement in the window.
    attached: Vec<(Span, u64)>,
    candidates: Vec<Span>,
}

impl Attachments {
    pub fn is_empty(&self) -> bool {
        self.attached.is_empty()
    }

    /// Attaches the longest runs of lent bytes that can be added. `attach` returns the displacement.
    pub fn cover(&mut self, loans: &[Loan], mut attach: impl FnMut(Span) -> Result<u64>) -> Result {
        self.candidates.clear();
        self.candidates.extend(loans.iter().map(|loan| loan.span));
        Span::merge(&mut self.candidates);
        self.candidates.sort_unstable_by_key(|run| Reverse(run.len));
        for &run in &self.candidates {
            if self.attached.len() == ATTACHMENTS {
                break;
            }
            if !self.attached.iter().any(|&(other, _)| pages(other).overlaps(pages(run))) {
                self.attached.push((run, attach(run)?));
            }
        }
        Ok(())
    }

    /// Where peers find `bytes`, if one attachment holds them all.
    pub fn displacement(&self, bytes: Span) -> Option<u64> {
        let holds = |(run, _): &&(Span, u64)| run.addr <= bytes.addr && bytes.end() <= run.end();
        self.attached.iter().find(holds).map(|(run, start)| start + (bytes.addr - run.addr) as u64)
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Span> {
        self.attached.drain(..).map(|(run, _)| run)
    }
}

fn pages(bytes: Span) -> Span {
    let page = rustix::param::page_size();
    let addr = bytes.addr - bytes.addr % page;
    Span { addr, len: bytes.end().next_multiple_of(page) - addr }
}

#[cfg(test)]
mod tests {
    use lpf_core::Anchor;

    use super::*;

    /// Lends ranges given in quarters of a page, and returns all that is attached then.
    fn cover(attachments: &mut Attachments, ranges: &[(usize, usize)]) -> Vec<Span> {
        let loans: Vec<_> = ranges
            .iter()
            .map(|&range| Loan { peer: 1, span: quarters(range), key: 0, anchor: Anchor::NONE })
            .collect();
        attachments.cover(&loans, |run| Ok(run.addr as u64)).unwrap();
        attachments.attached.iter().map(|&(run, _)| run).collect()
    }

    fn quarters((start, end): (usize, usize)) -> Span {
        let quarter = rustix::param::page_size() / 4;
        Span { addr: start * quarter, len: (end - start) * quarter }
    }

    #[test]
    fn ranges_that_overlap_or_touch_are_merged_but_no_gap_is_covered() {
        let attached =
            cover(&mut Attachments::default(), &[(8, 13), (1, 6), (2, 3), (5, 8), (14, 17), (20, 22)]);
        assert_eq!(attached, [(1, 13), (20, 22)].map(quarters));
    }

    #[test]
    fn replies_use_what_the_requests_attached_and_never_overlap_it() {
        let mut attachments = Attachments::default();
        cover(&mut attachments, &[(4, 12)]);
        assert_eq!(cover(&mut attachments, &[(5, 7), (10, 16), (20, 24)]), [(4, 12), (20, 24)].map(quarters));
        assert_eq!(attachments.displacement(quarters((5, 7))), Some(quarters((5, 7)).addr as u64));
        assert_eq!(attachments.displacement(quarters((10, 16))), None);
    }

    #[test]
    fn the_longest_ranges_get_the_few_attachments() {
        let ranges: Vec<_> = (1..=200).map(|n| (1000 * n, 1000 * n + n)).collect();
        let longest: Vec<_> = ranges.iter().rev().take(ATTACHMENTS).copied().map(quarters).collect();
        assert_eq!(cover(&mut Attachments::default(), &ranges), longest);
    }
}
