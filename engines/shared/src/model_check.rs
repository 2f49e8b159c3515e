//! Runs the mailboxes and the bell under loom: `RUSTFLAGS="--cfg loom" cargo test -p lpf-shared --lib`.
//! A lost wake-up shows as a deadlock, and a missing ordering as a race on a loom cell.
#![allow(unsafe_code)]

use std::rc::Rc;

use loom::cell::UnsafeCell;
use lpf_core::{Flags, Letter, Pid, Span};
use lpf_job::Spin;

use crate::board::{Board, INLINE, RING, Shape};
use crate::mailbox::Mailbox;

fn contents(from: Pid, to: Pid, round: usize) -> Vec<u8> {
    let len = [INLINE + 1, INLINE, INLINE + 2, 0, 1][(round + from as usize) % 5];
    vec![(round * 16) as u8 + (from * 4 + to) as u8; len]
}

fn flags_of(pid: Pid, round: usize) -> Flags {
    Flags { bits: 1 << (pid as usize + round), digest: 1 << (8 * round + pid as usize) }
}

/// `notes[round][pid]` stands for memory that a process writes before an exchange and its peers read after.
fn take_part(mut mailbox: Mailbox, notes: &[Vec<UnsafeCell<bool>>]) {
    let (pid, nprocs) = (mailbox.pid(), mailbox.nprocs());
    let peers = || (0..nprocs).filter(move |&peer| peer != pid);
    for (round, notes) in notes.iter().enumerate() {
        let sent: Vec<_> =
            peers().map(|to| (to, contents(pid, to, round))).filter(|sent| !sent.1.is_empty()).collect();
        let outgoing: Vec<_> =
            sent.iter().map(|(peer, bytes)| Letter { peer: *peer, bytes: Span::of(bytes) }).collect();
        let mut incoming = Vec::new();
        // SAFETY: loom checks the cells; the letters are alive and within the limits.
        let seen = unsafe {
            notes[pid as usize].with_mut(|note| *note = true);
            let seen = mailbox.exchange(flags_of(pid, round), &outgoing, &mut incoming);
            assert!(notes.iter().all(|note| note.with(|note| *note)));
            seen
        };
        assert_eq!(seen, (0..nprocs).fold(Flags::default(), |all, pid| all | flags_of(pid, round)));

        // Lets the peers run ahead into their next exchange before the letters are read.
        loom::thread::yield_now();
        incoming.sort_by_key(|letter| letter.peer);
        // SAFETY: the letters are valid until the next exchange, which is the claim under test.
        let received = incoming.iter().map(|letter| (letter.peer, unsafe { letter.bytes.bytes() }.to_vec()));
        let expected =
            peers().map(|from| (from, contents(from, pid, round))).filter(|letter| !letter.1.is_empty());
        assert_eq!(received.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    }
}

fn check(nprocs: Pid, shape: Shape, rounds: usize, preemptions: usize) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(preemptions);
    model.check(move || {
        let mut memory = vec![0u8; Board::len(nprocs, shape) + 128];
        let mut aligned = Span::of_mut(&mut memory);
        aligned.take(aligned.addr.wrapping_neg() % 128);
        // SAFETY: the memory is fresh, and outlives the threads, which are joined below.
        let board = unsafe { Board::at(aligned, nprocs, shape) };
        let notes: Rc<Vec<Vec<_>>> =
            Rc::new((0..rounds).map(|_| (0..nprocs).map(|_| UnsafeCell::new(false)).collect()).collect());
        let process = |pid| {
            // SAFETY: each pid is used once.
            let (mailbox, notes) =
                (unsafe { Mailbox::new(board, shape, pid, nprocs, Spin::Cond) }, notes.clone());
            move || take_part(mailbox, &notes)
        };
        let threads: Vec<_> = (1..nprocs).map(|pid| loom::thread::spawn(process(pid))).collect();
        process(0)();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

#[test]
fn two_processes_go_round_the_ring_of_lines() {
    check(2, Shape::Pairs, RING + 1, 1);
}

#[test]
fn two_processes_meet_on_either_copy() {
    check(2, Shape::Pairs, 3, 2);
}

#[test]
fn three_processes_by_pairs() {
    check(3, Shape::Pairs, 1, 1);
}

#[test]
fn two_processes_reuse_the_tree_and_the_lists() {
    check(2, Shape::Tree(2), 3, 2);
}

#[test]
fn three_processes_climb_two_levels() {
    check(3, Shape::Tree(2), 2, 1);
}
