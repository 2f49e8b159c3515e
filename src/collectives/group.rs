//! Groups of processes, and the choice of who takes part in a collective.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use lpf_coll::Team;
use lpf_core::Pid;

use crate::{Context, Error, ErrorKind, Result};

/// A list of distinct processes. A member's place in the list is its *rank*. Clones share the list.
///
/// ```
/// lpf::run_threads(6, |cx| {
///     let first = cx.pid() / 3 * 3;
///     let row = lpf::Group::new(first..first + 3)?; // in a grid of two rows
///     assert_eq!(cx.on(&row).allgather(1 + first)?, [1 + first; 3]);
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Group(Arc<Members>);

#[derive(Debug)]
struct Members {
    pids: Vec<Pid>,
    ranks: BTreeMap<Pid, usize>,
    digest: u64,
}

fn digest(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

impl Group {
    /// The group of these processes, ranked in this order.
    ///
    /// ```
    /// assert_eq!(lpf::Group::new((0..8).step_by(2))?.len(), 4);
    /// assert!(lpf::Group::new([1, 2, 1]).is_err());
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a pid comes twice, or is too large for any section.
    ///
    /// # Cost
    /// O(q log q) for q members, with no communication.
    pub fn new(pids: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut list, mut ranks) = (Vec::new(), BTreeMap::new());
        for pid in pids {
            let too_large = |_| Error::new(ErrorKind::Pid, format_args!("pid {pid} is out of range"));
            let pid = Pid::try_from(pid).map_err(too_large)?;
            if ranks.insert(pid, list.len()).is_some() {
                return Err(Error::new(ErrorKind::Argument, format_args!("pid {pid} is twice in a group")));
            }
            list.push(pid);
        }
        Ok(Self(Arc::new(Members { digest: digest(&list), pids: list, ranks })))
    }

    /// The number of members.
    ///
    /// ```
    /// assert_eq!(lpf::Group::new([4, 2])?.len(), 2);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn len(&self) -> usize {
        self.0.pids.len()
    }

    /// Whether there are no members.
    ///
    /// ```
    /// assert!(lpf::Group::new(3..3)?.is_empty());
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn is_empty(&self) -> bool {
        self.0.pids.is_empty()
    }

    /// The pid of the member with this rank.
    ///
    /// ```
    /// assert_eq!(lpf::Group::new([4, 2])?.pid(1), 2);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Panics
    /// If no member has the rank.
    ///
    /// # Cost
    /// O(1).
    #[track_caller]
    pub fn pid(&self, rank: usize) -> usize {
        self.0.pids[rank] as usize
    }

    /// The rank of process `pid`, if it is a member.
    ///
    /// ```
    /// let group = lpf::Group::new([4, 2])?;
    /// assert_eq!((group.rank(4), group.rank(3)), (Some(0), None));
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(log q) for q members.
    pub fn rank(&self, pid: usize) -> Option<usize> {
        self.0.ranks.get(&pid.try_into().ok()?).copied()
    }

    /// The pids, all of which are in the section.
    fn checked(&self, core: &lpf_core::Context) -> Result<&[Pid]> {
        self.0.ranks.last_key_value().map_or(Ok(()), |(&highest, _)| core.check_pid(highest))?;
        Ok(&self.0.pids)
    }
}

/// Who takes part in a context's collectives.
#[derive(Debug, Default)]
pub(super) enum Scope {
    #[default]
    Whole,
    NoGroup,
    Group(Group),
    Pair(Group, Group),
}

/// A process's place in its group, or pair of groups.
pub(super) struct Seat<'a> {
    pub team: Team<'a>,
    pub digest: u64,
    /// The neighbours in a ring of all who take part.
    pub previous: Pid,
    pub next: Pid,
}

impl Scope {
    /// `None` unless the process is in one of the scope's groups.
    pub fn seat(&self, core: &lpf_core::Context) -> Result<Option<Seat<'_>>> {
        let me = core.pid() as usize;
        let (own, other) = match self {
            Self::Whole | Self::NoGroup => return Ok(None),
            Self::Group(group) => (group, group),
            Self::Pair(a, b) if a.rank(me).is_some() => (a, b),
            Self::Pair(a, b) => (b, a),
        };
        let (ours, theirs) = (own.checked(core)?, other.checked(core)?);
        let is_pair = matches!(self, Self::Pair(..));
        if is_pair {
            check_pair(own, other)?;
        }
        Ok(own.rank(me).map(|rank| Seat {
            team: if is_pair { Team::pair(ours, rank, theirs) } else { Team::group(ours, rank) },
            // A sum, because the two sides name the groups in opposite orders.
            digest: own.0.digest.wrapping_add(other.0.digest),
            previous: rank.checked_sub(1).map_or(theirs[theirs.len() - 1], |before| ours[before]),
            next: *ours.get(rank + 1).unwrap_or(&theirs[0]),
        }))
    }
}

fn check_pair(a: &Group, b: &Group) -> Result {
    if a.is_empty() || b.is_empty() {
        return Err(Error::new(ErrorKind::Argument, "one of the two groups is empty"));
    }
    match a.0.pids.iter().find(|pid| b.0.ranks.contains_key(pid)) {
        Some(shared) => Err(Error::new(ErrorKind::Argument, format_args!("pid {shared} is in both groups"))),
        None => Ok(()),
    }
}

/// A context whose collectives are among some processes only, from [`Context::on`] or [`Context::between`].
/// Pids, requests and syncs are still those of the whole section.
///
/// ```
/// lpf::run_threads(4, |cx| {
///     let mine = cx.pid();
///     let column = lpf::Group::new([mine % 2, mine % 2 + 2])?;
///     let mut cx = cx.on(&column);
///     assert_eq!(cx.allreduce(mine, usize::min)?, mine % 2);
///     assert_eq!(cx.allreduce(mine, usize::max)?, mine % 2 + 2);
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the group holds only for collectives that are called on this value"]
pub struct Among<'a> {
    cx: &'a mut Context,
    outer: Scope,
}

impl Context {
    /// The context with its collectives confined to `group`.
    ///
    /// Every process of the section makes the same collective call, with its own group or with `None`, so
    /// disjoint groups work in the same supersteps. Each group has its own root, which is a pid, and its own
    /// lengths. Blocks and folds follow the ranks.
    ///
    /// A group that does not list the caller counts as `None`. Such a process only keeps in step: its
    /// arguments stay as they are, and it gets back its own value or an empty result.
    ///
    /// ```
    /// let evens = lpf::Group::new([0, 2])?;
    /// let sums = lpf::run_threads(4, |cx| cx.on(&evens).allreduce(10, |a, b| a + b))?;
    /// assert_eq!(sums, [20, 10, 20, 10]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// A collective fails the section unless every process that a group lists has given the same list.
    ///
    /// # Cost
    /// O(1). A collective on a group takes one superstep, and a reduction or scan of a slice takes two.
    pub fn on<'g>(&mut self, group: impl Into<Option<&'g Group>>) -> Among<'_> {
        self.among(group.into().cloned().map_or(Scope::NoGroup, Scope::Group))
    }

    /// The context with its collectives going between two disjoint groups, which may differ in size and may
    /// be given in either order. Otherwise it is like [`Context::on`].
    ///
    /// A broadcast goes from its root to the members of the other group. An allgather gives each process the
    /// blocks of the other group, whose length may differ from its own. An allreduce gives it the fold of the
    /// other group's values.
    ///
    /// ```
    /// let (server, clients) = (lpf::Group::new([0])?, lpf::Group::new(1..4)?);
    /// let heard = lpf::run_threads(4, |cx| {
    ///     let mine = 10 + cx.pid();
    ///     cx.between(&server, &clients).allgather(mine)
    /// })?;
    /// assert_eq!(heard, [&[11, 12, 13][..], &[10], &[10], &[10]]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// Any other collective fails the section, as do groups that overlap or are empty.
    ///
    /// # Cost
    /// As for [`Context::on`].
    pub fn between(&mut self, one: &Group, other: &Group) -> Among<'_> {
        self.among(Scope::Pair(one.clone(), other.clone()))
    }

    fn among(&mut self, scope: Scope) -> Among<'_> {
        Among { outer: std::mem::replace(&mut self.collectives.scope, scope), cx: self }
    }
}

impl Deref for Among<'_> {
    type Target = Context;

    fn deref(&self) -> &Context {
        self.cx
    }
}

impl DerefMut for Among<'_> {
    fn deref_mut(&mut self) -> &mut Context {
        self.cx
    }
}

impl Drop for Among<'_> {
    fn drop(&mut self) {
        self.cx.collectives.scope = std::mem::take(&mut self.outer);
    }
}
