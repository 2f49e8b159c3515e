//! One process's part in a collective: it checks the lengths, runs the algorithm and ends its superstep.
//!
//! What makes every `open` here sound: a member exists only inside [`Context::collective`]. That has the
//! context mutably, so no view is alive, and it holds the core, so a reducer's drop of a buffer must wait.
//! Each method syncs before its operands go, and if it returns early or unwinds the context is failed.
#![allow(unsafe_code)]

use lpf_coll::{OwnBlock, Progress, Received, Recipients, Team, Vector};
use lpf_core::{Area, Pid};

use super::operands::Operand;
use crate::{Context, Error, ErrorKind, Input, Output, Pod, Result};

pub(super) struct Member<'a> {
    pub cx: &'a Context,
    pub core: &'a mut lpf_core::Context,
    pub team: Team<'a>,
    /// 0 in a collective that has none.
    pub root: Pid,
}

impl Member<'_> {
    #[inline(always)]
    pub fn is_root(&self) -> bool {
        self.core.pid() == self.root
    }

    #[inline(always)]
    pub fn broadcast<T: Pod>(&mut self, data: Output<T>) -> Result {
        // SAFETY: see the top of the file.
        let data = unsafe { data.open(self.cx, self.core) }?;
        self.team.broadcast_freely(self.core, self.root, data.area, data.area)?;
        self.core.sync()?;
        if self.is_root() { Ok(()) } else { data.write_back(self.core) }
    }

    #[inline(always)]
    pub fn scatter<T: Pod>(&mut self, source: Input<T>, into: Output<T>) -> Result {
        let (team, root) = (self.team, self.root);
        let source = if self.is_root() {
            self.check_blocks("source", source.len(), into.len())?;
            source
        } else {
            Input::from(&[])
        };
        self.transfer(source, into, |core, src, dst| team.scatter(core, root, src, dst, OwnBlock::Copied))
    }

    #[inline(always)]
    pub fn gather<T: Pod>(&mut self, source: Input<T>, into: Output<T>) -> Result {
        let (team, root) = (self.team, self.root);
        let into = if self.is_root() {
            self.check_blocks("destination", into.len(), source.len())?;
            into
        } else {
            Output::from(&mut [])
        };
        self.transfer(source, into, |core, src, dst| team.gather(core, root, src, dst, OwnBlock::Copied))
    }

    #[inline(always)]
    pub fn allgather<T: Pod>(&mut self, source: Input<T>, into: Output<T>) -> Result {
        let team = self.team;
        // The blocks of the other group need not be as long as this one's.
        let block = if team.is_pair() { into.len() / team.sources() } else { source.len() };
        self.check_blocks("destination", into.len(), block)?;
        self.transfer(source, into, |core, src, dst| team.allgather_freely(core, src, dst))
    }

    #[inline(always)]
    pub fn alltoall<T: Pod>(&mut self, source: Input<T>, into: Output<T>, block: usize) -> Result {
        let team = self.team;
        self.check_blocks("source", source.len(), block)?;
        self.check_blocks("destination", into.len(), block)?;
        self.transfer(source, into, |core, src, dst| team.alltoall(core, src, dst, OwnBlock::Copied))
    }

    #[inline(always)]
    pub fn reduce<T: Pod>(
        &mut self,
        data: Output<T>,
        to: Recipients,
        mut op: impl FnMut(T, T) -> T,
    ) -> Result {
        let fold = |into: &mut [u8], rows: &[u8]| {
            let into: &mut [T] = bytemuck::cast_slice_mut(into);
            for row in bytemuck::cast_slice::<u8, T>(rows).chunks_exact(into.len()) {
                into.iter_mut().zip(row).for_each(|(total, &next)| *total = op(*total, next));
            }
            Ok(())
        };
        let scratch = &mut *self.cx.collectives.scratch.borrow_mut();
        // SAFETY: see the top of the file. The scratch too is left alone until after the sync.
        let data = unsafe {
            let data = data.open(self.cx, self.core)?;
            let vector = Vector { area: data.area, element: size_of::<T>() };
            if self.team.reduce(self.core, scratch, vector, to, fold)? == Progress::Queued {
                self.core.sync()?;
            }
            data
        };
        scratch.trim();
        if matches!(to, Recipients::Root(_)) && !self.is_root() { Ok(()) } else { data.write_back(self.core) }
    }

    /// Runs one of the variable-length algorithms, which reads `parts` and syncs.
    pub fn exchange<'p, T: Pod>(
        &mut self,
        parts: impl IntoIterator<Item = Input<'p, T>>,
        algorithm: impl FnOnce(Team, &mut lpf_core::Context, Pid, &[Area]) -> Result<Received>,
    ) -> Result<Received> {
        // SAFETY: see the top of the file; the algorithm makes the sync.
        let open = parts.into_iter().map(|part| unsafe { part.open(self.cx, self.core) });
        let parts: Vec<Operand<T>> = open.collect::<Result<_>>()?;
        let areas: Vec<_> = parts.iter().map(|part| part.area).collect();
        algorithm(self.team, self.core, self.root, &areas)
    }

    /// Has `queue` make requests that read `source` and write `into`, and carries them out.
    #[inline(always)]
    fn transfer<T: Pod>(
        &mut self,
        source: Input<T>,
        into: Output<T>,
        queue: impl FnOnce(&mut lpf_core::Context, Area, Area) -> Result,
    ) -> Result {
        // SAFETY: see the top of the file.
        let (source, into) = unsafe { (source.open(self.cx, self.core)?, into.open(self.cx, self.core)?) };
        queue(self.core, source.area, into.area)?;
        self.core.sync()?;
        into.write_back(self.core)
    }

    #[inline(always)]
    fn check_blocks(&self, side: &str, len: usize, block: usize) -> Result {
        let count = self.team.sources();
        if block.checked_mul(count) == Some(len) { Ok(()) } else { Err(misfit(side, len, count, block)) }
    }
}

#[cold]
fn misfit(side: &str, len: usize, count: usize, block: usize) -> Error {
    let text = format_args!("the {side} has {len} elements, not {block} for each of {count} processes");
    Error::new(ErrorKind::Argument, text)
}
