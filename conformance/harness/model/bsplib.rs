//! Random BSPlib programs, their model, and the script for `programs/bsplib_interpreter.c`.
//!
//! A program says what to try. The model decides what that means in the state reached so far, so every
//! program is valid and stays so when it is shrunk.

use super::script::{checksum, initial};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use std::fmt::Write;

/// Registered areas start at one of so many places, 8 bytes apart, and therefore overlap and stack up.
const IDENTS: usize = 4;
const SUCCESS: u8 = 0;
const NOT_REGISTERED: u8 = 2;
const OUT_OF_RANGE: u8 = 8;

#[derive(Clone, Debug)]
pub struct Program {
    is_safe: bool,
    max_hp_regs: usize,
    /// No area and no transfer is longer.
    room: usize,
    supersteps: Vec<Vec<Action>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Put,
    Hpput,
    Get,
    Hpget,
    Send,
    Hpsend,
    /// Changes memory, which shows when a request reads it.
    Scribble,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    call: Call,
    issuer: usize,
    peer: usize,
    ident: usize,
    offset: usize,
    local: usize,
    size: usize,
}

/// Where one process's area starts, and its size. `None` is `NULL`.
type Area = Option<(usize, usize)>;

#[derive(Clone, Debug)]
enum Action {
    Push(Vec<Area>),
    /// One of the registrations that all processes can name.
    Pop(Index),
    TagSize(usize),
    Request(Request),
}

pub fn strategies(p: usize, is_light: bool) -> Vec<BoxedStrategy<Program>> {
    let rooms = [48, 48, 48, 700, 100_000].into_iter().cycle();
    rooms.take(if is_light { 20 } else { 150 }).map(|room| programs(p, room)).collect()
}

fn programs(p: usize, room: usize) -> BoxedStrategy<Program> {
    use Call::*;
    let ident = || (0..IDENTS).prop_map(|place| 8 * place);
    let area = || (ident(), room / 2..=room);
    let calls = select(&[Put, Hpput, Get, Hpget, Send, Hpsend, Scribble][..]);
    let request = (calls, 0..p, 0..p, ident(), 0..room / 2, 0..room / 2, 0..room / 2).prop_map(
        |(call, issuer, peer, ident, offset, local, size)| {
            Action::Request(Request { call, issuer, peer, ident, offset, local, size })
        },
    );
    let action = prop_oneof![
        2 => area().prop_map(move |area| Action::Push(vec![Some(area); p])),
        1 => vec(option::weighted(0.6, area()), p).prop_map(Action::Push),
        2 => any::<Index>().prop_map(Action::Pop),
        1 => (0..20usize).prop_map(Action::TagSize),
        16 => request,
    ];
    (any::<bool>(), select(&[usize::MAX, 0, 2][..]), vec(vec(action, 0..30), 1..8))
        .prop_map(move |(is_safe, max_hp_regs, supersteps)| Program {
            is_safe,
            max_hp_regs,
            room,
            supersteps,
        })
        .boxed()
}

struct Registration {
    areas: Vec<Area>,
    is_active: bool,
    is_popped: bool,
}

impl Registration {
    fn ident(&self, pid: usize) -> Option<usize> {
        self.areas[pid].map(|area| area.0)
    }
}

#[derive(Default)]
struct Model {
    is_safe: bool,
    memory: Vec<Vec<u8>>,
    /// The source of tags and of unbuffered calls, which nothing writes.
    constants: Vec<u8>,
    /// Oldest first.
    registrations: Vec<Registration>,
    tag_size: usize,
    next_tag_size: usize,
    /// Each with where it lies on the peer.
    gets: Vec<(Request, usize)>,
    puts: Vec<(Request, usize, Vec<u8>)>,
    /// By receiver: the number of messages, their bytes, and the sum of their checksums.
    mail: Vec<[u64; 3]>,
}

pub fn script(programs: &[Program], p: usize) -> String {
    let mut script = String::new();
    for (index, program) in programs.iter().enumerate() {
        write_program(&mut script, index, program, p).expect("a string takes any text");
    }
    script
}

fn write_program(script: &mut String, index: usize, program: &Program, p: usize) -> std::fmt::Result {
    let size = (program.room + 8 * IDENTS).next_multiple_of(8);
    writeln!(script, "begin {index} {size} {} {}", u8::from(program.is_safe), program.max_hp_regs)?;
    let mut model = Model {
        is_safe: program.is_safe,
        memory: (0..p).map(|pid| initial(pid, size)).collect(),
        constants: initial(p, size),
        mail: vec![[0; 3]; p],
        ..Model::default()
    };
    for actions in &program.supersteps {
        for action in actions {
            model.act(script, action)?;
        }
        model.sync(script)?;
    }
    writeln!(script, "end")
}

impl Model {
    fn act(&mut self, script: &mut String, action: &Action) -> std::fmt::Result {
        let mut write_areas = |command: &str, areas: &[Area]| {
            areas.iter().enumerate().try_for_each(|(pid, area)| {
                let (ident, size) = area.unwrap_or((usize::MAX, 0));
                writeln!(script, "{command} {pid} {ident} {size}")
            })
        };
        match *action {
            Action::Push(ref areas) => {
                self.registrations.push(Registration {
                    areas: areas.clone(),
                    is_active: false,
                    is_popped: false,
                });
                write_areas("push", areas)
            }
            Action::Pop(choice) => {
                let named: Vec<_> = (0..self.registrations.len()).filter(|&at| self.can_pop(at)).collect();
                if named.is_empty() {
                    return Ok(());
                }
                let registration = &mut self.registrations[*choice.get(&named)];
                registration.is_popped = true;
                write_areas("pop", &registration.areas)
            }
            Action::TagSize(size) => {
                self.next_tag_size = size;
                writeln!(script, "tagsize {size} {}", self.tag_size)
            }
            Action::Request(request @ Request { call, issuer, peer, ident, offset, local, size }) => {
                let Some(code) = self.issue(request) else { return Ok(()) };
                writeln!(script, "call {} {issuer} {peer} {ident} {offset} {local} {size} {code}", call as u8)
            }
        }
    }

    /// Whether a pop of each process's address takes this registration. `NULL` matches any.
    fn can_pop(&self, at: usize) -> bool {
        let wanted = &self.registrations[at];
        let is_next = |pid: usize| {
            let left = self.registrations.iter().enumerate();
            let left = left.filter(|(_, other)| !other.is_popped && other.ident(pid) == wanted.ident(pid));
            left.max_by_key(|&(place, other)| (other.is_active, place)).is_some_and(|next| next.0 == at)
        };
        !wanted.is_popped && (0..self.memory.len()).all(|pid| wanted.ident(pid).is_none() || is_next(pid))
    }

    /// The code that the call returns, or `None` if making it would be a fault.
    fn issue(&mut self, request: Request) -> Option<u8> {
        let Request { call, issuer, peer, ident, offset, local, size } = request;
        let is_unbuffered = matches!(call, Call::Hpput | Call::Hpsend | Call::Scribble);
        let data =
            if is_unbuffered { &self.constants } else { &self.memory[issuer] }[local..][..size].to_vec();
        match call {
            Call::Scribble => self.memory[issuer][offset..][..size].copy_from_slice(&data),
            Call::Send | Call::Hpsend => {
                let mut message = [&self.constants[offset..][..self.tag_size], &data].concat();
                message.resize(message.len().next_multiple_of(8), 0);
                let [count, bytes, sum] = self.mail[peer];
                self.mail[peer] = [count + 1, bytes + size as u64, sum.wrapping_add(checksum(&message))];
            }
            _ if size == 0 => {}
            _ => {
                let governs = |it: &&Registration| it.is_active && it.ident(issuer) == Some(ident);
                let Some(registration) = self.registrations.iter().rfind(governs) else {
                    return Some(NOT_REGISTERED);
                };
                let Some((start, _)) = registration.areas[peer].filter(|area| offset + size <= area.1) else {
                    return self.is_safe.then_some(OUT_OF_RANGE);
                };
                match call {
                    Call::Put | Call::Hpput => self.puts.push((request, start + offset, data)),
                    _ => self.gets.push((request, start + offset)),
                }
            }
        }
        Some(SUCCESS)
    }

    /// BSPlib leaves the order among gets, and among puts, open. This is the core's.
    fn sync(&mut self, script: &mut String) -> std::fmt::Result {
        let before = self.memory.clone();
        for (get, from) in self.gets.drain(..) {
            self.memory[get.issuer][get.local..][..get.size]
                .copy_from_slice(&before[get.peer][from..][..get.size]);
        }
        self.puts.sort_by_key(|put| put.0.issuer);
        for (put, to, data) in self.puts.drain(..) {
            self.memory[put.peer][to..][..put.size].copy_from_slice(&data);
        }
        self.registrations.retain(|registration| !registration.is_popped);
        self.registrations.iter_mut().for_each(|registration| registration.is_active = true);

        write!(script, "sync {}", self.tag_size)?;
        self.tag_size = self.next_tag_size;
        for (memory, mail) in self.memory.iter().zip(&mut self.mail) {
            let [count, bytes, sum] = std::mem::take(mail);
            write!(script, " {} {count} {bytes} {sum}", checksum(memory))?;
        }
        writeln!(script)
    }
}
