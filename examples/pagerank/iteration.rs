//! One process's part in the power iteration.

use std::ops::Range;

use itertools::Itertools;
use lpf::{Buffer, Context, Result};

use crate::graph::Graph;

pub const DAMPING: f64 = 0.85;

/// A process that needs the values of some of this one's pages.
struct Subscriber {
    pages: Vec<u32>,
    /// Where they are packed here, and where they go there.
    packed: Range<usize>,
    place: usize,
}

/// Copies of the values that this process's pages need, and the plan that keeps the others' copies fresh.
struct Halo {
    values: Buffer<f64>,
    outgoing: Buffer<f64>,
    /// By pid.
    subscribers: Vec<Subscriber>,
}

impl Halo {
    /// `pages` are in order. Process t owns `block` pages, from `t * block`.
    fn plan(cx: &mut Context, pages: &[u32], block: usize) -> Result<Self> {
        let starts: Vec<_> =
            (0..=cx.nprocs()).map(|t| pages.partition_point(|&page| (page as usize) < t * block)).collect();
        let wanted = cx.alltoall_var(starts.windows(2).map(|ends| &pages[ends[0]..ends[1]]))?;
        let mut end = 0;
        let subscriber = |(place, pages): (usize, &[u32])| {
            end += pages.len();
            let pages: Vec<_> = pages.iter().map(|&page| (page as usize % block) as u32).collect();
            Subscriber { packed: end - pages.len()..end, pages, place }
        };
        let places = cx.alltoall(&starts[..cx.nprocs()])?;
        let subscribers = places.into_iter().zip(wanted.iter()).map(subscriber).collect();
        Ok(Self { values: cx.zeroed(pages.len())?, outgoing: cx.local(vec![0.0; end]), subscribers })
    }

    /// Packs what each peer needs of `own`. What this process needs goes straight to its place.
    fn pack(&mut self, cx: &Context, own: &[f64]) {
        for (peer, Subscriber { pages, packed, place }) in self.subscribers.iter().enumerate() {
            let into = match peer == cx.pid() {
                true => &mut self.values.view_mut(cx)[*place..],
                false => &mut self.outgoing.view_mut(cx)[packed.start..],
            };
            into.iter_mut().zip(pages).for_each(|(value, &page)| *value = own[page as usize]);
        }
    }

    /// Queues one put for each peer that needs anything.
    fn publish(&self, cx: &Context) -> Result {
        let mut peers = self.subscribers.iter().enumerate().filter(|&(peer, _)| peer != cx.pid());
        peers.try_for_each(|(peer, it)| {
            cx.hpput(self.outgoing.at(it.packed.clone()), peer, self.values.at(it.place..))
        })
    }
}

/// A block of pages, and the links that lead to them.
pub struct Block {
    pub ranks: Vec<f64>,
    all_pages: f64,
    degrees: Vec<u32>,
    /// A target counts within the block, and a source within the halo.
    links: Vec<[u32; 2]>,
    halo: Halo,
    scratch: Vec<f64>,
    /// The rank of the pages without links, and how much the last iteration has changed the ranks.
    sums: [f64; 2],
}

impl Block {
    /// Takes the graph from process 0.
    pub fn distribute(cx: &mut Context, graph: &Graph) -> Result<Self> {
        let (p, n) = (cx.nprocs(), cx.broadcast(0, graph.out_degrees.len())?);
        let block = n.div_ceil(p);
        let first_page = |t: usize| (t * block).min(graph.out_degrees.len());
        let first_link = |t: usize| graph.links.partition_point(|&[target, _]| (target as usize) < t * block);
        let degrees =
            cx.scatter_var(0, (0..p).map(|t| &graph.out_degrees[first_page(t)..first_page(t + 1)]))?;
        let mut links = cx.scatter_var(0, (0..p).map(|t| &graph.links[first_link(t)..first_link(t + 1)]))?;

        let sources: Vec<_> = links.iter().map(|&[_, source]| source).sorted_unstable().dedup().collect();
        let halo = Halo::plan(cx, &sources, block)?;
        for [target, source] in &mut links {
            (*target, *source) =
                (*target % block as u32, sources.partition_point(|page| page < source) as u32);
        }
        let ranks = vec![1.0 / n as f64; degrees.len()];
        let (scratch, sums) = (ranks.clone(), [0.0, f64::INFINITY]);
        Ok(Self { ranks, all_pages: n as f64, degrees, links, halo, scratch, sums })
    }

    /// A page divides its rank among its links, or among all pages if it has none.
    pub fn share_out(&mut self, cx: &Context) {
        let mut dangling = 0.0;
        for ((share, rank), &degree) in self.scratch.iter_mut().zip(&self.ranks).zip(&self.degrees) {
            if degree == 0 { dangling += rank } else { *share = rank / f64::from(degree) }
        }
        self.sums[0] = dangling;
        self.halo.pack(cx, &self.scratch);
    }

    /// All of an iteration's communication: the reduction's superstep carries the puts too. Returns how much the
    /// last iteration has changed the ranks of all pages.
    pub fn exchange(&mut self, cx: &mut Context) -> Result<f64> {
        self.halo.publish(cx)?;
        self.sums = cx.allreduce(self.sums, |a, b| [a[0] + b[0], a[1] + b[1]])?;
        Ok(self.sums[1])
    }

    pub fn take_in(&mut self, cx: &Context) {
        let (arrived, inflows) = (self.halo.values.view(cx), &mut self.scratch[..]);
        inflows.fill(self.sums[0] / self.all_pages);
        self.links.iter().for_each(|&[target, source]| inflows[target as usize] += arrived[source as usize]);
        let mut change = 0.0;
        for (rank, inflow) in self.ranks.iter_mut().zip(inflows) {
            let new = (1.0 - DAMPING) / self.all_pages + DAMPING * *inflow;
            change += (new - std::mem::replace(rank, new)).abs();
        }
        self.sums[1] = change;
    }
}
