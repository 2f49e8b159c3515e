//! The checks at a sync. They take an exchange of their own, before any data moves.

use std::collections::BTreeMap;

use lpf_core::{Access, Capacities, Conflict, Context, Pid, SlotChanges, SlotId};
use serde::{Deserialize, Serialize};

use super::layer::{Finding, Request, State};
use super::site::Site;

/// What one process tells another.
#[derive(Serialize, Deserialize)]
struct Statement<'a> {
    capacities: Capacities,
    changes: SlotChanges,
    /// The global slots to activate, with their sizes.
    new_slots: Vec<(u64, usize)>,
    /// Those aimed at the reader.
    #[serde(borrow)]
    requests: Vec<Request<'a>>,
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
pub fn check(cx: &mut Context, state: &State) -> Option<Agreed> {
    let letters = exchange(cx, state)?;
    let statements: Vec<Statement> = letters
        .iter()
        .map(|(_, bytes)| postcard::from_bytes(bytes).expect("the peers run the same library"))
        .collect();

    let finding = check_slots(cx, &statements)
        .and_then(|()| check_capacity(state, &statements))
        .and_then(|()| check_conflicts(cx, state, &statements));
    if let Err(text) = finding {
        Site::current().violation(cx, text);
    }

    let mut agreed = Agreed { capacities: cx.capacities(), sizes: BTreeMap::new() };
    for Statement { capacities, new_slots, .. } in statements {
        agreed.capacities.slots = agreed.capacities.slots.min(capacities.slots);
        agreed.capacities.requests = agreed.capacities.requests.min(capacities.requests);
        for (slot, size) in new_slots {
            agreed.sizes.entry(SlotId(slot)).or_default().push(size);
        }
    }
    Some(agreed)
}

/// Returns a letter from every process, this one included.
fn exchange(cx: &mut Context, state: &State) -> Option<Vec<(Pid, Vec<u8>)>> {
    let mut statement = Statement {
        capacities: cx.capacities(),
        changes: cx.slot_changes(),
        new_slots: state.inactive.iter().map(|(slot, &size)| (slot.0, size)).collect(),
        requests: Vec::new(),
    };
    let write = |peer| {
        statement.requests = state.queued.requests.get(&peer).cloned().unwrap_or_default();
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
    let (issued, capacity) = (state.queued.count, state.in_force.requests);
    let received: usize = statements.iter().map(|statement| statement.requests.len()).sum();
    if issued + received <= capacity {
        return Ok(());
    }
    Err(format!(
        "{issued} requests issued here and {received} aimed here exceed the queue's capacity of {capacity}"
    ))
}

/// Memory outside any slot is left out. That is BSPlib's, where a get and a put may share bytes.
fn check_conflicts(cx: &Context, state: &State, statements: &[Statement]) -> Finding {
    let in_slots = state.queued.memory.iter().filter(|(hold, _)| hold.is_some()).flat_map(|(_, all)| all);
    let mut accesses: Vec<_> = in_slots
        .map(|watched| watched.access)
        .map(|Access { span, writes, by }| Access { span, writes, by: (cx.pid(), by) })
        .collect();
    for (pid, statement) in (0..).zip(statements) {
        accesses.extend(statement.requests.iter().filter_map(|&Request { site, is_put, remote, size }| {
            let span = cx.slot_area(SlotId(remote.slot)).ok()?.get(remote.offset, size)?;
            Some(Access { span, writes: is_put, by: (pid, site) })
        }));
    }
    let Some(Conflict { shared, read, write }) = Conflict::find(accesses) else { return Ok(()) };
    let ((reader, read), (writer, write)) = (read.by, write.by);
    Err(format!(
        "{} are read by {read} on process {reader} and written by {write} on process {writer}",
        cx.describe_memory(shared)
    ))
}
