//! When the inner transport prefers a loan, in a form that every thread may consult.

use lpf_core::{Loan, Span, Transport};

#[derive(Clone, Copy)]
pub struct Lending {
    /// The shortest transfer that is lent.
    from: usize,
    /// The same, once its letter has passed `full_letter` bytes.
    in_bulk_from: usize,
    full_letter: usize,
}

impl Lending {
    /// Asks `inner` about each power of two.
    pub fn of(inner: &dyn Transport) -> Self {
        let (peer, full_letter) = ((inner.pid() + 1) % inner.nprocs(), inner.limits().letter);
        let shortest_after = |earlier: usize| {
            let mut lengths = (Loan::MIN_LEN.ilog2()..=Loan::MAX_LEN.ilog2()).map(|power| 1 << power);
            lengths.find(|&len| inner.prefers_loan(peer, Span { addr: 0, len }, earlier + len))
        };
        let [from, in_bulk_from] =
            [0, full_letter].map(|earlier| shortest_after(earlier).unwrap_or(usize::MAX));
        Self { from, in_bulk_from, full_letter }
    }

    pub fn prefers_loan(&self, source: Span, volume: usize) -> bool {
        source.len >= if volume > self.full_letter { self.in_bulk_from } else { self.from }
    }
}
