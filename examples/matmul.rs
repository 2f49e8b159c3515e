//! C = A·B by SUMMA on a grid of processes: `cargo run --release --example matmul -- [N]`.
//!
//! Each process owns a block of C. For each panel of columns of A and rows of B, the owners broadcast their
//! parts along the rows and the columns of the grid, and everyone adds the product of the two to its block.

use std::ops::Range;
use std::time::Instant;

use lpf::{Context, Error, Group, Result};

const PANEL: usize = 64;

// Small whole numbers, so that every sum is exact.
fn a(i: usize, k: usize) -> f64 {
    ((7 * i + 3 * k + i * k) % 11) as f64 - 5.0
}

fn b(k: usize, j: usize) -> f64 {
    ((5 * k + 2 * j + k * j) % 13) as f64 - 6.0
}

/// Part `k` of `0..n` in `parts` nearly equal parts.
fn share(n: usize, parts: usize, k: usize) -> Range<usize> {
    k * n / parts..(k + 1) * n / parts
}

/// A block of a matrix, by rows. Only its owner has the entries.
fn block(
    is_owner: bool,
    entry: fn(usize, usize) -> f64,
    rows: &Range<usize>,
    columns: &Range<usize>,
) -> Vec<f64> {
    if !is_owner {
        return vec![0.0; rows.len() * columns.len()];
    }
    rows.clone().flat_map(|i| columns.clone().map(move |j| entry(i, j))).collect()
}

fn multiply(cx: &mut Context, n: usize) -> Result {
    let (s, p) = (cx.pid(), cx.nprocs());
    let height = (1..=p.isqrt()).rfind(|height| p % height == 0).unwrap_or(1);
    let width = p / height;
    let (y, x) = (s / width, s % width);
    let row = Group::new(y * width..(y + 1) * width)?;
    let column = Group::new((x..p).step_by(width))?;
    let (rows, columns) = (share(n, height, y), share(n, width, x));

    let start = Instant::now();
    let mut c = vec![vec![0.0; columns.len()]; rows.len()];
    for (turn, first) in (0..n).step_by(PANEL).enumerate() {
        let panel = first..n.min(first + PANEL);
        let (a_owner, b_owner) = (row.pid(turn % width), column.pid(turn % height));
        let mut a_part = block(s == a_owner, a, &rows, &panel);
        let mut b_part = block(s == b_owner, b, &panel, &columns);
        cx.on(&row).broadcast_slice(a_owner, &mut a_part)?;
        cx.on(&column).broadcast_slice(b_owner, &mut b_part)?;

        for (c_row, a_row) in c.iter_mut().zip(a_part.chunks(panel.len())) {
            for (k, a_ik) in a_row.iter().enumerate() {
                let b_row = &b_part[k * columns.len()..];
                c_row.iter_mut().zip(b_row).for_each(|(c_ij, b_kj)| *c_ij += a_ik * b_kj);
            }
        }
    }
    let seconds = cx.allreduce(start.elapsed().as_secs_f64(), f64::max)?;

    // C·v must equal A·(B·v), which takes no product of matrices. A row of the grid sums its parts of C·v.
    let v = |j: usize| (1 + j % 17) as f64;
    let mut cv: Vec<f64> =
        c.iter().map(|c_row| columns.clone().zip(c_row).map(|(j, c)| c * v(j)).sum()).collect();
    cx.on(&row).allreduce_slice(&mut cv, |left, right| left + right)?;
    let bv: Vec<f64> = (0..n).map(|k| (0..n).map(|j| b(k, j) * v(j)).sum()).collect();
    let is_right = rows.zip(cv).all(|(i, cv)| cv == (0..n).map(|k| a(i, k) * bv[k]).sum::<f64>());
    if cx.allreduce(u8::from(is_right), u8::min)? == 0 {
        return Err(Error::other("the product is wrong"));
    }
    if s == 0 {
        println!("{n} x {n} on a {height} x {width} grid in {seconds:.3} s: the product is right");
    }
    Ok(())
}

fn main() -> Result {
    let n = std::env::args().nth(1).map_or(Ok(1000), |n| n.parse::<u16>());
    let n = n.map_err(|_| Error::other("usage: matmul [N], with N from 0 to 65535"))?;
    lpf::run(|cx| multiply(cx, n.into()))
}

#[test]
fn the_product_is_right_on_any_grid() -> Result {
    for (nprocs, n) in [(1, 70), (2, 0), (3, 2), (4, 131), (6, 200), (7, 65)] {
        lpf::run_threads(nprocs, |cx| multiply(cx, n))?;
    }
    Ok(())
}
