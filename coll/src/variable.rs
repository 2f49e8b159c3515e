//! The collectives whose receivers do not know the lengths. Each syncs once.

use lpf_core::{Area, Channel, Context, Error, ErrorKind, Pid, Result, Source, TakenInbox};

use crate::Team;

/// What a collective has brought, left where it arrived.
#[derive(Debug, Default)]
pub struct Received {
    inbox: TakenInbox,
    /// For each part, its place in the inbox.
    places: Vec<usize>,
}

impl Received {
    /// The number of parts.
    #[inline]
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The part of the sender with this rank. Unless it is empty, it is aligned like any message.
    #[inline]
    pub fn get(&self, rank: usize) -> Option<&[u8]> {
        Some(self.inbox.get(*self.places.get(rank)?)?.bytes)
    }

    /// Syncs, and takes one message from each of `senders`.
    fn from(cx: &mut Context, senders: impl Iterator<Item = Pid>) -> Result<Self> {
        cx.sync()?;
        let inbox = cx.take_inbox(Channel::COLLECTIVE);
        let ascending: Vec<Pid> = inbox.iter().map(|message| message.from).collect();
        let places: Option<Vec<_>> = senders.map(|sender| ascending.binary_search(&sender).ok()).collect();
        match places {
            Some(places) if places.len() == inbox.len() => Ok(Self { inbox, places }),
            _ => Err(Error::new(
                ErrorKind::Disagreement,
                format_args!("the processes disagree on the group or root: data came from {ascending:?}"),
            )),
        }
    }
}

fn send(cx: &mut Context, to: Pid, part: Area) -> Result {
    cx.send(to, Channel::COLLECTIVE, 0, [Source::Later(part)])
}

impl Team<'_> {
    /// From `src` on the root to its peers, as their one part. The root gets it if it is one of them.
    pub fn broadcast_variable(self, cx: &mut Context, root: Pid, src: Area) -> Result<Received> {
        self.check_root(root)?;
        if cx.pid() == root {
            self.send_to_all(cx, src)?;
        }
        Received::from(cx, self.peers.contains(root).then_some(root).into_iter())
    }

    /// From the root's `parts`, one for each rank, to the members as their one part.
    pub fn scatter_variable(self, cx: &mut Context, root: Pid, parts: &[Area]) -> Result<Received> {
        self.check_root(root)?;
        if cx.pid() == root {
            self.send_to_each(cx, parts)?;
        }
        Received::from(cx, [root].into_iter())
    }

    /// From each member's `src` to the root.
    pub fn gather_variable(self, cx: &mut Context, root: Pid, src: Area) -> Result<Received> {
        self.check_root(root)?;
        send(cx, root, src)?;
        let is_root = cx.pid() == root;
        Received::from(cx, self.senders().take_while(|_| is_root))
    }

    /// From each process's `src` to all its peers.
    pub fn allgather_variable(self, cx: &mut Context, src: Area) -> Result<Received> {
        self.send_to_all(cx, src)?;
        Received::from(cx, self.senders())
    }

    /// From each member's `parts`, one for each rank, to the member with that rank.
    pub fn alltoall_variable(self, cx: &mut Context, parts: &[Area]) -> Result<Received> {
        self.send_to_each(cx, parts)?;
        Received::from(cx, self.senders())
    }

    fn senders(self) -> impl Iterator<Item = Pid> {
        self.peers.iter().map(|(_, peer)| peer)
    }

    fn send_to_all(self, cx: &mut Context, src: Area) -> Result {
        self.peers.iter().try_for_each(|(_, peer)| send(cx, peer, src))
    }

    fn send_to_each(self, cx: &mut Context, parts: &[Area]) -> Result {
        if parts.len() != self.sources() {
            let amount = if parts.len() < self.sources() { "few" } else { "many" };
            let text = format_args!("too {amount} parts: each of {} processes needs one", self.sources());
            return Err(Error::new(ErrorKind::Argument, text));
        }
        self.peers.iter().try_for_each(|(rank, peer)| send(cx, peer, parts[rank]))
    }
}
