//! Times the communication of two whole programs: `programs pagerank PAGES`, or `programs gups BATCH`.
//!
//! It prints the median nanoseconds of the communication and of a whole iteration, and a digest of the result.
//! `on_mpi.c` has the same algorithms, and `run` compares the two.

#[path = "../../examples/pagerank/graph.rs"]
mod graph;
mod gups;
#[path = "../../examples/pagerank/iteration.rs"]
mod iteration;

use std::time::Instant;

use graph::Graph;
use gups::Table;
use iteration::Block;
use lpf::{Context, Result};

const ITERATIONS: usize = 101;

/// The parts of an iteration, and what all iterations have led to.
struct Program<T> {
    before: fn(&mut T, &Context),
    communicate: fn(&mut T, &mut Context) -> Result,
    after: fn(&mut T, &Context),
    digest: fn(&T) -> f64,
}

fn time<T>(cx: &mut Context, mut state: T, program: Program<T>) -> Result {
    let (mut phases, mut wholes) = (Vec::new(), Vec::new());
    for _ in 0..ITERATIONS {
        let start = Instant::now();
        (program.before)(&mut state, cx);
        let computing = start.elapsed();
        // Waiting for a slower process is no communication.
        cx.sync()?;
        let start = Instant::now();
        (program.communicate)(&mut state, cx)?;
        phases.push(start.elapsed());
        (program.after)(&mut state, cx);
        wholes.push(computing + start.elapsed());
    }
    let digest = cx.allreduce((program.digest)(&state), |a, b| a + b)?;
    let [phase, whole] = [phases, wholes].map(|mut it| it.select_nth_unstable(ITERATIONS / 2).1.as_nanos());
    if cx.pid() == 0 {
        println!("{phase} {whole} {digest:e}");
    }
    Ok(())
}

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, name, size] = &arguments[..] else { panic!("usage: pagerank PAGES | gups BATCH") };
    let size: u32 = size.parse().unwrap();
    lpf::run(|cx| {
        if name == "gups" {
            let table = Table::new(cx, size as usize)?;
            let (before, communicate, after) = (Table::draw, Table::exchange, Table::apply);
            return time(cx, table, Program { before, communicate, after, digest: Table::digest });
        }
        let block =
            Block::distribute(cx, &if cx.pid() == 0 { Graph::generated(size) } else { Graph::default() })?;
        let program = Program {
            before: Block::share_out,
            communicate: |block, cx| block.exchange(cx).map(drop),
            after: Block::take_in,
            digest: |block| block.ranks.iter().map(|rank| rank * rank).sum(),
        };
        time(cx, block, program)
    })
}
