//! The optional report of bytes that one superstep both reads and writes.

use std::fmt;

use crate::queue::{List, Queue};
use crate::slots::Slots;
use crate::wire::{Kind, Run};
use crate::{Error, ErrorKind, Pid, Result, Span};

#[derive(Clone, Copy)]
struct Access {
    span: Span,
    writes: bool,
    /// Whether this process issued the request.
    own: bool,
    peer: Pid,
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let request = match (self.own, self.writes) {
            (true, false) => "a put or message to",
            (true, true) => "a get from",
            (false, false) => "a get by",
            (false, true) => "a put from",
        };
        write!(f, "{request} process {}", self.peer)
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
            accesses.extend(lane.list(list).iter().map(|own| Access {
                span: own.span(),
                writes,
                own: true,
                peer,
            }));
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
            accesses.extend(spans.map(|span| Access { span, writes: kind == Kind::Put, own: false, peer }));
        }
    }

    accesses.sort_unstable_by_key(|access| access.span.addr);
    // The read and the write that reach furthest among those seen.
    let mut furthest: [Option<Access>; 2] = [None, None];
    for access in accesses {
        if let Some(other) =
            furthest[usize::from(!access.writes)].filter(|other| other.span.overlaps(access.span))
        {
            let (read, write) = if access.writes { (other, access) } else { (access, other) };
            let shared = Span {
                addr: access.span.addr,
                len: access.span.end().min(other.span.end()) - access.span.addr,
            };
            let bytes = slots.describe_memory(shared);
            let text =
                format_args!("{bytes} are read by {read} and written by {write} in the same superstep");
            return Err(Error::new(ErrorKind::Conflict, text));
        }
        let same = &mut furthest[usize::from(access.writes)];
        if same.is_none_or(|same| same.span.end() < access.span.end()) {
            *same = Some(access);
        }
    }
    Ok(())
}
