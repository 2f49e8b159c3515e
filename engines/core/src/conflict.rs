//! The optional report of bytes that one superstep both reads and writes.

use std::fmt;

use crate::lanes::List;
use crate::queue::Queue;
use crate::slots::Slots;
use crate::wire::{Kind, Run};
use crate::{Error, ErrorKind, Pid, Result, Span};

/// Memory that a request reads or writes.
#[derive(Clone, Copy, Debug)]
pub struct Access<T> {
    /// The bytes.
    pub span: Span,
    /// Otherwise it reads them.
    pub writes: bool,
    /// The request.
    pub by: T,
}

/// Bytes that one request reads and another, or the same, writes.
#[derive(Clone, Copy, Debug)]
pub struct Conflict<T> {
    /// The bytes that the two share.
    pub shared: Span,
    /// The reader.
    pub read: Access<T>,
    /// The writer.
    pub write: Access<T>,
}

impl<T: Copy> Conflict<T> {
    /// The one at the lowest address, in O(n log n).
    pub fn find(mut accesses: Vec<Access<T>>) -> Option<Self> {
        accesses.sort_unstable_by_key(|access| access.span.addr);
        // The read and the write that reach furthest among those seen.
        let mut furthest: [Option<Access<T>>; 2] = [None, None];
        for access in accesses {
            let Access { span, writes, .. } = access;
            if let Some(other) = furthest[usize::from(!writes)].filter(|other| other.span.overlaps(span)) {
                let (read, write) = if writes { (other, access) } else { (access, other) };
                let shared = Span { addr: span.addr, len: span.end().min(other.span.end()) - span.addr };
                return Some(Self { shared, read, write });
            }
            let same = &mut furthest[usize::from(writes)];
            if same.is_none_or(|same| same.span.end() < span.end()) {
                *same = Some(access);
            }
        }
        None
    }
}

#[derive(Clone, Copy)]
struct Party {
    /// Whether this process issued the request.
    own: bool,
    peer: Pid,
}

impl fmt::Display for Access<Party> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let request = match (self.by.own, self.writes) {
            (true, false) => "a put or message to",
            (true, true) => "a get from",
            (false, false) => "a get by",
            (false, true) => "a put from",
        };
        write!(f, "{request} process {}", self.by.peer)
    }
}

/// Compares, by address, everything that the queue and the peers' letters read and write here.
pub(crate) fn check<'a>(
    queue: &Queue,
    slots: &Slots,
    letters: impl Iterator<Item = (Pid, &'a [u8])>,
) -> Result {
    let mut accesses = Vec::new();
    for (peer, lane) in queue.lanes() {
        for (list, writes) in [(List::Sends, false), (List::Gets, true), (List::Expects, true)] {
            let places = lane.tape(list).runs().flat_map(|queued| queued.places());
            accesses.extend(places.map(|(_, span)| Access { span, writes, by: Party { own: true, peer } }));
        }
    }
    for (peer, mut letter) in letters {
        while let Some(run) = Run::take(&mut letter) {
            let kind = run.target.kind();
            // A bad slot or range is reported when the request lands.
            let Some(slot) = slots.get(run.target.slot()).filter(|_| matches!(kind, Kind::Put | Kind::Get))
            else {
                continue;
            };
            let spans = run.items().filter_map(|(offset, _)| slot.area.get(offset, run.len));
            accesses.extend(spans.map(|span| Access {
                span,
                writes: kind == Kind::Put,
                by: Party { own: false, peer },
            }));
        }
    }
    let Some(Conflict { shared, read, write }) = Conflict::find(accesses) else { return Ok(()) };
    let bytes = slots.describe_memory(shared);
    let text = format_args!("{bytes} are read by {read} and written by {write} in the same superstep");
    Err(Error::new(ErrorKind::Conflict, text))
}
