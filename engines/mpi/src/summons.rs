//! The messages for a process that is in no team: a summons to one, or word that there will be no more.
//!
//! A summons is the team's depth, and then the first and last rank of each run of members. The word is empty.
//! Members pass a summons on down a tree.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;

use lpf_core::{Level, Pid, Span};

use crate::Result;
use crate::fabric::Fabric;
use crate::peers::tag;

/// Calls those `members` that are the caller's children. The leader is the first.
pub fn send(fabric: &Fabric, members: &[Pid], depth: u32) -> Result {
    let pid = members.partition_point(|&rank| rank < fabric.rank) as Pid;
    let children = Level::all(members.len() as Pid).rev().flat_map(|level| level.children(pid));
    let runs = members.chunk_by(|&a, &b| a + 1 == b).flat_map(|run| [run[0], run[run.len() - 1]]);
    tell(fabric, children.map(|child| members[child as usize]), [depth].into_iter().chain(runs).collect())
}

/// Returns the members and the depth.
pub fn receive(fabric: &Fabric) -> Result<(Vec<Pid>, u32)> {
    let message = listen(fabric, || Ok(()))?;
    let (&depth, runs) = message.split_first().ok_or(
        "process 0 called MPI_Finalize while this one waits for a section; a C program that finalises MPI \
         itself must define LPF_MPI_AUTO_INITIALIZE as 0",
    )?;
    let members: Vec<_> = runs.chunks_exact(2).flat_map(|run| run[0]..=run[1]).collect();
    send(fabric, &members, depth)?;
    Ok((members, depth))
}

/// Collective. Without it, a process that finalises MPI too early would leave the job hanging.
pub fn dismiss(fabric: &Fabric) -> Result {
    if fabric.rank == 0 {
        tell(fabric, 1..fabric.size(), Vec::new())
    } else if listen(fabric, || check_nobody_waits(fabric))?.is_empty() {
        Ok(())
    } else {
        Err("it called MPI_Finalize while another process starts a section".into())
    }
}

/// For a process that is closing the fabric. Its own exchanges are complete, so any message of one is from a
/// peer that would wait for ever.
pub fn check_nobody_waits(fabric: &Fabric) -> Result {
    match fabric.comm.probe(tag::EXCHANGE)? {
        Some(_) => {
            Err("it called MPI_Finalize while another process waits for it in a section or hook".into())
        }
        None => Ok(()),
    }
}

fn tell(fabric: &Fabric, ranks: impl Iterator<Item = Pid>, message: Vec<u32>) -> Result {
    let message = ManuallyDrop::new(message);
    // SAFETY: the message is freed only once all sends are complete.
    let send = |rank| unsafe { fabric.comm.send(Span::of(&message), rank as i32, tag::SUMMONS) };
    fabric.patience.complete_all(&mut ranks.map(send).collect::<Result<_>>()?)?;
    drop(ManuallyDrop::into_inner(message));
    Ok(())
}

fn listen(fabric: &Fabric, check: impl Fn() -> Result) -> Result<Vec<u32>> {
    let arrival = fabric.patience.idle().until(|| check().and_then(|()| fabric.comm.probe(tag::SUMMONS)))?;
    let mut message = vec![0; arrival.len / size_of::<u32>()];
    // SAFETY: the message outlives its receive.
    fabric.patience.complete(unsafe { arrival.receive(Span::of_mut(&mut message)) }?)?;
    Ok(message)
}
