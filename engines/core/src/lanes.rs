//! What is queued for each peer.

use crate::tape::{Bookmark, Tape};
use crate::{Pid, Span};

/// This many lanes lie in the table itself, since each load on the way to a tape delays a put.
const INLINE: usize = 16;

/// The tapes of a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    /// Puts, posts and messages: everything that reads local memory.
    Sends,
    Gets,
    /// Where the peer's posts go.
    Expects,
}

pub(crate) const LISTS: [List; 3] = [List::Sends, List::Gets, List::Expects];

/// The requests that concern one peer. Its size is a power of two, so that finding it takes no multiplication.
#[derive(Debug, Default)]
#[repr(align(512))]
pub(crate) struct Lane {
    pub tapes: [Tape; 3],
    pub is_active: bool,
    /// How much of each tape the index of holders covers.
    pub indexed: [usize; 3],
    /// During a sync: the peer's replies that have not landed yet, and the gets that they answer.
    pub replies: Span,
    pub unanswered: Bookmark,
    /// During a sync: the expects that the peer has not met yet.
    pub unmet: Bookmark,
}

impl Lane {
    #[inline(always)]
    pub fn tape(&self, list: List) -> &Tape {
        &self.tapes[list as usize]
    }

    #[inline(always)]
    pub fn tape_mut(&mut self, list: List) -> &mut Tape {
        &mut self.tapes[list as usize]
    }

    /// Returns the bytes that the tapes held.
    #[inline(always)]
    pub fn clear(&mut self) -> usize {
        let held = self.tapes.iter().map(Tape::len).sum();
        self.tapes.iter_mut().for_each(Tape::clear);
        (self.is_active, self.indexed, self.unanswered, self.unmet) = Default::default();
        held
    }
}

#[derive(Debug, Default)]
pub(crate) struct Lanes {
    first: [Lane; INLINE],
    /// Up to the highest peer used so far.
    others: Vec<Option<Box<Lane>>>,
}

impl Lanes {
    #[inline(always)]
    pub fn get(&self, peer: Pid) -> Option<&Lane> {
        self.first.get(peer as usize).or_else(|| self.others.get(peer as usize - INLINE)?.as_deref())
    }

    #[inline(always)]
    pub fn get_mut(&mut self, peer: Pid) -> Option<&mut Lane> {
        if (peer as usize) < INLINE {
            return Some(&mut self.first[peer as usize]);
        }
        unlikely();
        self.others.get_mut(peer as usize - INLINE)?.as_deref_mut()
    }

    pub fn open(&mut self, peer: Pid) -> &mut Lane {
        let Some(index) = (peer as usize).checked_sub(INLINE) else { return &mut self.first[peer as usize] };
        self.others.resize_with(self.others.len().max(index + 1), || None);
        self.others[index].get_or_insert_default()
    }
}

#[cold]
#[inline(always)]
fn unlikely() {}
