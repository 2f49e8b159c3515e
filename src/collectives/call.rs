//! The frame of every collective: who takes part, and whether they agree.
#![allow(unsafe_code)]

use lpf_coll::{Team, guarded};
use lpf_core::{Area, Pid, Source, Span};

use super::group::{Scope, Seat};
use super::member::Member;
use crate::context::to_pid;
use crate::messages::element_tag;
use crate::{Context, Error, ErrorKind, Result};

/// What the processes of a collective must agree on.
#[derive(Clone, Copy)]
pub(super) struct Call {
    name: &'static str,
    name_on_group: &'static str,
    root: Option<usize>,
    element: usize,
    /// The number of elements, or 0 where it may differ.
    len: usize,
    /// How many it takes on a group.
    supersteps: u64,
    on_pair: OnPair,
}

/// What a collective does between two groups.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnPair {
    Refused,
    SameLength,
    LengthPerGroup,
}

/// The [`Call`] with this name, on elements of this type.
macro_rules! call {
    ($name:literal, $element:ty) => {
        $crate::collectives::call::Call::new::<$element>($name, concat!($name, " on a group"))
    };
}
pub(super) use call;

impl Call {
    #[inline(always)]
    pub fn new<T>(name: &'static str, name_on_group: &'static str) -> Self {
        let element = element_tag::<T>() as usize;
        Self { name, name_on_group, root: None, element, len: 0, supersteps: 1, on_pair: OnPair::Refused }
    }

    #[inline(always)]
    pub fn root(self, root: usize) -> Self {
        Self { root: Some(root), ..self }
    }

    #[inline(always)]
    pub fn len(self, len: usize) -> Self {
        Self { len, ..self }
    }

    #[inline(always)]
    pub fn two_phase(self) -> Self {
        Self { supersteps: 2, ..self }
    }

    #[inline(always)]
    pub fn on_pair(self, on_pair: OnPair) -> Self {
        Self { on_pair, ..self }
    }

    #[inline(always)]
    fn root_pid(&self, core: &lpf_core::Context) -> Result<Option<Pid>> {
        self.root.map(|root| to_pid(core, root)).transpose()
    }
}

impl Context {
    /// Runs `body` on a process that takes part, and returns `None` on one that only keeps in step. `body`
    /// syncs at least once if it succeeds. Whatever stops it fails the section.
    #[inline(always)]
    pub(super) fn collective<R>(
        &mut self,
        call: Call,
        body: impl FnOnce(&mut Member) -> Result<R>,
    ) -> Result<Option<R>> {
        let cx = &*self;
        guarded(&mut cx.core_for_sync(), call.name, |core| {
            if !matches!(cx.collectives.scope, Scope::Whole) {
                return cx.on_group(core, call, body);
            }
            let (team, root) = (Team::whole(core), call.root_pid(core)?);
            core.agree_on_collective(
                call.name,
                root,
                call.len.wrapping_mul(call.element),
                call.element as u64,
            );
            body(&mut Member { cx, core, team, root: root.unwrap_or(0) }).map(Some)
        })
    }

    #[inline(never)]
    fn on_group<R>(
        &self,
        core: &mut lpf_core::Context,
        call: Call,
        body: impl FnOnce(&mut Member) -> Result<R>,
    ) -> Result<Option<R>> {
        let scope = &self.collectives.scope;
        if matches!(scope, Scope::Pair(..)) && call.on_pair == OnPair::Refused {
            let text = "between two groups there are only broadcasts, allgathers and allreduces";
            return Err(Error::new(ErrorKind::Argument, text));
        }
        // Each group has its own root and length, so all processes have only the kind in common.
        core.agree_on_collective(call.name_on_group, None, 0, 0);
        let end = core.superstep() + call.supersteps;
        let mut outcome = None;
        if let Some(seat) = scope.seat(core)? {
            let root = call.root_pid(core)?.unwrap_or(0);
            let (ours, mut theirs) = (terms(&call, &seat), Terms::default());
            core.post(Source::Now(bytemuck::cast_slice(&ours)), seat.next)?;
            // SAFETY: `body` syncs, which ends the request, or else the context is failed.
            core.expect(seat.previous, unsafe { Area::unregistered(Span::of_mut(&mut theirs)) })?;
            outcome = Some(body(&mut Member { cx: self, core, team: seat.team, root })?);
            compare(ours, theirs, seat.previous)?;
        }
        while core.superstep() < end {
            core.sync()?;
        }
        Ok(outcome)
    }
}

/// What the members of a group must agree on. Each compares its own with those of the member before it, round
/// a ring, so if none finds a difference they all have the same.
type Terms = [u64; 4];
const SUBJECTS: [&str; 4] = ["the group", "the root", "the size of an element", "the length"];

fn terms(call: &Call, seat: &Seat) -> Terms {
    let len = if seat.team.is_pair() && call.on_pair == OnPair::LengthPerGroup { 0 } else { call.len };
    [seat.digest, call.root.unwrap_or(0) as u64, call.element as u64, len as u64]
}

fn compare(ours: Terms, theirs: Terms, peer: Pid) -> Result {
    match (0..SUBJECTS.len()).find(|&term| ours[term] != theirs[term]) {
        None => Ok(()),
        Some(term) => Err(Error::new(
            ErrorKind::Disagreement,
            format_args!("this process and process {peer} disagree on {}", SUBJECTS[term]),
        )),
    }
}
