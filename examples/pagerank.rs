//! PageRank by power iteration, at one superstep an iteration. It checks its answer, and prints the top ten.
//!
//! `cargo run --release --example pagerank -- [FILE.mtx]`
//!
//! The file is a square Matrix Market matrix in coordinate form. An entry in row i and column j is a link
//! from page i to page j, whatever its value. With no file, the graph is a generated one.

use std::fmt::Write;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lpf::{Buffer, Context, Error, Result};
use sprs::num_kinds::Pattern;

const DAMPING: f64 = 0.85;
/// The iteration ends when it changes the ranks, which add up to 1, by less than this in all.
const TOLERANCE: f64 = 1e-10;

/// Pages count from 0.
#[derive(Default)]
struct Graph {
    /// Distinct pairs of a target and a source, in order.
    links: Vec<[u32; 2]>,
    out_degrees: Vec<u32>,
}

/// Copies of the values that this process's pages need, and the plan that keeps the others' copies fresh.
struct Halo {
    values: Buffer<f64>,
    /// For each peer: where its copies of this process's pages go, and which pages they are.
    subscribers: Vec<(usize, Vec<u32>)>,
}

impl Halo {
    /// `pages` are in order. Process t owns `block` pages, from `t * block`.
    fn plan(cx: &mut Context, pages: &[u32], block: usize) -> Result<Self> {
        let starts: Vec<_> =
            (0..=cx.nprocs()).map(|t| pages.partition_point(|&page| (page as usize) < t * block)).collect();
        let wanted = cx.alltoall_var(starts.windows(2).map(|ends| &pages[ends[0]..ends[1]]))?;
        let places = cx.alltoall(&starts[..cx.nprocs()])?;
        let own = |pages: &[u32]| pages.iter().map(|&page| (page as usize % block) as u32).collect();
        let subscribers = places.into_iter().zip(wanted.iter().map(own)).collect();
        Ok(Self { values: cx.zeroed(pages.len())?, subscribers })
    }

    /// Queues one put for each peer that needs any of this process's values.
    fn publish(&self, cx: &Context, own: &[f64]) -> Result {
        let mut packed = Vec::new();
        for (peer, (place, pages)) in self.subscribers.iter().enumerate().filter(|(_, it)| !it.1.is_empty()) {
            packed.clear();
            packed.extend(pages.iter().map(|&page| own[page as usize]));
            cx.put(&packed, peer, self.values.at(*place..))?;
        }
        Ok(())
    }
}

/// Takes the graph from process 0, and returns the ranks there, with the number of iterations.
fn pagerank(cx: &mut Context, graph: &Graph) -> Result<(Vec<f64>, usize)> {
    // Each process gets a block of pages, and the links that lead to them.
    let (p, n) = (cx.nprocs(), cx.broadcast(0, graph.out_degrees.len())?);
    let block = n.div_ceil(p);
    let first_page = |t: usize| (t * block).min(graph.out_degrees.len());
    let first_link = |t: usize| graph.links.partition_point(|&[target, _]| (target as usize) < t * block);
    let degrees = cx.scatter_var(0, (0..p).map(|t| &graph.out_degrees[first_page(t)..first_page(t + 1)]))?;
    let mut links = cx.scatter_var(0, (0..p).map(|t| &graph.links[first_link(t)..first_link(t + 1)]))?;

    // From here on a link's target counts within the block, and its source within the halo.
    let sources: Vec<_> = links.iter().map(|&[_, source]| source).sorted_unstable().dedup().collect();
    let halo = Halo::plan(cx, &sources, block)?;
    for [target, source] in &mut links {
        (*target, *source) = (*target % block as u32, sources.partition_point(|page| page < source) as u32);
    }

    let (mut ranks, mut change) = (vec![1.0 / n as f64; degrees.len()], f64::INFINITY);
    let (mut shares, mut inflows) = (ranks.clone(), ranks.clone());
    let mut iterations = 0;
    loop {
        // A page divides its rank among its links, or among all pages if it has none.
        let mut dangling = 0.0;
        for ((share, rank), &degree) in shares.iter_mut().zip(&ranks).zip(&degrees) {
            if degree == 0 { dangling += rank } else { *share = rank / f64::from(degree) }
        }
        // The reduction's superstep carries the puts too.
        halo.publish(cx, &shares)?;
        let [dangling, last_change] = cx.allreduce([dangling, change], |a, b| [a[0] + b[0], a[1] + b[1]])?;
        if last_change < TOLERANCE {
            return Ok((cx.gather_var(0, &ranks)?.concat(), iterations));
        }

        let arrived = halo.values.view(cx);
        inflows.fill(dangling / n as f64);
        links.iter().for_each(|&[target, source]| inflows[target as usize] += arrived[source as usize]);
        change = 0.0;
        for (rank, inflow) in ranks.iter_mut().zip(&inflows) {
            let new = (1.0 - DAMPING) / n as f64 + DAMPING * inflow;
            change += (new - std::mem::replace(rank, new)).abs();
        }
        iterations += 1;
    }
}

impl Graph {
    fn new(pages: usize, mut links: Vec<[u32; 2]>) -> Self {
        links.sort_unstable();
        links.dedup();
        let mut out_degrees = vec![0; pages];
        links.iter().for_each(|&[_, source]| out_degrees[source as usize] += 1);
        Self { links, out_degrees }
    }

    /// Pages have 0 to 9 links, and favour low numbers.
    fn generated() -> Self {
        const PAGES: u32 = 20_000;
        let fraction = |link: u32| (f64::from(link) * std::f64::consts::SQRT_2).fract();
        let target = |link| (fraction(link).powi(3) * f64::from(PAGES)) as u32;
        let links = (0..PAGES).flat_map(|page| (0..page % 10).map(move |n| [target(10 * page + n), page]));
        Self::new(PAGES as usize, links.collect())
    }

    fn read(path: &Path) -> Result<Self> {
        let parsed = std::fs::read(path)
            .map_err(Error::from)
            .and_then(|it| Self::parse(&String::from_utf8_lossy(&it)));
        parsed.map_err(|cause| Error::other(format_args!("{}: {cause}", path.display())))
    }

    /// `sprs` trusts the size line and takes no stray comment or blank line, so those are dealt with first.
    fn parse(text: &str) -> Result<Self> {
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        let mut lines = lines.map(str::trim).zip(1..).filter(|it| !it.0.is_empty());
        let banner = lines.next().unwrap_or_default().0.split_whitespace().join(" ");
        let lines: Vec<_> = lines.filter(|(line, _)| !line.starts_with('%')).collect();
        let bad = |(line, number): (&str, usize), why: &str| {
            Error::other(format_args!("line {number}, `{line:.80}`: {why}"))
        };
        let read = |text: &mut &[u8]| sprs::io::read_matrix_market_from_bufread::<Pattern, usize, _>(text);
        if read(&mut format!("{banner}\n1 1 0\n").as_bytes()).is_err() {
            let wanted = "%%MatrixMarket matrix coordinate real general";
            return Err(Error::other(format_args!("it does not start with a line like `{wanted}`")));
        }

        let (&size_line, entries) = lines.split_first().ok_or_else(|| Error::other("it has no size line"))?;
        let sizes = size_line.0.split_whitespace().map(str::parse::<usize>).collect_tuple();
        let Some((Ok(pages), Ok(columns), Ok(count))) = sizes else {
            return Err(bad(size_line, "expected the numbers of rows, columns and entries"));
        };
        if pages != columns || !(1..=u32::MAX as usize).contains(&pages) {
            return Err(bad(size_line, "the matrix must be square, with 1 to 4294967295 rows"));
        }
        if count != entries.len() {
            return Err(bad(size_line, &format!("{} entries follow, not {count}", entries.len())));
        }

        let body = entries.iter().map(|entry| entry.0).join("\n");
        let unbounded = format!("{banner}\n{0} {0} {count}\n{body}\n", usize::MAX);
        let mut unread = unbounded.as_bytes();
        let matrix = read(&mut unread).map_err(|_| {
            let last_read = entries[count - 1 - memchr::memchr_iter(b'\n', unread).count()];
            bad(last_read, &format!("not an entry of a `{banner}`, whose indices start at 1"))
        })?;
        let links = matrix.triplet_iter().map(|(_, (row, column))| match row.max(column) < pages {
            true => Ok([column as u32, row as u32]),
            false => Err(bad(size_line, &format!("the entry `{} {}` lies outside", row + 1, column + 1))),
        });
        Ok(Self::new(pages, links.collect::<Result<_>>()?))
    }

    /// How far `ranks` are from satisfying the definition, computed with no communication.
    fn residual(&self, ranks: &[f64]) -> f64 {
        let dangling: f64 = ranks.iter().zip(&self.out_degrees).filter(|it| *it.1 == 0).map(|it| it.0).sum();
        let pages = self.out_degrees.len();
        let mut due = vec![(1.0 - DAMPING + DAMPING * dangling) / pages as f64; pages];
        for [target, source] in self.links.iter().map(|link| link.map(|page| page as usize)) {
            due[target] += DAMPING * ranks[source] / f64::from(self.out_degrees[source]);
        }
        due.iter().zip_eq(ranks).map(|(due, rank)| (due - rank).abs()).sum()
    }
}

fn report(graph: &Graph, ranks: &[f64], iterations: usize) -> Result {
    let residual = graph.residual(ranks);
    if residual.is_nan() || residual > 10.0 * TOLERANCE {
        return Err(Error::other(format_args!("the ranks are wrong, by {residual:e} in all")));
    }
    let mut text =
        format!("{} pages, {} links, {iterations} iterations, checked\n", ranks.len(), graph.links.len());
    // Ranks that differ only by rounding count as equal, so that every process count prints the same.
    let key = |&(page, rank): &(usize, &f64)| (-(rank * 1e12).round() as i64, page);
    for (page, rank) in (1..).zip(ranks).k_smallest_by_key(10, key) {
        writeln!(text, "{page:>10}  {rank:.8}").map_err(Error::other)?;
    }
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn rank_pages(cx: &mut Context) -> Result {
    if cx.pid() > 0 {
        return pagerank(cx, &Graph::default()).map(drop);
    }
    let graph = match std::env::args_os().skip(1).map(PathBuf::from).at_most_one() {
        Ok(Some(path)) => Graph::read(&path)?,
        Ok(None) => Graph::generated(),
        Err(_) => return Err(Error::other("usage: pagerank [FILE.mtx]")),
    };
    let (ranks, iterations) = pagerank(cx, &graph)?;
    report(&graph, &ranks, iterations)
}

fn main() -> Result {
    lpf::run(|cx| match rank_pages(cx) {
        // Every process gets the error, but once is enough.
        Err(error) if cx.pid() == 0 => {
            eprintln!("pagerank: {error}");
            std::process::exit(2)
        }
        outcome => outcome,
    })
}
