//! Collectives on slices and regions whose length is the same on every process.

use lpf_coll::Recipients;

use super::call::{OnPair, call};
use crate::{Context, Input, Output, Pod, Result};

/// # Collectives on slices
///
/// They follow the rules of the [collectives on values](#collectives-on-values), and write their result in
/// place. Each operand is a slice or a region, strided or not: see [`Input`] and [`Output`]. A source and a
/// destination may overlap. If a request of the same superstep writes to an operand, the result has
/// unspecified values.
///
/// In the costs, n is the size in bytes of what one process gives to one other.
impl Context {
    /// Copies the root's `data` over everyone else's, which is as long.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let mut key = if cx.pid() == 0 { *b"open" } else { [0; 4] };
    ///     cx.broadcast_slice(0, &mut key)?;
    ///     assert_eq!(&key, b"open");
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·n·g + l. Long data on a whole context of four or more takes 2n·g + 2l instead.
    pub fn broadcast_slice<'a, T: Pod>(&mut self, root: usize, data: impl Into<Output<'a, T>>) -> Result {
        let data = data.into();
        let call = call!("broadcast_slice", T).root(root).len(data.len()).on_pair(OnPair::SameLength);
        self.collective(call, |member| member.broadcast(data)).map(drop)
    }

    /// Copies block `k` of the root's `source` to `into` on process `k`. The others' sources are not used.
    ///
    /// ```
    /// lpf::run_threads(2, |cx| {
    ///     let mut mine = [0; 2];
    ///     cx.scatter_slice(0, &[1, 2, 3, 4], &mut mine)?;
    ///     assert_eq!(mine, [[1, 2], [3, 4]][cx.pid()]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·n·g + l.
    pub fn scatter_slice<'a, T: Pod>(
        &mut self,
        root: usize,
        source: impl Into<Input<'a, T>>,
        into: impl Into<Output<'a, T>>,
    ) -> Result {
        let (source, into) = (source.into(), into.into());
        let call = call!("scatter_slice", T).root(root).len(into.len());
        self.collective(call, |member| member.scatter(source, into)).map(drop)
    }

    /// Copies the `source` of process `k` to block `k` of the root's `into`. The others' are not used.
    ///
    /// ```
    /// lpf::run_threads(2, |cx| {
    ///     let mut all = vec![0; if cx.pid() == 0 { 4 } else { 0 }];
    ///     cx.gather_slice(0, &[cx.pid(), 5], &mut all)?;
    ///     assert!(cx.pid() != 0 || all == [0, 5, 1, 5]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·n·g + l.
    pub fn gather_slice<'a, T: Pod>(
        &mut self,
        root: usize,
        source: impl Into<Input<'a, T>>,
        into: impl Into<Output<'a, T>>,
    ) -> Result {
        let (source, into) = (source.into(), into.into());
        let call = call!("gather_slice", T).root(root).len(source.len());
        self.collective(call, |member| member.gather(source, into)).map(drop)
    }

    /// Copies the `source` of process `k` to block `k` of everyone's `into`.
    ///
    /// ```
    /// lpf::run_threads(2, |cx| {
    ///     let mut all = [0; 4];
    ///     cx.allgather_slice(&[cx.pid(), 5], &mut all)?;
    ///     assert_eq!(all, [0, 5, 1, 5]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·n·g + l.
    pub fn allgather_slice<'a, T: Pod>(
        &mut self,
        source: impl Into<Input<'a, T>>,
        into: impl Into<Output<'a, T>>,
    ) -> Result {
        let (source, into) = (source.into(), into.into());
        let call = call!("allgather_slice", T).len(source.len()).on_pair(OnPair::LengthPerGroup);
        self.collective(call, |member| member.allgather(source, into)).map(drop)
    }

    /// Copies block `j` of the `source` of process `k` to block `k` of `into` on process `j`.
    ///
    /// ```
    /// lpf::run_threads(2, |cx| {
    ///     let rows = cx.local([b"aabb", b"ccdd"][cx.pid()].to_vec());
    ///     cx.alltoall_slice(rows.at(..), rows.at(..))?;
    ///     assert_eq!(rows.view(cx), [b"aacc", b"bbdd"][cx.pid()]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·n·g + l.
    pub fn alltoall_slice<'a, T: Pod>(
        &mut self,
        source: impl Into<Input<'a, T>>,
        into: impl Into<Output<'a, T>>,
    ) -> Result {
        let (source, into) = (source.into(), into.into());
        self.collective(call!("alltoall_slice", T).len(source.len()), |member| {
            let block = source.len() / member.team.sources();
            member.alltoall(source, into, block)
        })
        .map(drop)
    }

    /// Folds everyone's `data`, element by element, into the root's. The others' stays as it is.
    ///
    /// ```
    /// lpf::run_threads(3, |cx| {
    ///     let mut counts = [1, cx.pid()];
    ///     cx.reduce_slice(0, &mut counts, |a, b| a + b)?;
    ///     assert_eq!(counts, if cx.pid() == 0 { [3, 3] } else { [1, cx.pid()] });
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// As [`Context::allreduce_slice`].
    pub fn reduce_slice<'a, T: Pod>(
        &mut self,
        root: usize,
        data: impl Into<Output<'a, T>>,
        op: impl FnMut(T, T) -> T,
    ) -> Result {
        let data = data.into();
        let call = call!("reduce_slice", T).root(root).len(data.len()).two_phase();
        self.collective(call, |member| member.reduce(data, Recipients::Root(member.root), op)).map(drop)
    }

    /// Replaces `data` by the fold of everyone's, element by element.
    ///
    /// ```
    /// lpf::run_threads(3, |cx| {
    ///     let mut peaks = [cx.pid() as f64, -(cx.pid() as f64)];
    ///     cx.allreduce_slice(&mut peaks, f64::max)?;
    ///     assert_eq!(peaks, [2.0, 0.0]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// (p − 1)·n·g + l while p·n is at most 16 KiB. Longer data is split over the processes, for 2n·g + 2l
    /// and about one call of `op` for each element. A whole context adds up to one l for each further MiB.
    pub fn allreduce_slice<'a, T: Pod>(
        &mut self,
        data: impl Into<Output<'a, T>>,
        op: impl FnMut(T, T) -> T,
    ) -> Result {
        let data = data.into();
        let call = call!("allreduce_slice", T).len(data.len()).two_phase().on_pair(OnPair::SameLength);
        self.collective(call, |member| member.reduce(data, Recipients::All, op)).map(drop)
    }

    /// Replaces `data` by the fold, element by element, of the processes up to and including this one.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let mut ends = [2, 5];
    ///     cx.scan_slice(&mut ends, |a, b| a + b)?;
    ///     assert_eq!(ends, [2 * (cx.pid() + 1), 5 * (cx.pid() + 1)]);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// As [`Context::allreduce_slice`].
    pub fn scan_slice<'a, T: Pod>(
        &mut self,
        data: impl Into<Output<'a, T>>,
        op: impl FnMut(T, T) -> T,
    ) -> Result {
        let data = data.into();
        let call = call!("scan_slice", T).len(data.len()).two_phase();
        self.collective(call, |member| member.reduce(data, Recipients::Prefixes, op)).map(drop)
    }
}
