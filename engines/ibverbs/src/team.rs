//! The transport of one team.
//!
//! An exchange is a dissemination barrier: in round `k` a process writes its flags to the one `2^k` ahead,
//! along with any letter for it. Other letters go first, and are confirmed by their receivers before the
//! sender's flags leave, since flags that pass through a third process could overtake them. An adapter's own
//! acknowledgement would not do: it does not promise that the receiver can see the completion yet.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use lpf_core::{Context, Flags, Letter, Limits, Loan, Pid, Pull, Span, Transport};
use parking_lot::Mutex;

use crate::Result;
use crate::endpoint::Endpoint;
use crate::regions::Held;
use crate::sys::{Access, Operation, Work};

/// From here on a transfer is read in place. Like the next limit, it is a guess until measured on hardware.
const LEND_FROM: usize = 16 << 10;
/// The same for transfers that would otherwise take further exchanges.
const LEND_IN_BULK_FROM: usize = 2 << 10;

/// The start of every message.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    digest: u64,
    bits: u16,
    /// Not 0 if somebody has a letter for a peer that it is not connected to.
    lacks_link: u16,
    _padding: u32,
}

const HEAD: usize = size_of::<Head>();

pub struct Team {
    endpoint: Arc<Mutex<Endpoint>>,
    /// The same team on the engine that carries the addresses.
    carrier: Context,
    /// The rank of each pid, ascending.
    members: Vec<Pid>,
    /// Which mailboxes the next exchange uses. A peer can be one exchange ahead, but never two.
    parity: bool,
    letter: usize,
    sources: Held,
    destinations: Held,
}

impl Team {
    /// Collective. `is_new` is the same everywhere, and false only if this very team has existed before.
    pub fn form(
        endpoint: Arc<Mutex<Endpoint>>,
        carrier: Context,
        members: Vec<Pid>,
        is_new: bool,
    ) -> Result<Self> {
        let letter = endpoint.lock().capacity() - HEAD;
        let (sources, destinations) = (Held::new(Access::Source), Held::new(Access::Destination));
        let mut team = Self { endpoint, carrier, members, parity: false, letter, sources, destinations };
        if is_new {
            team.connect(team.distances().map(|distance| team.ahead(distance)).collect())?;
        }
        Ok(team)
    }

    fn distances(&self) -> impl Iterator<Item = Pid> + use<> {
        (0..self.nprocs().next_power_of_two().ilog2()).map(|round| 1 << round)
    }

    fn ahead(&self, distance: Pid) -> Pid {
        (self.pid() + distance) % self.nprocs()
    }

    fn distance_to(&self, pid: Pid) -> Pid {
        (pid + self.nprocs() - self.pid()) % self.nprocs()
    }

    fn rank(&self, pid: Pid) -> Pid {
        self.members[pid as usize]
    }

    /// Collective: connects each process to the peers that it names. The first round brings offers, the
    /// second their answers, and after the third every pair is ready at both ends.
    fn connect(&mut self, mut peers: Vec<Pid>) -> Result {
        let endpoint = &mut *self.endpoint.lock();
        peers.retain(|&peer| !endpoint.knows(self.rank(peer)));
        for _ in 0..3 {
            let addresses = peers.iter().map(|&peer| endpoint.address_for(self.rank(peer)));
            let addresses = addresses.collect::<Result<Vec<_>>>()?;
            let letters: Vec<_> = peers.drain(..).zip(addresses.iter().map(bytemuck::bytes_of)).collect();
            for (peer, address) in self.carrier.consult("connecting over verbs", &letters)? {
                let rank = self.members[peer as usize];
                peers.extend((!endpoint.knows(rank)).then_some(peer));
                endpoint.connect(rank, bytemuck::pod_read_unaligned(&address))?;
            }
        }
        Ok(())
    }

    /// One barrier, with the letters for connected peers. Returns `None` if anybody had others.
    ///
    /// # Safety
    /// The letters are readable.
    unsafe fn try_exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Option<Flags>> {
        let parity = self.parity;
        self.parity = !parity;
        let endpoint = &mut *self.endpoint.lock();
        let mut head = Head { digest: flags.digest, bits: flags.bits, ..Head::zeroed() };

        let mut with_flags: [&[u8]; Pid::BITS as usize] = Default::default();
        for letter in outgoing {
            // SAFETY: the caller's promise.
            let bytes = unsafe { letter.bytes.bytes() };
            let (distance, rank) = (self.distance_to(letter.peer), self.rank(letter.peer));
            if distance.is_power_of_two() {
                with_flags[distance.ilog2() as usize] = bytes;
            } else if endpoint.knows(rank) {
                endpoint.send(rank, parity, bytemuck::bytes_of(&head), bytes, true)?;
            } else {
                head.lacks_link = 1;
            }
        }
        endpoint.await_receipts()?;

        for (distance, letter) in self.distances().zip(with_flags) {
            endpoint.send(
                self.rank(self.ahead(distance)),
                parity,
                bytemuck::bytes_of(&head),
                letter,
                false,
            )?;
            let mut message = endpoint.receive(self.rank(self.ahead(self.nprocs() - distance)), parity)?;
            // SAFETY: its completion is in, and the peer leaves this mailbox alone until we have entered the
            // next exchange.
            let theirs: Head = bytemuck::pod_read_unaligned(unsafe { message.take(HEAD).bytes() });
            head.digest |= theirs.digest;
            head.bits |= theirs.bits;
            head.lacks_link |= theirs.lacks_link;
        }

        let is_complete = head.lacks_link == 0;
        endpoint.collect(parity, &self.members, |peer, mut bytes| {
            bytes.take(HEAD);
            incoming.extend((is_complete && bytes.len > 0).then_some(Letter { peer, bytes }));
        });
        Ok(is_complete.then_some(Flags { bits: head.bits, digest: head.digest }))
    }
}

// SAFETY: peers write only the mailboxes, and read only through keys that `lend` gave out. `pull` returns
// once all its reads are complete, and after an error the core ends the job with the regions still held.
unsafe impl Transport for Team {
    fn name(&self) -> &'static str {
        "ibverbs"
    }

    fn pid(&self) -> Pid {
        self.carrier.pid()
    }

    fn nprocs(&self) -> Pid {
        self.members.len() as Pid
    }

    fn node_of(&self, pid: Pid) -> Pid {
        self.carrier.node_of(pid).expect("the pid is in the team")
    }

    fn limits(&self) -> Limits {
        Limits { letter: self.letter, total: self.letter * self.members.len(), release: true }
    }

    unsafe fn exchange(
        &mut self,
        flags: Flags,
        outgoing: &[Letter],
        incoming: &mut Vec<Letter>,
    ) -> Result<Flags> {
        loop {
            // SAFETY: the caller's promise.
            if let Some(seen) = unsafe { self.try_exchange(flags, outgoing, incoming) }? {
                return Ok(seen);
            }
            self.connect(outgoing.iter().map(|letter| letter.peer).collect())?;
        }
    }

    fn prefers_loan(&self, _peer: Pid, source: Span, volume: usize) -> bool {
        source.len >= if volume > self.letter { LEND_IN_BULK_FROM } else { LEND_FROM }
    }

    unsafe fn lend(&mut self, loans: &mut [Loan]) -> Result {
        let device = &self.endpoint.lock().port.device;
        loans.iter_mut().for_each(|loan| loan.key = Loan::REFUSED);
        // SAFETY: the loans may be read until `end_loans`.
        unsafe {
            self.sources.cover(
                device,
                loans,
                |loan| (loan.anchor, loan.span),
                |loan, region| loan.key = region.remote_key.into(),
            );
        }
        Ok(())
    }

    unsafe fn pull(&mut self, borrowed: &[Loan], pulls: &mut Vec<Pull>) -> Result {
        let endpoint = &mut *self.endpoint.lock();
        let mut keyed: Vec<(Pull, Option<u32>)> = pulls.drain(..).map(|pull| (pull, None)).collect();
        // SAFETY: the destinations may be written until this call returns.
        unsafe {
            let place = |(pull, _): &(Pull, _)| (pull.anchor, pull.into);
            self.destinations.cover(&endpoint.port.device, &mut keyed, place, |(_, key), region| {
                *key = Some(region.local_key)
            });
        }
        pulls.extend(keyed.iter().filter(|(_, key)| key.is_none()).map(|&(pull, _)| pull));

        // Each process starts with another owner. An owner is connected, since its loan came in a letter.
        let owner = |(pull, _): &(Pull, _)| borrowed[pull.loan].peer;
        keyed.sort_by_key(|pull| self.distance_to(owner(pull)));
        for of_one_owner in keyed.chunk_by(|a, b| owner(a) == owner(b)) {
            let reads = of_one_owner.iter().filter_map(|&(pull, key)| {
                let loan = borrowed[pull.loan];
                let (remote, remote_key) = ((loan.span.addr + pull.skip) as u64, loan.key as u32);
                Some(Work {
                    operation: Operation::Read,
                    local: pull.into,
                    local_key: key?,
                    remote,
                    remote_key,
                })
            });
            // SAFETY: the regions are held until after the drain.
            unsafe { endpoint.read(self.rank(owner(&of_one_owner[0])), reads) }?;
        }
        endpoint.drain()?;
        self.destinations.release();
        Ok(())
    }

    fn end_loans(&mut self) -> Result {
        self.sources.release();
        Ok(())
    }

    fn abort(&self, status: i32) -> ! {
        self.carrier.abort(status)
    }
}
