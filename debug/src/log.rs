//! Accesses that are cheap to add, and sorted only when somebody asks which one covers an address.
//!
//! Nothing here allocates or frees unless it says so, so it can be used under a lock that `free` takes.

use lpf_core::{Access, Span};

#[derive(Clone, Copy)]
struct Entry<T> {
    access: Access<T>,
    /// The highest end in its run up to here.
    reach: usize,
}

/// The first `sorted` entries form sorted runs, one for each bit of that number. So n additions and
/// questions, in any order, take O(n log² n), and the additions alone O(n).
pub struct Log<T> {
    entries: Vec<Entry<T>>,
    sorted: usize,
}

impl<T: Copy> Log<T> {
    /// It allocates.
    pub fn with_room(room: usize) -> Self {
        Self { entries: Vec::with_capacity(room), sorted: 0 }
    }

    /// Moves into the memory of `larger`, an empty log, which is left with this one's.
    pub fn move_into(&mut self, larger: &mut Self) {
        larger.entries.extend_from_slice(&self.entries);
        std::mem::swap(&mut self.entries, &mut larger.entries);
    }

    /// There is room for it, and its span is not empty.
    pub fn push(&mut self, access: Access<T>) {
        debug_assert!(self.entries.len() < self.entries.capacity());
        self.entries.push(Entry { access, reach: 0 });
    }

    pub fn iter(&self) -> impl Iterator<Item = Access<T>> {
        self.entries.iter().map(|entry| entry.access)
    }

    /// Any access that shares a byte with `span`.
    pub fn overlapping(&mut self, span: Span) -> Option<Access<T>> {
        let (mut end, mut found) = (self.entries.len(), None);
        let sorted = std::mem::replace(&mut self.sorted, end);
        while end > 0 {
            let start = end & (end - 1);
            let run = &mut self.entries[start..end];
            if end > sorted {
                sort(run);
            }
            let before_end = &run[..run.partition_point(|entry| entry.access.span.addr < span.end())];
            let first_to_reach = before_end.get(before_end.partition_point(|entry| entry.reach <= span.addr));
            found = found.or(first_to_reach.map(|entry| entry.access));
            end = start;
        }
        found.filter(|_| span.len > 0)
    }
}

fn sort<T>(run: &mut [Entry<T>]) {
    run.sort_unstable_by_key(|entry| entry.access.span.addr);
    let mut reach = 0;
    for entry in run {
        reach = reach.max(entry.access.span.end());
        entry.reach = reach;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_list_would() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut log, mut hits) = (Log::with_room(0), 0);
        let mut span = |longest| Span { addr: random.usize(..20_000), len: random.usize(1..longest) };
        for count in 0..1500 {
            log.move_into(&mut Log::with_room(count + 1));
            log.push(Access { span: span(if count % 100 == 0 { 300 } else { 8 }), writes: false, by: () });
            for asked in [span(20), span(20)].into_iter().filter(|_| count % 7 < 3) {
                let found = log.overlapping(asked);
                assert_eq!(found.is_some(), log.iter().any(|access| access.span.overlaps(asked)));
                assert!(found.is_none_or(|access| access.span.overlaps(asked)));
                hits += usize::from(found.is_some());
            }
        }
        assert!((200..1000).contains(&hits), "{hits} hits test only one side");
    }
}
