//! The format of letters.
//!
//! A letter of requests is a series of *runs*, its gets first. A run is a [`Header`] and then items that
//! differ only in their offset: the offset's low half, followed by the data, by a [`Ticket`] if the data
//! is lent, or by nothing in a get. The start of a message has the message's length for an offset.
//!
//! A letter of replies has no headers, since the receiver knows what it asked. It holds each get's data
//! in order. From [`Loan::MIN_LEN`] bytes on, a marker byte says whether the data or a ticket follows.

use bytemuck::{Pod, Zeroable};

use crate::{Channel, Loan, SlotId, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Put,
    Get,
    /// Data for the place that the receiver has set aside for it.
    Post,
    /// The start of a message.
    Message,
    /// More of the sender's latest message.
    Append,
}

/// What a request does on the other side: a kind, whether the data is lent, and a slot or a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Target(u64);

impl Target {
    const KIND_SHIFT: u32 = 61;
    const LENT: u64 = 1 << 60;
    pub const MAX_TAG: u32 = (1 << 28) - 1;
    /// Of no request.
    pub const NONE: Self = Self(u64::MAX);
    pub const POST: Self = Self::new(Kind::Post, 0);
    pub const APPEND: Self = Self::new(Kind::Append, 0);

    #[inline(always)]
    pub const fn new(kind: Kind, detail: u64) -> Self {
        Self((kind as u64) << Self::KIND_SHIFT | detail & (Self::LENT - 1))
    }

    #[inline(always)]
    pub fn message(channel: Channel, tag: u32) -> Self {
        Self::new(Kind::Message, u64::from(tag) << 32 | u64::from(channel.0))
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.0 >> Self::KIND_SHIFT {
            0 => Kind::Put,
            1 => Kind::Get,
            2 => Kind::Post,
            3 => Kind::Message,
            _ => Kind::Append,
        }
    }

    pub fn lent(self) -> Self {
        Self(self.0 | Self::LENT)
    }

    #[inline(always)]
    pub fn is_lent(self) -> bool {
        self.0 & Self::LENT != 0
    }

    #[inline(always)]
    pub fn slot(self) -> SlotId {
        SlotId(self.0 & (Self::LENT - 1))
    }

    pub fn channel(self) -> Channel {
        Channel(self.0 as u32)
    }

    pub fn tag(self) -> u32 {
        (self.0 >> 32) as u32 & Self::MAX_TAG
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(crate) struct Header {
    pub target: Target,
    /// The bytes that each item moves, or [`VARIED`].
    pub len: u32,
    pub offset_high: u32,
    /// The length of all items.
    pub bytes: u32,
}

/// The items are whole messages with their data, so each is as long as its offset says.
pub(crate) const VARIED: u32 = u32::MAX;

/// Stands in a letter for lent data.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(crate) struct Ticket {
    pub addr: u64,
    pub key: u64,
}

impl Ticket {
    /// The loan for which the ticket at the start of `bytes` stands.
    #[inline(always)]
    pub fn read(bytes: &[u8], owner: crate::Pid, len: usize) -> Loan {
        let ticket: &Self = bytemuck::from_bytes(&bytes[..size_of::<Self>()]);
        Loan {
            peer: owner,
            span: Span { addr: ticket.addr as usize, len },
            key: ticket.key,
            anchor: crate::Anchor::NONE,
        }
    }
}

pub(crate) const OFFSET_BYTES: usize = size_of::<u32>();
pub(crate) const REPLY_INLINE: u8 = 0;
pub(crate) const REPLY_LENT: u8 = 1;

/// A run as it was received.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub target: Target,
    pub len: usize,
    pub offset_high: usize,
    pub items: &'a [u8],
}

impl<'a> Run<'a> {
    /// Splits the first run off a letter. One that is cut short or has an impossible length stays there.
    #[inline(always)]
    pub fn take(letter: &mut &'a [u8]) -> Option<Self> {
        let (header, rest) = letter.split_at_checked(size_of::<Header>())?;
        let &Header { target, len, offset_high, bytes } = bytemuck::from_bytes(header);
        let (items, rest) = rest.split_at_checked(bytes as usize)?;
        let run = Self { target, len: len as usize, offset_high: (offset_high as usize) << 32, items };
        if run.len > Loan::MAX_LEN && !run.is_varied() || target.is_lent() && run.len < Loan::MIN_LEN {
            return None;
        }
        *letter = rest;
        Some(run)
    }

    /// The header for `bytes` of items.
    #[inline(always)]
    pub fn header(&self, bytes: usize) -> Header {
        let offset_high = (self.offset_high >> 32) as u32;
        Header { target: self.target, len: self.len as u32, offset_high, bytes: bytes as u32 }
    }

    #[inline(always)]
    pub fn is_varied(&self) -> bool {
        self.len == VARIED as usize && self.target.kind() == Kind::Message && !self.target.is_lent()
    }

    #[inline(always)]
    pub fn first_offset(&self) -> usize {
        self.items_of(0).next().map_or(0, |(offset, _)| offset)
    }

    /// Each item's offset and payload.
    #[inline(always)]
    pub fn items(&self) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        let payload = match self.target.kind() {
            Kind::Get => Some(0),
            _ if self.target.is_lent() => Some(size_of::<Ticket>()),
            _ => (!self.is_varied()).then_some(self.len),
        };
        let (mut rest, high) = (self.items, self.offset_high);
        std::iter::from_fn(move || {
            let low = u32::from_ne_bytes(*rest.first_chunk()?) as usize;
            let item = rest.split_off(..OFFSET_BYTES + payload.unwrap_or(low))?;
            Some((high | low, &item[OFFSET_BYTES..]))
        })
    }

    /// The same, for a caller that knows the payload's length and has made it a constant.
    #[inline(always)]
    pub fn items_of(&self, payload: usize) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        let (mut rest, high) = (self.items, self.offset_high);
        std::iter::from_fn(move || {
            let (low, payload) = rest.split_off(..OFFSET_BYTES + payload)?.split_first_chunk()?;
            Some((high | u32::from_ne_bytes(*low) as usize, payload))
        })
    }

    /// The number of items, whose payloads have this length.
    #[inline(always)]
    pub fn count_of(&self, payload: usize) -> usize {
        self.items.len() / (OFFSET_BYTES + payload)
    }
}
