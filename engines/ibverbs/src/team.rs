//! The transport of one team.
//!
//! An exchange is a dissemination barrier: in round `k` a process writes its flags to the one `2^k` ahead,
//! along with any letter for it. Other letters go first, and are confirmed by their receivers before the
//! sender's flags leave, since flags that pass through a third process could overtake them. An adapter's own
//! acknowledgement would not do: it does not promise that the receiver can see the completion yet.
//!
//! In place of a letter that is longer than a mailbox goes a ticket, and its receiver fetches it after the barrier.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use lpf_core::{Context, Flags, Interface, Letter, Limits, Loan, Pid, Pull, Span, Transport};
use parking_lot::Mutex;

use crate::Result;
use crate::endpoint::{Endpoint, Ticket};
use crate::mailboxes::{LONGEST_LETTER, SHELF};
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
    /// Not 0 if a ticket follows instead of a letter.
    has_ticket: u32,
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
    /// The long letters of the latest exchange.
    fetched: Vec<u8>,
    sources: Held,
    destinations: Held,
}

impl Team {
    /// Collective.
    pub fn form(
        endpoint: Arc<Mutex<Endpoint>>,
        mut carrier: Box<dyn Transport>,
        members: Vec<Pid>,
    ) -> Result<Self> {
        let (pid, nprocs) = (carrier.pid(), carrier.nprocs());
        let partners: Vec<_> = distances(nprocs).map(|distance| (pid + distance) % nprocs).collect();
        let lacks_link = partners.iter().any(|&partner| !endpoint.lock().knows(members[partner as usize]));
        // This is also the barrier after which nobody reads the mailboxes for an earlier team.
        // SAFETY: there are no letters.
        let seen =
            unsafe { carrier.exchange(Flags { bits: lacks_link.into(), digest: 0 }, &[], &mut Vec::new()) }?;

        let carrier = Context::new(carrier, Interface::Rust);
        let (sources, destinations) = (Held::new(Access::Source), Held::new(Access::Destination));
        let mut team =
            Self { endpoint, carrier, members, parity: false, fetched: Vec::new(), sources, destinations };
        if seen.bits != 0 {
            team.connect(partners)?;
        }
        Ok(team)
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
                send(endpoint, rank, parity, head, bytes, true)?;
            } else {
                head.lacks_link = 1;
            }
        }
        endpoint.await_receipts()?;

        for (distance, letter) in distances(self.nprocs()).zip(with_flags) {
            send(endpoint, self.rank(self.ahead(distance)), parity, head, letter, false)?;
            let mut message = endpoint.receive(self.rank(self.ahead(self.nprocs() - distance)), parity)?;
            // SAFETY: its completion is in, and the peer leaves this mailbox alone until we have entered the
            // next exchange.
            let theirs: Head = bytemuck::pod_read_unaligned(unsafe { message.take(HEAD).bytes() });
            head.digest |= theirs.digest;
            head.bits |= theirs.bits;
            head.lacks_link |= theirs.lacks_link;
        }

        let (earlier, mut senders, mut tickets) = (incoming.len(), Vec::new(), Vec::new());
        endpoint.collect(parity, &self.members, |peer, mut bytes| {
            // SAFETY: as above.
            let (its_head, body) = unsafe { (bytes.take(HEAD).bytes(), bytes.bytes()) };
            if bytemuck::pod_read_unaligned::<Head>(its_head).has_ticket != 0 {
                senders.push(peer);
                tickets.push((self.members[peer as usize], bytemuck::pod_read_unaligned::<Ticket>(body)));
            } else if bytes.len > 0 {
                incoming.push(Letter { peer, bytes });
            }
        });
        self.fetched = endpoint.fetch(&tickets)?;
        let mut fetched = Span::of(&self.fetched);
        for (peer, (_, ticket)) in senders.into_iter().zip(tickets) {
            incoming.push(Letter { peer, bytes: fetched.take(ticket.len as usize) });
        }
        endpoint.empty_shelf()?;

        if head.lacks_link != 0 {
            incoming.truncate(earlier);
            return Ok(None);
        }
        Ok(Some(Flags { bits: head.bits, digest: head.digest }))
    }
}

/// How far ahead a process writes in each round of the barrier.
fn distances(nprocs: Pid) -> impl Iterator<Item = Pid> {
    (0..nprocs.next_power_of_two().ilog2()).map(|round| 1 << round)
}

fn send(
    endpoint: &mut Endpoint,
    rank: Pid,
    parity: bool,
    head: Head,
    letter: &[u8],
    wants_receipt: bool,
) -> Result {
    let ticket = (HEAD + letter.len() > endpoint.capacity()).then(|| endpoint.shelve(rank, letter));
    let head = Head { has_ticket: ticket.is_some().into(), ..head };
    let body = ticket.as_ref().map_or(letter, bytemuck::bytes_of);
    endpoint.send(rank, parity, bytemuck::bytes_of(&head), body, wants_receipt)
}

// SAFETY: peers write only the mailboxes, and read only the shelf and what `lend` gave out keys for. `pull` returns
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
        Limits { letter: LONGEST_LETTER, total: SHELF, release: true }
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
        source.len >= if volume > LONGEST_LETTER { LEND_IN_BULK_FROM } else { LEND_FROM }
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
