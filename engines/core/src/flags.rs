//! The few bits that every exchange ORs over all processes.

use std::ops::{BitOr, BitOrAssign};

/// What one process tells all others in an exchange. A transport only ORs both fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// The protocol's signals.
    pub bits: u16,
    /// A digest `d` in the low half and `!d` in the high half: a bit set in both means disagreement.
    pub digest: u64,
}

impl Flags {
    pub(crate) const NONE: Self = Self::signal(0);
    /// Somebody is in a sync, or otherwise means to go on.
    pub(crate) const STAYING: Self = Self::signal(1);
    /// Somebody is leaving the section.
    pub(crate) const LEFT: Self = Self::signal(1 << 1);
    /// Somebody has a fault.
    pub(crate) const FAILED: Self = Self::signal(1 << 2);
    /// Somebody's letters did not fit, so the exchange is repeated.
    pub(crate) const MORE: Self = Self::signal(1 << 3);
    /// Somebody waits for replies.
    pub(crate) const GETS: Self = Self::signal(1 << 4);
    /// Somebody has lent memory, and waits for its release.
    pub(crate) const LOANS: Self = Self::signal(1 << 5);
    /// Somebody could not read a loan, and wants its bytes sent.
    pub(crate) const WANTS: Self = Self::signal(1 << 6);
    /// Never sent: the courier adds it when letters came in pieces.
    pub(crate) const PIECES: Self = Self::signal(1 << 7);
    /// Stands for the MORE of a courier whose transport is built on another courier.
    pub(crate) const OUTER_MORE: Self = Self::signal(1 << 15);

    /// Two digests that disagree, so that whatever the tokens, no sync takes other letters for its requests.
    pub(crate) const SYNCING: Self = Self { bits: 0, digest: 1 };
    pub(crate) const CORRESPONDING: Self = Self { bits: 0, digest: 1 << 32 };

    const fn signal(bits: u16) -> Self {
        Self { bits, digest: 0 }
    }

    #[inline]
    pub(crate) fn agreeing_on(hash: u64) -> Self {
        let digest = (hash >> 32) as u32 ^ hash as u32;
        Self { bits: 0, digest: u64::from(digest & !1) | u64::from(!digest & !1) << 32 }
    }

    #[inline]
    pub(crate) fn when(self, condition: bool) -> Self {
        if condition { self } else { Self::NONE }
    }

    #[inline]
    pub(crate) fn without(self, signals: Self) -> Self {
        Self { bits: self.bits & !signals.bits, ..self }
    }

    /// Whether any of `signals` is raised.
    #[inline]
    pub(crate) fn has(self, signals: Self) -> bool {
        self.bits & signals.bits != 0
    }

    /// Whether the processes cannot go on as planned, and must hold an inquest.
    #[inline]
    pub(crate) fn shows_trouble(self) -> bool {
        self.has(Self::FAILED | Self::LEFT) || (self.digest >> 32) & self.digest != 0
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits, digest: self.digest | other.digest }
    }
}

impl BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_token_lets_a_sync_pass_for_another_call() {
        for hash in [0, 1, 1 << 32, u64::MAX] {
            let [sync, other] =
                [Flags::SYNCING, Flags::CORRESPONDING].map(|call| call | Flags::agreeing_on(hash));
            assert!(!sync.shows_trouble() && !other.shows_trouble() && (sync | other).shows_trouble());
        }
    }
}
