//! Sample sort of a file's lines, in the order of `LC_ALL=C sort`.
//!
//! `cargo run --release --example sort -- FILE`

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use itertools::{Itertools, kmerge};
use lpf::{Context, Error, Result};

/// With k samples from each process, no bucket exceeds its fair share by more than about p/k of it.
const LEAST_SAMPLES: usize = 128;
/// Output passes through process 0 in blocks of this size, so that it never holds much of it.
const BLOCK: usize = 1 << 20;

/// Takes each process's lines. Afterwards process s has the s-th range of all lines, in order.
fn sample_sort(cx: &mut Context, mut text: Vec<u8>) -> Result<Vec<u8>> {
    let (s, p) = (cx.pid(), cx.nprocs());
    let mine = sort_locally(lines(&text));

    // Everyone learns evenly spaced samples of everyone's lines. Their origin tells equal lines apart.
    let step = (mine.len() / LEAST_SAMPLES.max(2 * p)).max(1);
    let gathered = cx.allgather_var(&join(mine.iter().step_by(step).copied(), Vec::new()))?;
    let samples: Vec<_> =
        kmerge((0..p).map(|t| lines(&gathered[t]).zip(0..).map(move |(line, n)| (line, t, n)))).collect();

    // The same p - 1 splitters cut every process's lines into p buckets.
    let cut = |bucket: usize| match samples.get(bucket * samples.len() / p) {
        None => mine.len(),
        Some(&(splitter, origin, n)) => match s.cmp(&origin) {
            Ordering::Less => mine.partition_point(|&line| line <= splitter),
            Ordering::Equal => n * step,
            Ordering::Greater => mine.partition_point(|&line| line < splitter),
        },
    };
    let cuts = [0].into_iter().chain((1..=p).map(cut));
    let buckets: Vec<_> =
        cuts.tuple_windows().map(|(from, to)| join(mine[from..to].iter().copied(), Vec::new())).collect();

    // Process t gets every bucket t, and merges them into memory that it has touched already.
    let runs = cx.alltoall_var(&buckets)?;
    drop((mine, buckets));
    text.clear();
    Ok(join(kmerge(runs.iter().map(lines)), text))
}

/// Sorts by seven bytes at a time, which are kept beside each line so that comparing never looks at the text.
fn sort_locally<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<&'a [u8]> {
    let mut keyed: Vec<_> = lines.map(|line| (0, line)).collect();
    let mut unsorted = vec![(&mut keyed[..], 0)];
    while let Some((group, depth)) = unsorted.pop() {
        group.iter_mut().for_each(|(key, line)| *key = prefix(&line[depth..]));
        group.sort_unstable_by_key(|&(key, _)| key);
        let ties = group.chunk_by_mut(|a, b| a.0 == b.0);
        unsorted.extend(
            ties.filter(|tie| tie.len() > 1 && tie[0].1.len() > depth + 7).map(|tie| (tie, depth + 7)),
        );
    }
    keyed.into_iter().map(|(_, line)| line).collect()
}

/// The first seven bytes, then the length up to 8, which puts a line before those that it begins.
fn prefix(rest: &[u8]) -> u64 {
    match rest.first_chunk() {
        Some(&word) => u64::from_be_bytes(word) & !0xff | 8,
        None => rest
            .iter()
            .zip(1..)
            .fold(rest.len() as u64, |key, (&byte, n)| key | u64::from(byte) << (64 - 8 * n)),
    }
}

/// Without their newlines. The last may lack one.
fn lines(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(b'\n', text).map_or(text.len(), |at| at + 1);
        let line = text.split_off(..end).filter(|line| !line.is_empty())?;
        Some(line.strip_suffix(b"\n").unwrap_or(line))
    })
}

/// Appends the lines to `text`.
fn join<'a>(lines: impl Iterator<Item = &'a [u8]>, mut text: Vec<u8>) -> Vec<u8> {
    for line in lines {
        text.extend_from_slice(line);
        text.push(b'\n');
    }
    text
}

/// This process's share of the file. Process 0 reads all of what the others cannot, such as a pipe.
fn read_share(cx: &mut Context, path: &Path) -> Result<Vec<u8>> {
    let (s, p) = (cx.pid() as u64, cx.nprocs() as u64);
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file).map_or(0, |file| file.len());
    let text = match cx.allreduce(size, |a, b| if a == b { a } else { 0 })? {
        0 if s == 0 => fs::read(path),
        0 => Ok(Vec::new()),
        size => read_lines_starting_in(path, s * size / p, (s + 1) * size / p),
    };
    text.map_err(|cause| Error::other(format_args!("{}: {cause}", path.display())))
}

fn read_lines_starting_in(path: &Path, from: u64, to: u64) -> io::Result<Vec<u8>> {
    let mut file = BufReader::new(File::open(path)?);
    let mut next_line = |at: u64| match at {
        0 => io::Result::Ok(0),
        _ => Ok(file.seek(SeekFrom::Start(at - 1))? + file.skip_until(b'\n')? as u64),
    };
    let (start, end) = (next_line(from)?, next_line(to)?);
    let mut text = Vec::new();
    text.try_reserve_exact(end.saturating_sub(start) as usize)?;
    file.seek(SeekFrom::Start(start))?;
    file.take(end.saturating_sub(start)).read_to_end(&mut text)?;
    Ok(text)
}

/// Only process 0 writes, since a launcher may forward the output of several in any order.
fn print_in_order(cx: &mut Context, text: &[u8]) -> Result {
    let mut own_blocks = text.chunks(BLOCK);
    for (owner, count) in cx.allgather(own_blocks.len())?.into_iter().enumerate() {
        for _ in 0..count {
            let block = if cx.pid() == owner { own_blocks.next() } else { None };
            let arrived = cx.gather_var(0, block.unwrap_or_default())?;
            match arrived.iter().try_for_each(|part| io::stdout().write_all(part)) {
                // A reader such as `head` has seen enough.
                Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {}
                written => written.map_err(|cause| Error::other(format_args!("cannot write: {cause}")))?,
            }
        }
    }
    Ok(())
}

fn sort_file(cx: &mut Context) -> Result {
    let arguments = std::env::args_os().skip(1).map(PathBuf::from);
    let path = arguments.exactly_one().map_err(|_| Error::other("usage: sort FILE"))?;
    let text = read_share(cx, &path)?;
    let sorted = sample_sort(cx, text)?;
    print_in_order(cx, &sorted)
}

fn main() -> Result {
    lpf::run(|cx| match sort_file(cx) {
        // Every process gets the error, but once is enough.
        Err(error) if cx.pid() == 0 => {
            eprintln!("sort: {error}");
            std::process::exit(2)
        }
        outcome => outcome,
    })
}

#[test]
fn equal_lines_are_shared_out_evenly() -> Result {
    let text = b"same\n".repeat(10_000);
    // In the second round process 0 starts with everything, as after reading a pipe.
    for holders in [7, 1] {
        let start = |s| if s < holders { text.repeat(7 / holders) } else { Vec::new() };
        let sizes = lpf::run_threads(7, |cx| Ok(sample_sort(cx, start(cx.pid()))?.len()))?;
        assert!(sizes.iter().all(|size| size.abs_diff(text.len()) < text.len() / 10), "{sizes:?}");
    }
    Ok(())
}
