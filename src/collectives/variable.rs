//! Collectives whose receivers do not know the lengths.

use std::marker::PhantomData;
use std::ops::Index;

use lpf_coll::Received;

use super::call::{OnPair, call};
use crate::{Context, Input, Pod, Result};

/// One slice from each sender, indexed by pid, or by rank on a group. The elements stay where they arrived.
///
/// It borrows nothing, so it can be kept across syncs and sent on.
///
/// ```
/// lpf::run_threads(2, |cx| {
///     let words = cx.allgather_var(["bulk", "synchronous"][cx.pid()].as_bytes())?;
///     assert_eq!(&words[1], b"synchronous");
///     Ok(())
/// })?;
/// # Ok::<(), lpf::Error>(())
/// ```
#[derive(Debug)]
pub struct Parts<T> {
    received: Received,
    element: PhantomData<T>,
}

/// # Collectives of variable length
///
/// They follow the rules of the [collectives on values](#collectives-on-values). Only the sender knows how
/// long a part is, and it may be empty. Each part is a slice or a region: see [`Input`].
///
/// In the costs, h is the most bytes that any process sends or receives.
impl Context {
    /// The root's `source`. The others' are not used. Between two groups, the root's own side gets nothing.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let name = if cx.pid() == 0 { "input.txt" } else { "" };
    ///     assert_eq!(cx.broadcast_var(0, name.as_bytes())?, b"input.txt");
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// h·g + l, where h is p − 1 times the source, and one local copy. For long data on many processes,
    /// broadcast the length and use [`Context::broadcast_slice`].
    pub fn broadcast_var<'a, T: Pod>(
        &mut self,
        root: usize,
        source: impl Into<Input<'a, T>>,
    ) -> Result<Vec<T>> {
        let source = if self.pid() == root { source.into() } else { Input::from(&[]) };
        let call = call!("broadcast_var", T).root(root).on_pair(OnPair::LengthPerGroup);
        let received = self.collective(call, |member| {
            member.exchange([source], |team, core, root, areas| team.broadcast_variable(core, root, areas[0]))
        })?;
        Ok(Parts::new(received).concat())
    }

    /// This process's part of the root's `parts`, which has one for each. The others' are not used.
    ///
    /// ```
    /// let parts = [vec![1, 2, 3], vec![4]];
    /// assert_eq!(lpf::run_threads(2, |cx| cx.scatter_var(0, &parts))?, parts);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// h·g + l, and one local copy.
    pub fn scatter_var<'a, T: Pod>(
        &mut self,
        root: usize,
        parts: impl IntoIterator<Item: Into<Input<'a, T>>>,
    ) -> Result<Vec<T>> {
        let parts = if self.pid() == root { self.listed(parts) } else { Vec::new() };
        let received = self.collective(call!("scatter_var", T).root(root), |member| {
            member.exchange(parts, |team, core, root, areas| team.scatter_variable(core, root, areas))
        })?;
        Ok(Parts::new(received).concat())
    }

    /// Everyone's `source` on process `root`, and no parts on the others.
    ///
    /// ```
    /// let all = lpf::run_threads(3, |cx| Ok(cx.gather_var(0, &vec![cx.pid(); cx.pid()])?.concat()))?;
    /// assert_eq!(all, [vec![1, 2, 2], vec![], vec![]]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// h·g + l.
    pub fn gather_var<'a, T: Pod>(
        &mut self,
        root: usize,
        source: impl Into<Input<'a, T>>,
    ) -> Result<Parts<T>> {
        let source = source.into();
        let received = self.collective(call!("gather_var", T).root(root), |member| {
            member.exchange([source], |team, core, root, areas| team.gather_variable(core, root, areas[0]))
        })?;
        Ok(Parts::new(received))
    }

    /// Everyone's `source`.
    ///
    /// ```
    /// lpf::run_threads(3, |cx| {
    ///     let samples = vec![cx.pid(); cx.pid()];
    ///     assert_eq!(cx.allgather_var(&samples)?.concat(), [1, 2, 2]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// h·g + l.
    pub fn allgather_var<'a, T: Pod>(&mut self, source: impl Into<Input<'a, T>>) -> Result<Parts<T>> {
        let source = source.into();
        let received =
            self.collective(call!("allgather_var", T).on_pair(OnPair::LengthPerGroup), |member| {
                member.exchange([source], |team, core, _, areas| team.allgather_variable(core, areas[0]))
            })?;
        Ok(Parts::new(received))
    }

    /// Sends the `k`-th of `parts` to each process `k`, and returns the parts received.
    ///
    /// ```
    /// lpf::run_threads(2, |cx| {
    ///     let sorted: &[u32] = [&[1, 5, 8][..], &[2, 3, 9]][cx.pid()];
    ///     let (low, high) = sorted.split_at(sorted.partition_point(|&key| key < 5));
    ///     let runs = cx.alltoall_var([low, high])?;
    ///     assert_eq!(runs.concat(), [[1, 2, 3], [5, 8, 9]][cx.pid()]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// h·g + l.
    pub fn alltoall_var<'a, T: Pod>(
        &mut self,
        parts: impl IntoIterator<Item: Into<Input<'a, T>>>,
    ) -> Result<Parts<T>> {
        let parts = self.listed(parts);
        let received = self.collective(call!("alltoall_var", T), |member| {
            member.exchange(parts, |team, core, _, areas| team.alltoall_variable(core, areas))
        })?;
        Ok(Parts::new(received))
    }

    /// One part more than there are processes shows that there are too many, even if they never end.
    fn listed<'a, T>(&self, parts: impl IntoIterator<Item: Into<Input<'a, T>>>) -> Vec<Input<'a, T>> {
        parts.into_iter().take(self.nprocs() + 1).map(Into::into).collect()
    }
}

impl<T: Pod> Parts<T> {
    fn new(received: Option<Received>) -> Self {
        Self { received: received.unwrap_or_default(), element: PhantomData }
    }

    /// The number of parts.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(3, |cx| Ok(cx.gather_var(1, b"x")?.len()))?, [0, 3, 0]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn len(&self) -> usize {
        self.received.len()
    }

    /// Whether there are no parts, not even empty ones.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| Ok(cx.gather_var(0, b"")?.is_empty()))?, [false, true]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn is_empty(&self) -> bool {
        self.received.is_empty()
    }

    /// The parts in the order of their senders.
    ///
    /// ```
    /// lpf::run_threads(3, |cx| {
    ///     let parts = cx.allgather_var(&vec![0u8; cx.pid()])?;
    ///     assert!(parts.iter().map(|part| part.len()).eq([0, 1, 2]));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1) a part.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|sender| &self[sender])
    }

    /// All parts, end to end.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| Ok(cx.allgather_var(b"ab")?.concat()))?, [b"abab"; 2]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// One local copy.
    pub fn concat(&self) -> Vec<T> {
        self.iter().collect::<Vec<_>>().concat()
    }
}

impl<T: Pod> Index<usize> for Parts<T> {
    type Output = [T];

    #[inline]
    #[track_caller]
    fn index(&self, sender: usize) -> &[T] {
        match self.received.get(sender) {
            // No bytes have no alignment either.
            Some([]) => &[],
            Some(bytes) => bytemuck::cast_slice(bytes),
            None => panic!("there is no part {sender} among {}", self.len()),
        }
    }
}
