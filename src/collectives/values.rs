//! Collectives on single values.

use std::slice::{from_mut, from_ref};

use lpf_coll::Recipients;

use super::call::{OnPair, call};
use crate::{Context, Input, Pod, Result};

/// # Collectives on values
///
/// All processes make the same collective call. It ends the superstep, so it also carries out the requests
/// queued before it, and messages stay in the inbox. [`Context::on`] confines it to a group.
///
/// Any error or panic inside a collective fails the section. So does a difference between the processes in
/// the call, the root, the size of an element, or a length that must be the same.
///
/// Reductions fold from the left in pid order. The operator need not commute, and every process gets the
/// same bits on every engine.
///
/// In the costs, p is the number of processes that take part, and b is the size of a value in bytes. On a
/// whole context of more than 64, a short broadcast, allgather, allreduce or scan takes ⌈log₃₂ p⌉ supersteps.
impl Context {
    /// The `value` of process `root`.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(3, |cx| cx.broadcast(2, cx.pid() * 10))?, [20, 20, 20]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// As [`Context::broadcast_slice`]: (p − 1)·b·g + l.
    #[inline]
    pub fn broadcast<T: Pod>(&mut self, root: usize, mut value: T) -> Result<T> {
        let call = call!("broadcast", T).root(root).len(1).on_pair(OnPair::SameLength);
        self.collective(call, |member| member.broadcast(from_mut(&mut value).into()))?;
        Ok(value)
    }

    /// This process's element of the root's `values`, which has one for each. The others' are not used. A
    /// process outside the group gets zero.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(3, |cx| cx.scatter(0, &[7, 8, 9]))?, [7, 8, 9]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·b·g + l.
    pub fn scatter<'a, T: Pod>(&mut self, root: usize, values: impl Into<Input<'a, T>>) -> Result<T> {
        let (values, mut mine) = (values.into(), T::zeroed());
        let call = call!("scatter", T).root(root).len(1);
        self.collective(call, |member| member.scatter(values, from_mut(&mut mine).into()))?;
        Ok(mine)
    }

    /// Everyone's `value` on process `root`, in pid order, and an empty vector on the others.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| cx.gather(1, cx.pid() * 10))?, [vec![], vec![0, 10]]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·b·g + l.
    pub fn gather<T: Pod>(&mut self, root: usize, value: T) -> Result<Vec<T>> {
        let all = self.collective(call!("gather", T).root(root).len(1), |member| {
            let mut all = vec![value; if member.is_root() { member.team.sources() } else { 0 }];
            member.gather(from_ref(&value).into(), (&mut all).into()).map(|()| all)
        })?;
        Ok(all.unwrap_or_default())
    }

    /// Everyone's `value`, in pid order.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| cx.allgather(cx.pid() * 10))?, [[0, 10], [0, 10]]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·b·g + l.
    pub fn allgather<T: Pod>(&mut self, value: T) -> Result<Vec<T>> {
        let all = self.collective(call!("allgather", T).len(1).on_pair(OnPair::SameLength), |member| {
            let mut all = vec![value; member.team.sources()];
            member.allgather(from_ref(&value).into(), (&mut all).into()).map(|()| all)
        })?;
        Ok(all.unwrap_or_default())
    }

    /// Sends `values[k]` to each process `k`, and returns the values received, in pid order.
    ///
    /// ```
    /// let table = [[1, 2], [3, 4]];
    /// assert_eq!(lpf::run_threads(2, |cx| cx.alltoall(&table[cx.pid()]))?, [[1, 3], [2, 4]]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·b·g + l.
    pub fn alltoall<'a, T: Pod>(&mut self, values: impl Into<Input<'a, T>>) -> Result<Vec<T>> {
        let values = values.into();
        let all = self.collective(call!("alltoall", T).len(1), |member| {
            let mut all = vec![T::zeroed(); member.team.sources()];
            member.alltoall(values, (&mut all).into(), 1).map(|()| all)
        })?;
        Ok(all.unwrap_or_default())
    }

    /// The fold of everyone's `value` on process `root`, and `None` on the others.
    ///
    /// ```
    /// let sums = lpf::run_threads(3, |cx| cx.reduce(0, cx.pid() + 1, |a, b| a + b))?;
    /// assert_eq!(sums, [Some(6), None, None]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·b·g + l, and p − 1 calls of `op`.
    #[inline]
    pub fn reduce<T: Pod>(
        &mut self,
        root: usize,
        mut value: T,
        op: impl FnMut(T, T) -> T,
    ) -> Result<Option<T>> {
        let total = self.collective(call!("reduce", T).root(root).len(1), |member| {
            member.reduce(from_mut(&mut value).into(), Recipients::Root(member.root), op)?;
            Ok(member.is_root().then_some(value))
        })?;
        Ok(total.flatten())
    }

    /// The fold of everyone's `value`.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(3, |cx| cx.allreduce(cx.pid() + 1, |a, b| 10 * a + b))?, [123; 3]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·b·g + l, and p − 1 calls of `op`.
    #[inline]
    pub fn allreduce<T: Pod>(&mut self, mut value: T, op: impl FnMut(T, T) -> T) -> Result<T> {
        let call = call!("allreduce", T).len(1).on_pair(OnPair::SameLength);
        self.collective(call, |member| member.reduce(from_mut(&mut value).into(), Recipients::All, op))?;
        Ok(value)
    }

    /// The fold of the values of the processes up to and including this one.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(3, |cx| cx.scan(cx.pid() + 1, |a, b| a + b))?, [1, 3, 6]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·b·g + l, and up to p − 1 calls of `op`.
    #[inline]
    pub fn scan<T: Pod>(&mut self, mut value: T, op: impl FnMut(T, T) -> T) -> Result<T> {
        let call = call!("scan", T).len(1);
        self.collective(call, |member| member.reduce(from_mut(&mut value).into(), Recipients::Prefixes, op))?;
        Ok(value)
    }
}
