//! Reads a graph from a Matrix Market file.

use std::path::Path;

use itertools::Itertools;
use lpf::{Error, Result};
use sprs::num_kinds::Pattern;

use crate::graph::Graph;

pub fn read(path: &Path) -> Result<Graph> {
    let parsed = std::fs::read(path).map_err(Error::from).and_then(|it| parse(&String::from_utf8_lossy(&it)));
    parsed.map_err(|cause| Error::other(format_args!("{}: {cause}", path.display())))
}

/// `sprs` trusts the size line and takes no stray comment or blank line, so those are dealt with first.
fn parse(text: &str) -> Result<Graph> {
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
    Ok(Graph::new(pages, links.collect::<Result<_>>()?))
}
