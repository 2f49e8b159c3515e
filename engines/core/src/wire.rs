//! The format of letters.
//!
//! A letter of requests is a series of *runs*, its gets first. A run is a [`Header`] and then items that
//! differ only in their offset: the offset's low half, followed by the data, by a [`Ticket`] if the data
//! is lent, or by nothing in a get.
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
    pub len: u32,
    pub offset_high: u32,
    pub count: u32,
}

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

/// The bytes that follow the offset in each item of a run.
#[inline(always)]
fn payload_len(target: Target, len: usize) -> usize {
    match target.kind() {
        Kind::Get => 0,
        _ if target.is_lent() => size_of::<Ticket>(),
        _ => len,
    }
}

/// A run as it was received.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub target: Target,
    pub len: usize,
    pub count: usize,
    offset_high: usize,
    items: &'a [u8],
}

impl<'a> Run<'a> {
    /// Splits the first run off a letter. One that is cut short or has an impossible length stays there.
    #[inline(always)]
    pub fn take(letter: &mut &'a [u8]) -> Option<Self> {
        let (header, rest) = letter.split_at_checked(size_of::<Header>())?;
        let &Header { target, len, offset_high, count } = bytemuck::from_bytes(header);
        let (len, count) = (len as usize, count as usize);
        if len > Loan::MAX_LEN || target.is_lent() && len < Loan::MIN_LEN {
            return None;
        }
        let (items, rest) = rest.split_at_checked(count * (OFFSET_BYTES + payload_len(target, len)))?;
        *letter = rest;
        Some(Self { target, len, count, offset_high: (offset_high as usize) << 32, items })
    }

    #[inline(always)]
    pub fn first_offset(&self) -> usize {
        self.items_of(0).next().map_or(0, |(offset, _)| offset)
    }

    /// Each item's offset and payload.
    #[inline(always)]
    pub fn items(&self) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        self.items_of(payload_len(self.target, self.len))
    }

    /// The same, for a caller that has made the payload's length a constant.
    #[inline(always)]
    pub fn items_of(&self, payload: usize) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        let (mut rest, high) = (self.items, self.offset_high);
        std::iter::from_fn(move || {
            let (item, after) = rest.split_at_checked(OFFSET_BYTES + payload)?;
            rest = after;
            let (low, payload) = item.split_first_chunk()?;
            Some((high | u32::from_ne_bytes(*low) as usize, payload))
        })
    }
}
