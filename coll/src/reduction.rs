//! Reductions and scans. Every algorithm folds each element from the left in rank order, so they all give
//! the same bits.
//!
//! A sync can end the slot of a dropped buffer, so the vector's address is looked up anew after each.
#![allow(unsafe_code)]

use std::ops::Range;

use lpf_core::{Area, Context, Error, Pid, Result, Source, Span};

use crate::team::Shares;
use crate::{Scratch, Team, wide};

/// One superstep is used while all vectors together have at most this many bytes.
const SHORT: usize = 16 << 10;
/// Many processes gather all vectors up to this length, whose shares would be too short for their messages.
const SHORT_IF_WIDE: usize = 512;
/// A whole context takes a long vector in rounds of this many bytes, so that what one superstep delivers is
/// still in the cache when it is folded and passed on.
const ROUND: usize = 1 << 20;
/// Rounds grow with the processes, to keep each transfer at least this long.
const SHORTEST_SHARE: usize = 32 << 10;
/// A share is folded in pieces that stay in the first-level cache from the first row to the last.
const PIECE: usize = 8 << 10;

/// The operand of a reduction, which the result replaces.
#[derive(Clone, Copy, Debug)]
pub struct Vector {
    /// A whole number of elements.
    pub area: Area,
    /// The size of an element.
    pub element: usize,
}

/// Who gets the result of a reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipients {
    /// Every member.
    All,
    /// This process. The others' vectors keep their values.
    Root(Pid),
    /// This process. The others' vectors may be used as working memory.
    RootClobbering(Pid),
    /// Each member gets the fold of the ranks up to and including its own.
    Prefixes,
}

impl Recipients {
    #[inline(always)]
    fn root(self) -> Option<Pid> {
        match self {
            Self::Root(root) | Self::RootClobbering(root) => Some(root),
            Self::All | Self::Prefixes => None,
        }
    }

    #[inline(always)]
    fn include(self, pid: Pid) -> bool {
        self.root().is_none_or(|root| root == pid)
    }
}

/// How far a reduction has come when it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The result is there.
    Done,
    /// The result is there after the next sync.
    Queued,
}

impl Team<'_> {
    /// Folds the vectors of the peers, element by element. It syncs once, but on a whole context once for
    /// each round of a long vector, or each level of a short one. A vector of one element is always done on return.
    ///
    /// `fold(into, rows)` folds one or more packed rows, each as long as `into` and not empty, into it from
    /// the left. Both are whole elements, at a whole number of elements from the start of the vector or
    /// from a multiple of 64.
    ///
    /// # Safety
    /// Whenever the vector's area can be located during the call, its memory is readable, writable and not
    /// otherwise in use. With [`Recipients::Root`] and [`Recipients::Prefixes`], queued requests name the
    /// scratch, which must be left alone until the next sync ends or the context fails. The context must
    /// be failed if the call returns an error or unwinds.
    #[inline(always)]
    pub unsafe fn reduce(
        self,
        cx: &mut Context,
        scratch: &mut Scratch,
        vector: Vector,
        to: Recipients,
        fold: impl FnMut(&mut [u8], &[u8]) -> Result,
    ) -> Result<Progress> {
        to.root().map_or(Ok(()), |root| self.check_root(root))?;
        let own = cx.locate(vector.area)?;
        // Both groups of a pair must choose alike.
        let most = self.members.len().max(self.peers.len());
        let mut reduction = Reduction { team: self, cx, element: vector.element, to, fold };
        // SAFETY: the caller's promise.
        unsafe {
            if self.is_wide()
                && to.root().is_none()
                && (1..=SHORT_IF_WIDE.max(vector.element)).contains(&own.len)
            {
                reduction.in_levels(scratch, vector.area, own).map(|()| Progress::Done)
            } else if own.len <= vector.element || own.len.saturating_mul(most) <= SHORT {
                reduction.in_one_step(scratch, vector.area, own).map(|()| Progress::Done)
            } else {
                reduction.in_rounds(scratch, vector.area).map(|()| Progress::Queued)
            }
        }
    }
}

/// Equally long rows of scratch, packed.
#[derive(Clone, Copy)]
struct Rows {
    addr: usize,
    len: usize,
}

impl Rows {
    #[inline(always)]
    fn new(scratch: &mut Scratch, count: usize, len: usize) -> Result<Self> {
        let no_memory = || Error::out_of_memory(format_args!("{count} times {len} bytes"));
        Ok(Self { addr: scratch.take(count.checked_mul(len).ok_or_else(no_memory)?)?.addr, len })
    }

    #[inline(always)]
    fn all(self, rows: Range<usize>) -> Span {
        Span { addr: self.addr + rows.start * self.len, len: rows.len() * self.len }
    }

    #[inline(always)]
    fn one(self, row: usize) -> Span {
        self.all(row..row + 1)
    }
}

/// The safety contract of each method is that of [`Team::reduce`], with the spans that it is given valid.
struct Reduction<'a, F> {
    team: Team<'a>,
    cx: &'a mut Context,
    element: usize,
    to: Recipients,
    fold: F,
}

impl<F: FnMut(&mut [u8], &[u8]) -> Result> Reduction<'_, F> {
    /// Every recipient gets all the vectors that it needs, and folds them.
    #[inline(always)]
    unsafe fn in_one_step(&mut self, scratch: &mut Scratch, vector: Area, own: Span) -> Result {
        let (team, me) = (self.team, self.cx.pid());
        let is_scan = self.to == Recipients::Prefixes;
        let needed = match self.to {
            to if own.len == 0 || !to.include(me) => 0,
            Recipients::Prefixes => team.rank + 1,
            _ => team.sources(),
        };
        let rows = Rows::new(scratch, needed, own.len)?;
        // SAFETY: the rows lie in the scratch, apart from the vector, and the sync ends their requests.
        unsafe {
            for (rank, peer) in team.peers.iter() {
                if peer != me && self.to.include(peer) && !(is_scan && rank < team.rank) {
                    self.cx.post(Source::Later(vector), peer)?;
                }
                if rank < needed && peer == me {
                    // The sync may land a put in the vector, and all must fold the same values.
                    own.copy_to(rows.one(rank).addr);
                } else if rank < needed {
                    self.cx.expect(peer, Area::unregistered(rows.one(rank)))?;
                }
            }
            self.cx.sync()?;
            self.fold_rows(vector, rows, needed)
        }
    }

    /// The same for a wide team, all of whose members are recipients.
    #[inline(never)]
    unsafe fn in_levels(&mut self, scratch: &mut Scratch, vector: Area, own: Span) -> Result {
        let (rank, sources) = (self.team.rank, self.team.sources());
        let rows = Rows::new(scratch, sources, own.len)?;
        // SAFETY: the rows lie in the scratch, apart from the vector, and the sync ends their requests.
        unsafe {
            wide::allgather(self.cx, vector, Area::unregistered(rows.all(0..sources)))?;
            self.cx.sync()?;
            self.fold_rows(vector, rows, if self.to == Recipients::Prefixes { rank + 1 } else { sources })
        }
    }

    /// Replaces the vector with the fold of the first `count` rows, if there are any.
    #[inline(always)]
    unsafe fn fold_rows(&mut self, vector: Area, rows: Rows, count: usize) -> Result {
        if count == 0 {
            return Ok(());
        }
        let result = self.cx.locate(vector)?;
        // SAFETY: the rows are as long as the vector, and lie apart from it.
        unsafe {
            rows.one(0).copy_to(result.addr);
            if count > 1 { self.fold(result, rows.all(1..count)) } else { Ok(()) }
        }
    }

    /// Each member folds a share of every round. Its result travels with the next round's operands.
    #[inline(never)]
    unsafe fn in_rounds(&mut self, scratch: &mut Scratch, vector: Area) -> Result {
        let size = self.team.members.len();
        let round = if self.team.is_whole() {
            let share = (ROUND / size).max(SHORTEST_SHARE);
            (share / self.element).max(1).saturating_mul(self.element).saturating_mul(size)
        } else {
            vector.len()
        };
        // The first round has the longest shares. Rows keep their places, so that results on their way out
        // are clear of the operands on their way in.
        let longest = Shares::new(round.min(vector.len()), self.element, size).of(self.team.rank).len();
        let results = match self.to {
            Recipients::Prefixes => size,
            Recipients::Root(_) => 1,
            Recipients::All | Recipients::RootClobbering(_) => 0,
        };
        let rows = Rows::new(scratch, self.team.sources() + results, longest)?;
        for start in (0..vector.len()).step_by(round) {
            // SAFETY: the caller's promise.
            unsafe { self.round(rows, vector.part(start..start + round.min(vector.len() - start))) }?;
        }
        Ok(())
    }

    /// `rows` has a row for each source, followed by those for results.
    unsafe fn round(&mut self, rows: Rows, vector: Area) -> Result {
        let (team, me) = (self.team, self.cx.pid());
        let ours = Shares::new(vector.len(), self.element, team.members.len());
        let theirs = Shares::new(vector.len(), self.element, team.sources());
        let share = vector.part(ours.of(team.rank));
        let row = |index| Span { len: share.len(), ..rows.one(index) };
        // SAFETY: the rows are disjoint, lie in the scratch and are at least as long as the share. The sync
        // ends the requests that fill them; those that read results are the caller's promise.
        unsafe {
            for (rank, peer) in team.peers.without(me) {
                self.cx.post(Source::Later(vector.part(theirs.of(rank))), peer)?;
                self.cx.expect(peer, Area::unregistered(row(rank)))?;
            }
            self.cx.sync()?;

            let own = self.cx.locate(share)?;
            let operand = |rank| if rank == team.rank && !team.is_pair { own } else { row(rank) };
            let spare = |index| row(team.sources() + index);
            let stays_intact = matches!(self.to, Recipients::Root(root) if root != me);
            if self.to == Recipients::Prefixes {
                self.scan_share(operand, spare)?;
                spare(team.rank).copy_to(own.addr);
            } else {
                self.fold_share(operand, own, if stays_intact { spare(0) } else { own })?;
            }

            for (rank, peer) in team.members.without(me) {
                let result = match self.to {
                    Recipients::Prefixes => Area::unregistered(spare(rank)),
                    _ if stays_intact => Area::unregistered(spare(0)),
                    _ => share,
                };
                if self.to.include(peer) {
                    self.cx.post(Source::Later(result), peer)?;
                }
                if self.to.include(me) {
                    self.cx.expect(peer, vector.part(ours.of(rank)))?;
                }
            }
        }
        Ok(())
    }

    /// Folds the operands into `result`, which is `own` or no operand. `own` changes only if it is the result.
    unsafe fn fold_share(&mut self, operand: impl Fn(usize) -> Span, own: Span, result: Span) -> Result {
        // The fold starts from rank 0's operand and works where that lies, unless that must stay intact.
        let total = if operand(0) == own { result } else { operand(0) };
        for piece in self.pieces(result.len) {
            // SAFETY: all spans are equally long, and any two are the same or disjoint.
            unsafe {
                if total != operand(0) {
                    piece(operand(0)).copy_to(piece(total).addr);
                }
                for rank in 1..self.team.sources() {
                    self.fold(piece(total), piece(operand(rank)))?;
                }
                if total != result {
                    piece(total).copy_to(piece(result).addr);
                }
            }
        }
        Ok(())
    }

    /// Folds the operands up to each rank into that rank's `prefix`.
    unsafe fn scan_share(
        &mut self,
        operand: impl Fn(usize) -> Span,
        prefix: impl Fn(usize) -> Span,
    ) -> Result {
        for piece in self.pieces(prefix(0).len) {
            // SAFETY: all spans are equally long and disjoint.
            unsafe {
                piece(operand(0)).copy_to(piece(prefix(0)).addr);
                for rank in 1..self.team.sources() {
                    piece(prefix(rank - 1)).copy_to(piece(prefix(rank)).addr);
                    self.fold(piece(prefix(rank)), piece(operand(rank)))?;
                }
            }
        }
        Ok(())
    }

    /// For each piece of a share of `len` bytes, a function that cuts it out of any such share.
    fn pieces(&self, len: usize) -> impl Iterator<Item = impl Fn(Span) -> Span + use<F>> + use<F> {
        let step = (PIECE / self.element).max(1) * self.element;
        (0..len).step_by(step).map(move |start| {
            move |share: Span| Span { addr: share.addr + start, len: step.min(len - start) }
        })
    }

    #[inline(always)]
    unsafe fn fold(&mut self, into: Span, rows: Span) -> Result {
        // SAFETY: the two are disjoint, and nobody else uses them between syncs.
        unsafe { (self.fold)(into.bytes_mut(), rows.bytes()) }
    }
}
