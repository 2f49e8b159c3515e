//! Counts between the core and the transport of `pthread`.
#![allow(unsafe_code)]

use std::thread;

use lpf::Result;
use lpf_core::{Context, Flags, Interface, Letter, Limits, Loan, Pid, Pull, Span, Transport, TransportError};
use lpf_shared::{ThreadTeam, spin_for};

use crate::meter::{Counts, bytes, note};
use crate::patterns::{IN_RUST, IN_THE_CORE};

/// The key of every loan. Unlike [`Loan::DIRECT`], it makes the core tell the borrower's transport.
const COUNTED: u64 = 0;

struct Counting(Box<dyn Transport>);

// SAFETY: the exchange is passed on, and in one address space a loan can be read where it is.
unsafe impl Transport for Counting {
    fn name(&self) -> &'static str {
        self.0.name()
    }

    fn pid(&self) -> Pid {
        self.0.pid()
    }

    fn nprocs(&self) -> Pid {
        self.0.nprocs()
    }

    fn node_of(&self, pid: Pid) -> Pid {
        self.0.node_of(pid)
    }

    fn limits(&self) -> Limits {
        self.0.limits()
    }

    unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags, TransportError> {
        // SAFETY: the caller's promise.
        let seen = unsafe { self.0.exchange(flags, outgoing, incoming) }?;
        note(|counts| {
            counts.exchanges += 1;
            outgoing.iter().for_each(|letter| counts.sent.add(letter.bytes.len));
            incoming.iter().for_each(|letter| counts.received.add(letter.bytes.len));
        });
        Ok(seen)
    }

    fn prefers_loan(&self, peer: Pid, source: Span, volume: usize) -> bool {
        self.0.prefers_loan(peer, source, volume)
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result<(), TransportError> {
        for loan in loans {
            loan.key = COUNTED;
            note(|counts| counts.sent.add(loan.span.len));
        }
        Ok(())
    }

    fn map(&mut self, borrowed: &Loan) -> Option<usize> {
        note(|counts| counts.received.add(borrowed.span.len));
        Some(borrowed.span.addr)
    }

    /// Every loan is mapped, so there is never a pull.
    unsafe fn pull(&mut self, _: &[Loan], _: &mut Vec<Pull>) -> Result<(), TransportError> {
        Ok(())
    }
}

/// Exchanges; the most messages that a process sends or receives, and the mean; the most bytes; the most heap.
fn cell(nprocs: Pid, process: &(impl Fn(Context) -> Result<Counts> + Sync)) -> Result<String> {
    let team = &ThreadTeam::new(nprocs, spin_for(nprocs, None)).map_err(lpf::Error::other)?;
    let context = |pid| Context::new(Box::new(Counting(team.seat(pid).unwrap())), Interface::Rust);
    let all: Vec<Counts> = thread::scope(|scope| {
        let threads: Vec<_> = (0..nprocs).map(|pid| scope.spawn(move || process(context(pid)))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<_>>()
    })?;
    let most = |figure: fn(&Counts) -> usize| all.iter().map(figure).max().unwrap_or(0);
    Ok(format!(
        "{}; {} ({}); {}; {}",
        most(|counts| counts.exchanges),
        most(|counts| counts.sent.messages.max(counts.received.messages)),
        all.iter().map(|counts| counts.sent.messages).sum::<usize>().div_ceil(all.len()),
        bytes(most(|counts| counts.sent.bytes.max(counts.received.bytes))),
        bytes(most(|counts| counts.heap)),
    ))
}

fn row(name: &str, sizes: &[Pid], process: impl Fn(Context) -> Result<Counts> + Sync) -> Result {
    let cells: Vec<_> = sizes.iter().map(|&nprocs| cell(nprocs, &process)).collect::<Result<_>>()?;
    println!("| {name} | {} |", cells.join(" | "));
    Ok(())
}

pub fn report(sizes: &[Pid]) -> Result {
    println!("Exchanges; messages of the busiest process (mean); its bytes; the most heap\n");
    println!("| Pattern |{}", String::from_iter(sizes.iter().map(|nprocs| format!(" p = {nprocs} |"))));
    println!("|---|{}", "---|".repeat(sizes.len()));
    for &(name, pattern) in IN_RUST {
        row(name, sizes, |core| lpf::runtime::in_rust(core, pattern))?;
    }
    for &(name, pattern) in IN_THE_CORE {
        row(name, sizes, |mut core| {
            let counts = pattern(&mut core).map_err(|error| core.fail(name, error));
            core.leave().and(counts)
        })?;
    }
    Ok(())
}
