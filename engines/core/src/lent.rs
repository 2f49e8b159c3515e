//! The parts of a process's memory that are read after its letters have left.

use crate::Span;

#[derive(Debug, Default)]
pub(crate) struct Lent {
    spans: Vec<Span>,
    /// From the first lent byte to the last. Most writes miss it, and so the spans are seldom sorted.
    hull: Span,
    /// Whether the spans are sorted, and neither overlap nor touch.
    is_merged: bool,
}

impl Lent {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    #[inline(always)]
    pub fn add(&mut self, span: Span) {
        let hull = if self.is_empty() { span } else { self.hull };
        let (start, end) = (hull.addr.min(span.addr), hull.end().max(span.end()));
        (self.hull, self.is_merged) = (Span { addr: start, len: end - start }, false);
        match self.spans.last_mut() {
            Some(last) if last.end() == span.addr => last.len += span.len,
            _ => self.spans.push(span),
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.spans.clear();
        self.hull = Span::default();
    }

    /// Whether `area` lies outside the hull. If not, it may still be clear.
    #[inline(always)]
    pub fn is_far_from(&self, area: Span) -> bool {
        !self.hull.overlaps(area)
    }

    pub fn covers(&mut self, span: Span) -> bool {
        self.within(span).first().is_some_and(|lent| lent.addr <= span.addr && span.end() <= lent.end())
    }

    /// The lent ranges that overlap `area`, in order.
    pub fn within(&mut self, area: Span) -> &[Span] {
        if self.is_far_from(area) {
            return &[];
        }
        if !std::mem::replace(&mut self.is_merged, true) {
            Span::merge(&mut self.spans);
        }
        let from = &self.spans[self.spans.partition_point(|lent| lent.end() <= area.addr)..];
        &from[..from.partition_point(|lent| lent.addr < area.end())]
    }

    /// Cuts `area` at the edges of the lent ranges, and says of each part whether it is lent.
    pub fn parts(&mut self, mut area: Span) -> impl Iterator<Item = (Span, bool)> {
        let mut lent = self.within(area);
        std::iter::from_fn(move || match lent {
            _ if area.len == 0 => None,
            [next, rest @ ..] if next.addr <= area.addr => {
                lent = rest;
                Some((area.take(next.end() - area.addr), true))
            }
            [next, ..] => Some((area.take(next.addr - area.addr), false)),
            [] => Some((area.take(area.len), false)),
        })
    }
}
