//! The checks at a sync. They take an exchange of their own, before any data moves.

use std::collections::BTreeMap;

use lpf_core::{Access, Capacities, Conflict, Context, Pid, SlotChanges, SlotId, Span};
use serde::{Deserialize, Serialize};

use crate::layer::State;
use crate::requests::{Aimed, Volley};
use crate::{Finding, Site};

/// What one process tells another.
#[derive(Serialize, Deserialize)]
struct Statement<'a> {
    capacities: Capacities,
    changes: SlotChanges,
    /// The global slots to activate, with their sizes.
    new_slots: Vec<(u64, usize)>,
    /// Those aimed at the reader.
    #[serde(borrow)]
    requests: Volley<'a>,
}

/// What holds in the next superstep.
pub struct Agreed {
    pub capacities: Capacities,
    /// Of each newly active slot, on each process.
    pub sizes: BTreeMap<SlotId, Vec<usize>>,
}

/// Collective. `None` means that the context has failed, which the sync goes on to report.
///
/// A process that finds a violation never enters the sync proper, so no other gets through it either.
pub fn check(cx: &mut Context, state: &State) -> Result<Option<Agreed>, String> {
    let Some(letters) = exchange(cx, state) else { return Ok(None) };
    let statements: Vec<Statement> = letters
        .iter()
        .map(|(_, bytes)| postcard::from_bytes(bytes).expect("the peers run the same library"))
        .collect();

    check_slots(cx, &statements)?;
    check_capacity(state, &statements)?;
    check_conflicts(cx, state, &statements)?;

    let mut agreed = Agreed { capacities: cx.capacities(), sizes: BTreeMap::new() };
    for Statement { capacities, new_slots, .. } in statements {
        agreed.capacities.slots = agreed.capacities.slots.min(capacities.slots);
        agreed.capacities.requests = agreed.capacities.requests.min(capacities.requests);
        for (slot, size) in new_slots {
            agreed.sizes.entry(SlotId(slot)).or_default().push(size);
        }
    }
    Ok(Some(agreed))
}

/// Returns a letter from every process, this one included.
fn exchange(cx: &mut Context, state: &State) -> Option<Vec<(Pid, Vec<u8>)>> {
    let mut statement = Statement {
        capacities: cx.capacities(),
        changes: cx.slot_changes(),
        new_slots: state.inactive.iter().map(|(slot, &size)| (slot.0, size)).collect(),
        requests: Volley::default(),
    };
    let write = |peer| {
        statement.requests = state.requests.aimed_at(peer);
        postcard::to_stdvec(&statement).expect("a statement is plain data")
    };
    let letters: Vec<_> = (0..cx.nprocs()).map(write).collect();
    cx.consult("lpf_sync", &(0..).zip(letters.iter().map(Vec::as_slice)).collect::<Vec<_>>()).ok()
}

fn check_slots(cx: &Context, statements: &[Statement]) -> Finding {
    let own = &statements[cx.pid() as usize].changes;
    statements.iter().find_map(|other| own.difference(&other.changes)).map_or(Ok(()), Err)
}

fn check_capacity(state: &State, statements: &[Statement]) -> Finding {
    let (issued, capacity) = (state.requests.count(), state.in_force.requests);
    let received = received(statements);
    if issued + received <= capacity {
        return Ok(());
    }
    Err(format!(
        "{issued} requests issued here and {received} aimed here exceed the queue's capacity of {capacity}"
    ))
}

/// Who has made a request.
#[derive(Clone, Copy)]
enum Issuer {
    Here(Site),
    Peer { pid: Pid, site: u32 },
}

fn check_conflicts(cx: &Context, state: &State, statements: &[Statement]) -> Finding {
    // Memory outside any slot is left out. That is BSPlib's, where a get and a put may share bytes.
    let in_slots = || state.memory.iter().filter_map(|(hold, watch)| hold.and(Some(watch)));
    let own: usize = in_slots().map(|watch| watch.len()).sum();
    // With room for all, since a watch lets its visitor allocate nothing.
    let mut accesses = Vec::with_capacity(own + received(statements));
    for watch in in_slots() {
        watch.for_each(|Access { span, writes, by }| {
            accesses.push(Access { span, writes, by: Issuer::Here(by) })
        });
    }
    for (pid, statement) in (0..).zip(statements) {
        accesses.extend(statement.requests.iter().filter_map(|Aimed { site, is_put, remote, size }| {
            let span = cx.slot_area(remote.slot).ok()?.get(remote.offset, size)?;
            Some(Access { span, writes: is_put, by: Issuer::Peer { pid, site } })
        }));
    }
    drop_lone(&mut accesses);
    let Some(Conflict { shared, read, write }) = Conflict::find(accesses) else { return Ok(()) };
    let [read, write] = [read.by, write.by].map(|issuer| match issuer {
        Issuer::Here(site) => format!("{site} on process {}", cx.pid()),
        Issuer::Peer { pid, site } => {
            format!("{} on process {pid}", statements[pid as usize].requests.name_of(site))
        }
    });
    Err(format!("{} are read by {read} and written by {write}", cx.describe_memory(shared)))
}

/// Keeps only the accesses that touch the stretch in which there are both reads and writes. Most supersteps
/// have none, and then nothing needs sorting.
fn drop_lone(accesses: &mut Vec<Access<Issuer>>) {
    let (mut starts, mut ends) = ([usize::MAX; 2], [0; 2]);
    for access in &*accesses {
        let kind = usize::from(access.writes);
        (starts[kind], ends[kind]) = (starts[kind].min(access.span.addr), ends[kind].max(access.span.end()));
    }
    let (addr, end) = (starts[0].max(starts[1]), ends[0].min(ends[1]));
    accesses.retain(|access| access.span.overlaps(Span { addr, len: end.saturating_sub(addr) }));
}

fn received(statements: &[Statement]) -> usize {
    statements.iter().map(|statement| statement.requests.iter().len()).sum()
}
