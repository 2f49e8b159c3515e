//! A shortcut for a series of puts or gets between the same two slots, which have been checked already.
//!
//! It makes no call and needs few registers, so a C entry point that tries it first runs half the instructions.

use crate::lanes::List;
use crate::slots::{Holder, NO_HOLDER};
use crate::tape::Request;
use crate::wire::{Kind, Target};
use crate::{Area, Context, Loan, Pid, Result, Scope, SlotId, Source, Span};

/// A live slot and a live global one. It is reset whenever a slot goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortcut {
    own: SlotId,
    remote: SlotId,
    area: Span,
    holder: Holder,
}

impl Shortcut {
    /// No request fits its empty area.
    pub const NONE: Self =
        Self { own: SlotId(0), remote: SlotId(0), area: Span { addr: 0, len: 0 }, holder: NO_HOLDER };
}

/// A put or a get between two slots, each given with an offset.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Whether it reads the remote side.
    pub is_get: bool,
    /// The caller's side.
    pub own: (SlotId, usize),
    /// The other process.
    pub peer: Pid,
    /// Its side.
    pub remote: (SlotId, usize),
    /// The number of bytes.
    pub len: usize,
}

impl Context {
    /// Queues the transfer if it is valid and can take the shortcut. Otherwise it does nothing.
    #[inline(always)]
    pub fn try_shortcut(&mut self, Transfer { is_get, own, peer, remote, len }: Transfer) -> bool {
        let known = &self.shortcuts[usize::from(is_get)];
        // With offsets this small no sum overflows.
        let is_plain = (own.1 | remote.1) <= isize::MAX as usize && len.wrapping_sub(1) < Loan::MAX_LEN;
        if known.own != own.0 || known.remote != remote.0 || !is_plain || own.1 + len > known.area.len {
            return false;
        }
        let (list, kind) = if is_get { (List::Gets, Kind::Get) } else { (List::Sends, Kind::Put) };
        let request = Request {
            local: known.area.addr + own.1,
            offset: remote.1,
            target: Target::new(kind, remote.0.0),
            len: len as u32,
            holder: known.holder,
        };
        self.queue.try_follow(peer, list, request)
    }

    /// Queues the transfer, and opens the shortcut for more between the same slots.
    #[inline(always)]
    pub fn transfer(&mut self, Transfer { is_get, own, peer, remote, len }: Transfer) -> Result {
        let known = &mut self.shortcuts[usize::from(is_get)];
        // An inspector must hear of every request.
        if (known.own != own.0 || known.remote != remote.0 || known.holder == NO_HOLDER)
            && self.inspector.is_none()
            && remote.0.scope() == Scope::Global
            && let (Some(slot), Some(_)) = (self.slots.get(own.0), self.slots.get(remote.0))
        {
            *known = Shortcut { own: own.0, remote: remote.0, area: slot.area, holder: slot.holder };
        }
        let area = Area::new(own.0, own.1, len);
        if is_get {
            self.get(peer, remote.0, remote.1, area)
        } else {
            self.put(Source::Later(area), peer, remote.0, remote.1)
        }
    }
}
