//! The sequential model, and the script that tells the interpreters, in C and Rust, what to do and to expect.

use super::program::{ARENAS, Place, Program, Run, locate};
use std::fmt::Write;

/// Every arena, by process.
type Memory = Vec<Vec<u8>>;

pub fn script(programs: &[Program], p: usize) -> String {
    let mut script = String::new();
    for (index, program) in programs.iter().enumerate() {
        write_program(&mut script, index, program, p).expect("a string takes any text");
    }
    script
}

fn write_program(script: &mut String, index: usize, program: &Program, p: usize) -> std::fmt::Result {
    writeln!(script, "begin {index} {}", program.arena_size)?;
    let mut memory: Memory = (0..p * ARENAS).map(|arena| initial(arena, program.arena_size)).collect();
    for runs in &program.supersteps {
        for &Run { is_put, issuer, peer, side, size, count, here, there } in runs {
            write!(
                script,
                "{} {issuer} {peer} {} {size} {count}",
                if is_put { "put" } else { "get" },
                side as u8
            )?;
            for Place { area, offset, stride } in [here, there] {
                write!(script, " {area} {offset} {stride}")?;
            }
            writeln!(script)?;
        }
        superstep(&mut memory, runs);
        write!(script, "sync")?;
        for arena in &memory {
            write!(script, " {}", checksum(arena))?;
        }
        writeln!(script)?;
    }
    writeln!(script, "end")
}

/// All sources are read first. Then gets land in the order issued, and then puts by source and order issued.
fn superstep(memory: &mut Memory, runs: &[Run]) {
    let before = memory.clone();
    let mut in_order: Vec<&Run> = runs.iter().collect();
    in_order.sort_by_key(|run| (run.is_put, run.issuer));
    for run in in_order {
        for request in 0..run.count {
            let range = |pid: usize, place: Place| {
                let (arena, shift) = locate(place.area, pid);
                let start = shift + place.offset + request * place.stride;
                (pid * ARENAS + arena, start..start + run.size)
            };
            let (here, there) = (range(run.issuer, run.here), range(run.peer, run.there));
            let ((source, from), (destination, to)) = if run.is_put { (here, there) } else { (there, here) };
            memory[destination][to].copy_from_slice(&before[source][from]);
        }
    }
}

pub fn initial(arena: usize, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    let mut word = arena as u64 + 1;
    for chunk in bytes.as_chunks_mut().0 {
        word = word.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        *chunk = (word ^ (word >> 32)).to_ne_bytes();
    }
    bytes
}

pub fn checksum(bytes: &[u8]) -> u64 {
    let mut sum: u64 = 0;
    for chunk in bytes.as_chunks().0 {
        sum = (sum ^ (sum >> 29) ^ u64::from_ne_bytes(*chunk)).wrapping_mul(0x100000001b3);
    }
    sum
}
