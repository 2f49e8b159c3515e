//! PageRank by power iteration, at one superstep an iteration. It checks its answer, and prints the top ten.
//!
//! `cargo run --release --example pagerank -- [FILE.mtx]`
//!
//! The file is a square Matrix Market matrix in coordinate form. An entry in row i and column j is a link
//! from page i to page j, whatever its value. With no file, the graph is a generated one.

mod graph;
mod iteration;
mod matrix_market;

use std::fmt::Write;
use std::io::Write as _;
use std::path::PathBuf;

use graph::Graph;
use iteration::{Block, DAMPING};
use itertools::Itertools;
use lpf::{Context, Error, Result};

/// The iteration ends when it changes the ranks, which add up to 1, by less than this in all.
const TOLERANCE: f64 = 1e-10;

/// Takes the graph from process 0, and returns the ranks there, with the number of iterations.
fn pagerank(cx: &mut Context, graph: &Graph) -> Result<(Vec<f64>, usize)> {
    let (mut block, mut iterations) = (Block::distribute(cx, graph)?, 0);
    loop {
        block.share_out(cx);
        if block.exchange(cx)? < TOLERANCE {
            return Ok((cx.gather_var(0, &block.ranks)?.concat(), iterations));
        }
        block.take_in(cx);
        iterations += 1;
    }
}

/// How far `ranks` are from satisfying the definition, computed with no communication.
fn residual(graph: &Graph, ranks: &[f64]) -> f64 {
    let dangling: f64 = ranks.iter().zip(&graph.out_degrees).filter(|it| *it.1 == 0).map(|it| it.0).sum();
    let pages = graph.out_degrees.len();
    let mut due = vec![(1.0 - DAMPING + DAMPING * dangling) / pages as f64; pages];
    for [target, source] in graph.links.iter().map(|link| link.map(|page| page as usize)) {
        due[target] += DAMPING * ranks[source] / f64::from(graph.out_degrees[source]);
    }
    due.iter().zip_eq(ranks).map(|(due, rank)| (due - rank).abs()).sum()
}

fn report(graph: &Graph, ranks: &[f64], iterations: usize) -> Result {
    let residual = residual(graph, ranks);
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
        Ok(Some(path)) => matrix_market::read(&path)?,
        Ok(None) => Graph::generated(20_000),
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
