//! One process's mailboxes and connections, which all its teams share. Peers are ranks of the job.
//!
//! Two processes are together in at most one team at a time, so a pair needs only one connection.
#![allow(unsafe_code)]

mod shelf;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use lpf_core::{Pid, Span, TransportError, World};
use lpf_mpi::MpiWorld;
use lpf_shared::Backoff;
pub use shelf::Ticket;

use crate::Result;
use crate::address::Address;
use crate::link::{BATCH, DEPTH, Link};
use crate::mailboxes::Mailboxes;
use crate::port::Port;
use crate::sys::{Completion, Event, Operation, QueuePair, Queues, Work};

/// Beyond this many unread arrivals, the senders' adapters retry.
const RECEIVES: u32 = 512;
/// The most signalled requests under way. With the receives, that is all the completion queue can hold.
const SIGNALS: u32 = 256;

/// A wait polls this often before it yields, which should outlast several round trips of any RDMA fabric.
const POLLS: u32 = 1000;
/// A sleep lasts as long as the wait has so far, but at least this.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1);
/// How often a process that waits asks whether its peers are alive.
const CHECK_EVERY: Duration = Duration::from_secs(1);

// An immediate value is a message's length with these bits, or else `RECEIPT` or `FETCHED`.
const PARITY: u32 = 1 << 31;
const WANTS_RECEIPT: u32 = 1 << 30;
const RECEIPT: u32 = 1 << 29;
const FETCHED: u32 = 1 << 28;

/// The fields are dropped in this order, so no connection outlives the memory that it may touch.
pub struct Endpoint {
    links: BTreeMap<Pid, Link>,
    mailboxes: Mailboxes,
    queues: Arc<Queues>,
    pub port: Port,
    carrier: MpiWorld,
    /// By the number of the local queue pair.
    ranks: BTreeMap<u32, Pid>,
    /// By parity, the peers whose messages have arrived and have not been collected.
    senders: [Vec<Pid>; 2],
    /// The peers that wait for a receipt from here.
    creditors: Vec<Pid>,
    /// How many receipts have yet to come.
    receipts_due: usize,
    /// How many letters on the shelf have yet to be fetched.
    fetches_due: usize,
    signals: u32,
}

impl Endpoint {
    pub fn new(port: Port, carrier: &MpiWorld) -> Result<Self> {
        let named = |cause| format!("{port}: {cause}");
        let receives = RECEIVES.min(port.device.limits.max_srq_wr as u32);
        Ok(Self {
            links: BTreeMap::new(),
            queues: Queues::new(&port.device, receives, SIGNALS).map_err(named)?,
            mailboxes: Mailboxes::new(&port.device, carrier.size()).map_err(named)?,
            port,
            carrier: carrier.clone(),
            ranks: BTreeMap::new(),
            senders: Default::default(),
            creditors: Vec::new(),
            receipts_due: 0,
            fetches_due: 0,
            signals: 0,
        })
    }

    /// The longest message.
    pub fn capacity(&self) -> usize {
        self.mailboxes.capacity
    }

    pub fn knows(&self, rank: Pid) -> bool {
        self.links.contains_key(&rank)
    }

    /// Makes this end of the connection to `rank`, unless it exists.
    pub fn address_for(&mut self, rank: Pid) -> Result<Address> {
        if !self.knows(rank) {
            let pair = QueuePair::new(&self.queues, self.port.number, DEPTH as u32);
            let pair = pair.map_err(|cause| failure(&self.port, rank, cause))?;
            self.ranks.insert(pair.number, rank);
            self.links.insert(rank, Link::new(pair));
        }
        let mailbox = self.mailboxes.address(rank, false) as u64;
        Ok(Address::new(&self.port, self.links[&rank].pair.number, mailbox, self.mailboxes.remote_key()))
    }

    pub fn connect(&mut self, rank: Pid, peer: Address) -> Result {
        let path = self.address_for(rank)?.path_to(&peer);
        self.link(rank).peer = Some(peer);
        path.and_then(|path| self.links[&rank].pair.connect(&path))
            .map_err(|cause| failure(&self.port, rank, cause))
    }

    fn link(&mut self, rank: Pid) -> &mut Link {
        self.links.get_mut(&rank).expect("only connected links are used")
    }

    /// Writes `head` and `body` into this process's mailbox at `rank`. Both are free again on return.
    pub fn send(&mut self, rank: Pid, parity: bool, head: &[u8], body: &[u8], wants_receipt: bool) -> Result {
        let len = head.len() + body.len();
        assert!(len <= self.capacity());
        if self.mailboxes.draft(len).is_none() {
            self.empty_outbox()?;
        }
        let local = self.mailboxes.draft(len).expect("the outbox is larger than a mailbox");
        // SAFETY: no write is reading a draft.
        let (to_head, to_body) = unsafe { local.bytes_mut() }.split_at_mut(head.len());
        to_head.copy_from_slice(head);
        to_body.copy_from_slice(body);

        let value =
            len as u32 | if parity { PARITY } else { 0 } | if wants_receipt { WANTS_RECEIPT } else { 0 };
        let work = self.write(rank, parity, local, Operation::WriteAndTell(value));
        if !self.links[&rank].pair.is_inline(&work) {
            self.mailboxes.keep(local);
        }
        self.link(rank).debts += u8::from(wants_receipt);
        self.receipts_due += usize::from(wants_receipt);
        // SAFETY: the draft is kept until the next drain, unless it is copied inline.
        unsafe { self.post(rank, &[work]) }
    }

    fn write(&self, rank: Pid, parity: bool, local: Span, operation: Operation) -> Work {
        let peer = self.links[&rank].peer();
        let remote = peer.mailbox + u64::from(parity) * self.capacity() as u64;
        Work {
            operation,
            local,
            local_key: self.mailboxes.outbox_key(),
            remote,
            remote_key: peer.mailbox_key,
        }
    }

    /// Waits for the message from `rank`.
    pub fn receive(&mut self, rank: Pid, parity: bool) -> Result<Span> {
        let arrived = |link: &Link| link.arrived[usize::from(parity)];
        self.wait(Some(rank), |this| arrived(&this.links[&rank]).is_some())?;
        Ok(Span { addr: self.mailboxes.address(rank, parity), len: arrived(&self.links[&rank]).unwrap_or(0) })
    }

    /// Waits until each message that wanted a receipt has been seen by its receiver.
    pub fn await_receipts(&mut self) -> Result {
        self.wait(None, |this| this.receipts_due == 0)
    }

    /// Hands over the messages from `members`, each with its sender's place there. Others, from a team
    /// that this one is nested in, stay.
    pub fn collect(&mut self, parity: bool, members: &[Pid], mut take: impl FnMut(Pid, Span)) {
        self.senders[usize::from(parity)].retain(|&rank| {
            let Ok(pid) = members.binary_search(&rank) else { return true };
            let len = self.links.get_mut(&rank).and_then(|link| link.arrived[usize::from(parity)].take());
            take(pid as Pid, Span { addr: self.mailboxes.address(rank, parity), len: len.unwrap_or(0) });
            false
        });
    }

    /// Starts reads from `rank`, split at the longest message that both ports take.
    ///
    /// # Safety
    /// Until [`Endpoint::drain`] has succeeded, the destinations stay registered and are left to the device.
    pub unsafe fn read(&mut self, rank: Pid, reads: impl Iterator<Item = Work>) -> Result {
        let most = self.port.facts.max_message.min(self.links[&rank].peer().max_message) as usize;
        let mut batch = Vec::with_capacity(BATCH);
        // SAFETY: the caller's promise.
        unsafe {
            for mut rest in reads {
                while rest.local.len > 0 {
                    if batch.len() == BATCH {
                        self.post(rank, &batch)?;
                        batch.clear();
                    }
                    let local = rest.local.take(most);
                    batch.push(Work { local, ..rest });
                    rest.remote += local.len as u64;
                }
            }
            if batch.is_empty() { Ok(()) } else { self.post(rank, &batch) }
        }
    }

    /// Waits until the device has finished with all local memory that it was given.
    pub fn drain(&mut self) -> Result {
        self.wait(None, |this| this.signals == 0)
    }

    fn empty_outbox(&mut self) -> Result {
        self.drain()?;
        self.mailboxes.empty_outbox();
        Ok(())
    }

    fn has_room(&self, rank: Pid, requests: usize) -> bool {
        self.signals < SIGNALS && self.links[&rank].has_room(requests)
    }

    /// # Safety
    /// Local memory stays registered and is left to the device until the next drain, unless it goes inline.
    unsafe fn post(&mut self, rank: Pid, batch: &[Work]) -> Result {
        self.wait(None, |this| this.has_room(rank, batch.len()))?;
        // SAFETY: the caller's promise, and there is room.
        unsafe { self.post_now(rank, batch) }
    }

    /// # Safety
    /// As for [`Endpoint::post`], and there is room.
    unsafe fn post_now(&mut self, rank: Pid, batch: &[Work]) -> Result {
        // SAFETY: the caller's promise.
        let signalled = unsafe { self.link(rank).post(batch) };
        self.signals += u32::from(signalled.map_err(|cause| failure(&self.port, rank, cause))?);
        Ok(())
    }

    /// Posts a write of no bytes, and returns `false` instead if there is no room.
    fn knock(&mut self, rank: Pid, operation: Operation) -> Result<bool> {
        if !self.has_room(rank, 1) {
            return Ok(false);
        }
        // SAFETY: there is room, and the write names no memory.
        unsafe { self.post_now(rank, &[self.write(rank, false, Span::default(), operation)]) }.map(|()| true)
    }

    /// Handles completions until `is_done`. `sender` is the peer whose message is awaited.
    fn wait(&mut self, sender: Option<Pid>, is_done: impl Fn(&Self) -> bool) -> Result {
        let (mut backoff, mut check_at) = (Backoff::new(self.carrier.spin(), POLLS), CHECK_EVERY);
        while !is_done(self) {
            if !self.progress()?
                && let Some(waited) = backoff.snooze()
            {
                // The peer may still be in the carrier's latest exchange, and need this process's MPI to end it.
                self.carrier.make_progress()?;
                if waited >= check_at {
                    check_at = waited + CHECK_EVERY;
                    self.check_peers(sender)?;
                } else {
                    self.sleep(sender, waited.min(check_at - waited).max(SHORTEST_SLEEP))?;
                }
            }
        }
        Ok(())
    }

    fn sleep(&mut self, sender: Option<Pid>, limit: Duration) -> Result {
        let named = |port: &Port, cause| match sender {
            Some(rank) => failure(port, rank, cause),
            None => format!("{port}: {cause}").into(),
        };
        self.queues.arm().map_err(|cause| named(&self.port, cause))?;
        // A completion between the last poll and the arming wakes nobody.
        if !self.progress()? {
            self.queues.sleep(self.port.number, limit).map_err(|cause| named(&self.port, cause))?;
        }
        Ok(())
    }

    /// A dead peer shows only in work that fails, and a process that waits may have none under way. A live
    /// peer's adapter answers these writes whatever its process is doing.
    fn check_peers(&mut self, sender: Option<Pid>) -> Result {
        let awaited = self.links.iter().filter(|&(&rank, link)| sender == Some(rank) || link.debts > 0);
        let silent: Vec<Pid> = awaited.filter(|(_, link)| !link.is_busy()).map(|(&rank, _)| rank).collect();
        silent.into_iter().try_for_each(|rank| self.knock(rank, Operation::Write).map(drop))
    }

    /// Polls once, and returns whether anything has completed.
    fn progress(&mut self) -> Result<bool> {
        let found = self.queues.poll(|Completion { pair, event }| {
            let rank = *self.ranks.get(&pair).ok_or("an unknown queue pair completed")?;
            let link = self.links.get_mut(&rank).expect("each pair is in a link");
            match event {
                Event::Failed(cause) => return Err(format!("connection to rank {rank}: {cause}").into()),
                Event::Done(id) => {
                    link.complete(id);
                    self.signals -= 1;
                }
                Event::Arrived(RECEIPT) => {
                    link.debts -= 1;
                    self.receipts_due -= 1;
                }
                Event::Arrived(FETCHED) => {
                    link.debts -= 1;
                    self.fetches_due -= 1;
                }
                Event::Arrived(value) => {
                    let parity = usize::from(value & PARITY != 0);
                    link.arrived[parity] = Some((value & !(PARITY | WANTS_RECEIPT)) as usize);
                    self.senders[parity].push(rank);
                    self.creditors.extend((value & WANTS_RECEIPT != 0).then_some(rank));
                }
            }
            Ok(())
        });
        let found = found.map_err(|cause| format!("{}: {cause}", self.port))?;
        while let Some(&rank) = self.creditors.last()
            && self.knock(rank, Operation::WriteAndTell(RECEIPT))?
        {
            self.creditors.pop();
        }
        Ok(found)
    }
}

fn failure(port: &Port, rank: Pid, cause: impl Display) -> TransportError {
    format!("{port}: connection to rank {rank}: {cause}").into()
}
