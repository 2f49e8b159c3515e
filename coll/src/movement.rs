//! The collectives that move blocks of a length that everyone knows.

use lpf_core::{Area, Context, Pid, Result, Source};

use crate::team::Shares;
use crate::{Team, wide};

/// A broadcast takes a second superstep if that spares the root about this many bytes.
const RELAY_FROM: usize = 256 << 10;

/// What becomes of the block that a process would send to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OwnBlock {
    /// It is delivered like the others.
    Copied,
    /// Neither its source nor its place is touched.
    Skipped,
}

impl OwnBlock {
    #[inline(always)]
    fn lets_through(self, cx: &Context, peer: Pid) -> bool {
        self == Self::Copied || peer != cx.pid()
    }
}

/// An area of equal blocks, one for each rank, is as long as a whole number of them.
impl Team<'_> {
    /// From `src` on the root to `dst` on its peers. The two are equally long, and each process uses one.
    ///
    /// On a whole context a long one syncs.
    #[inline(always)]
    pub fn broadcast(self, cx: &mut Context, root: Pid, src: Area, dst: Area) -> Result {
        self.check_root(root)?;
        // Relaying moves twice the data's length in all, against once for each receiver.
        if self.is_whole() && self.sources().saturating_sub(3).saturating_mul(src.len()) >= RELAY_FROM {
            self.relay(cx, root, src, dst)
        } else if cx.pid() == root {
            self.peers.without(root).try_for_each(|(_, peer)| cx.post(Source::Later(src), peer))
        } else if self.peers.contains(root) {
            cx.expect(root, dst)
        } else {
            Ok(())
        }
    }

    /// The root gives each receiver a share, which that passes on to the others.
    #[inline(never)]
    fn relay(self, cx: &mut Context, root: Pid, src: Area, dst: Area) -> Result {
        if self.prefers_tree(src.len()) {
            return wide::broadcast(cx, root, src, dst);
        }
        let shares = Shares::new(src.len(), 1, self.sources() - 1);
        let share_of = |pid: Pid| shares.of((pid - Pid::from(pid > root)) as usize);
        let me = cx.pid();
        if me == root {
            for (_, peer) in self.peers.without(root) {
                cx.post(Source::Later(src.part(share_of(peer))), peer)?;
            }
            return cx.sync();
        }
        let own = dst.part(share_of(me));
        cx.expect(root, own)?;
        cx.sync()?;
        for (_, peer) in self.peers.without(root).filter(|&(_, peer)| peer != me) {
            cx.post(Source::Later(own), peer)?;
            cx.expect(peer, dst.part(share_of(peer)))?;
        }
        Ok(())
    }

    /// From the blocks of `src` on the root to each member's `dst`.
    #[inline(always)]
    pub fn scatter(self, cx: &mut Context, root: Pid, src: Area, dst: Area, own: OwnBlock) -> Result {
        self.check_root(root)?;
        if cx.pid() == root {
            self.post_blocks(cx, src, own)?;
        }
        if own.lets_through(cx, root) { cx.expect(root, dst) } else { Ok(()) }
    }

    /// From each member's `src` to the blocks of `dst` on the root.
    #[inline(always)]
    pub fn gather(self, cx: &mut Context, root: Pid, src: Area, dst: Area, own: OwnBlock) -> Result {
        self.check_root(root)?;
        if cx.pid() == root {
            self.expect_blocks(cx, dst, own)?;
        }
        if own.lets_through(cx, root) { cx.post(Source::Later(src), root) } else { Ok(()) }
    }

    /// From each process's `src` to the blocks of `dst` on all its peers.
    #[inline(always)]
    pub fn allgather(self, cx: &mut Context, src: Area, dst: Area, own: OwnBlock) -> Result {
        for (_, peer) in self.peers.iter() {
            if own.lets_through(cx, peer) {
                cx.post(Source::Later(src), peer)?;
            }
        }
        self.expect_blocks(cx, dst, own)
    }

    /// From block `j` of `src` on rank `k` to block `k` of `dst` on rank `j`.
    #[inline(always)]
    pub fn alltoall(self, cx: &mut Context, src: Area, dst: Area, own: OwnBlock) -> Result {
        self.post_blocks(cx, src, own)?;
        self.expect_blocks(cx, dst, own)
    }

    #[inline(always)]
    fn post_blocks(self, cx: &mut Context, src: Area, own: OwnBlock) -> Result {
        for (peer, block) in self.blocks(src) {
            if own.lets_through(cx, peer) {
                cx.post(Source::Later(block), peer)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn expect_blocks(self, cx: &mut Context, dst: Area, own: OwnBlock) -> Result {
        for (peer, block) in self.blocks(dst) {
            if own.lets_through(cx, peer) {
                cx.expect(peer, block)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn blocks(self, area: Area) -> impl Iterator<Item = (Pid, Area)> {
        let len = area.len() / self.sources();
        self.peers.iter().map(move |(rank, peer)| (peer, area.part(rank * len..(rank + 1) * len)))
    }
}
