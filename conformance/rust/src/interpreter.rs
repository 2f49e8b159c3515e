//! Runs the random programs of `harness/model` through the Rust API, and compares each superstep's outcome
//! with the model's checksums. Every process reads the whole script and obeys what concerns it.

use lpf::{Buffer, Context, Region, Result};

use crate::check::tell_harness;

const ARENAS: usize = 2;

/// How a request names its own side, numbered as `Side` in `harness/model/program.rs`.
const GLOBAL: usize = 0;
const LOCAL: usize = 1;
const RETIRING_GLOBAL: usize = 2;

pub fn run(script: &str) -> Result {
    lpf::run(|cx| {
        let mut arenas = Vec::new();
        for line in script.lines() {
            let mut words = line.split(' ');
            let command = words.next().unwrap();
            let numbers: Vec<usize> = words.map(|word| word.parse().unwrap()).collect();
            match command {
                "begin" => arenas = begin(cx, numbers[0], numbers[1])?,
                "put" | "get" => issue(cx, &arenas, command == "put", numbers.try_into().unwrap())?,
                "sync" => {
                    cx.sync()?;
                    let sums: Vec<_> = arenas.iter().map(|arena| checksum(arena.view(cx))).collect();
                    assert_eq!(
                        sums,
                        numbers[cx.pid() * ARENAS..][..ARENAS],
                        "wrong data: process {}",
                        cx.pid()
                    );
                }
                "end" => arenas.clear(),
                _ => panic!("unknown command {command}"),
            }
        }
        if cx.pid() == 0 {
            tell_harness("line", "^done$");
            println!("done");
        }
        Ok(())
    })
}

fn begin(cx: &mut Context, program: usize, size: usize) -> Result<Vec<Buffer<u8>>> {
    // Once everyone is here, no earlier program can be blamed any more.
    cx.sync()?;
    if cx.pid() == 0 {
        tell_harness("note", format_args!("program {program}"));
    }
    cx.sync()?;
    let mut arenas = vec![cx.buffer(vec![0; size]), cx.zeroed(size)?];
    for (index, arena) in arenas.iter_mut().enumerate() {
        let mut word = (cx.pid() * ARENAS + index + 1) as u64;
        for chunk in arena.view_mut(cx).as_chunks_mut().0 {
            word = word.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            *chunk = (word ^ (word >> 32)).to_ne_bytes();
        }
    }
    Ok(arenas)
}

/// Where the requests of a run lie on one process.
struct Place<'a> {
    arena: &'a Buffer<u8>,
    start: usize,
    stride: usize,
}

impl<'a> Place<'a> {
    /// Areas past the arenas alias them, from a shift that differs by process.
    fn new(arenas: &'a [Buffer<u8>], pid: usize, [area, offset, stride]: [usize; 3]) -> Self {
        let shift = if area < ARENAS { 0 } else { 1 + pid % 8 };
        Self { arena: &arenas[area % ARENAS], start: shift + offset, stride }
    }

    fn range(&self, request: usize, size: usize) -> std::ops::Range<usize> {
        let start = self.start + request * self.stride;
        start..start + size
    }

    fn column(&self, count: usize) -> Region<u8> {
        self.arena.at(self.start..self.range(count - 1, 1).end).step_by(self.stride)
    }
}

fn issue(cx: &Context, arenas: &[Buffer<u8>], is_put: bool, numbers: [usize; 11]) -> Result {
    let [issuer, peer, side, size, count, here @ .., area, offset, stride] = numbers;
    let (here, there) = (Place::new(arenas, issuer, here), Place::new(arenas, peer, [area, offset, stride]));
    let transfer =
        |here, there| if is_put { cx.hpput(here, peer, there) } else { cx.hpget(peer, there, here) };
    if issuer != cx.pid() {
        return Ok(());
    }
    if size == 1 && here.stride > 0 && there.stride > 0 {
        return transfer(here.column(count), there.column(count));
    }
    (0..count).try_for_each(|request| {
        let (range, remote) = (here.range(request, size), there.arena.at(there.range(request, size)));
        let source = &here.arena.view(cx)[range.clone()];
        match side {
            GLOBAL | LOCAL => transfer(here.arena.at(range), remote),
            RETIRING_GLOBAL => cx.put(source, peer, remote),
            _ => {
                let dropped_at_once = cx.local(source.to_vec());
                transfer(dropped_at_once.at(..), remote)
            }
        }
    })
}

fn checksum(bytes: &[u8]) -> usize {
    let words = bytes.as_chunks().0.iter().map(|chunk| u64::from_ne_bytes(*chunk));
    words.fold(0, |sum: u64, word| (sum ^ (sum >> 29) ^ word).wrapping_mul(0x100000001b3)) as usize
}
