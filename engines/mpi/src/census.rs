//! What the processes tell each other once, when they meet.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use lpf_core::Pid;
use lpf_job::Engine;
use rustix::thread::{CpuSet, sched_getaffinity};

use crate::Result;

/// One process's entry. Texts are padded with zeros.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Card {
    version: [u8; 16],
    engine: [u8; 16],
    host: [u8; 64],
    cpus: [u8; CpuSet::MAX_CPU / 8],
    max_message: u64,
}

/// What follows from all entries.
pub struct Census {
    /// For each process, a number that it shares with just those on its host.
    pub hosts: Vec<Pid>,
    /// Whether the caller's host has more processes than cores for them.
    pub crowded: bool,
    /// The lowest limit that any process has.
    pub max_message: usize,
}

impl Card {
    pub fn mine(engine: Engine, max_message: usize) -> Self {
        let mut card = Self {
            version: padded(env!("CARGO_PKG_VERSION").as_bytes()),
            engine: padded(engine.name().as_bytes()),
            host: padded(rustix::system::uname().nodename().to_bytes()),
            cpus: Zeroable::zeroed(),
            max_message: max_message as u64,
        };
        let allowed = sched_getaffinity(None).unwrap_or_default();
        for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)) {
            card.cpus[cpu / 8] |= 1 << (cpu % 8);
        }
        card
    }

    fn runs(&self) -> String {
        let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
        format!("{} of lpf {}", text(&self.engine), text(&self.version))
    }
}

impl Census {
    /// Fails on all processes alike if they cannot work together. `usable_cores` are those of process `me`.
    pub fn of(cards: &[Card], me: Pid, usable_cores: u32) -> Result<Self> {
        let (first, mine) = (&cards[0], &cards[me as usize]);
        if let Some(odd) =
            cards.iter().position(|card| (card.version, card.engine) != (first.version, first.engine))
        {
            let (theirs, ours) = (cards[odd].runs(), first.runs());
            return Err(format!("process {odd} runs {theirs}, but process 0 runs {ours}").into());
        }
        let neighbours: Vec<_> = cards.iter().filter(|card| card.host == mine.host).collect();
        // A launcher may bind each process to a core of its own, so one process's mask says little.
        let under_quota = usable_cores < cpus_of(&[mine]);
        let cores = if under_quota { usable_cores } else { cpus_of(&neighbours) };
        Ok(Self {
            hosts: number_in_order(cards.iter().map(|card| &card.host)),
            crowded: neighbours.len() > cores as usize,
            max_message: cards.iter().map(|card| card.max_message).fold(u64::MAX, u64::min) as usize,
        })
    }
}

/// Gives equal items the same number, counting from 0 in the order of their first appearance.
pub fn number_in_order<T: Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<Pid> {
    let mut numbers = HashMap::new();
    let number = |item| {
        let next = numbers.len() as Pid;
        *numbers.entry(item).or_insert(next)
    };
    items.map(number).collect()
}

fn cpus_of(cards: &[&Card]) -> u32 {
    let union = |index: usize| cards.iter().fold(0, |bits, card| bits | card.cpus[index]);
    (0..CpuSet::MAX_CPU / 8).map(|index| union(index).count_ones()).sum()
}

fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn card(host: &str, cpus: u8) -> Card {
        Card { host: padded(host.as_bytes()), cpus: padded(&[cpus]), ..Card::mine(Engine::MpiMsg, 100) }
    }

    #[test]
    fn hosts_are_numbered_by_their_lowest_process() {
        let cards = ["z", "a", "z", "m", "a"].map(|host| card(host, 1));
        assert_eq!(Census::of(&cards, 0, 1).unwrap().hosts, [0, 1, 0, 2, 1]);
    }

    #[test]
    fn a_host_is_crowded_by_its_own_processes_masks_and_quota() {
        let crowded = |cards: &[Card], usable| Census::of(cards, 0, usable).unwrap().crowded;
        assert!(!crowded(&[card("a", 0b01), card("a", 0b10)], 1));
        assert!(!crowded(&[card("a", 0b01), card("b", 0b01)], 1));
        assert!(crowded(&[card("a", 0b01), card("a", 0b01)], 1));
        assert!(crowded(&[card("a", 0b11); 3], 2));
        assert!(crowded(&[card("a", 0xff); 3], 2));
    }

    #[test]
    fn the_lowest_message_limit_holds_and_other_differences_are_named() {
        let census = |engine, limit| Census::of(&[card("a", 1), Card::mine(engine, limit)], 0, 1);
        assert_eq!(census(Engine::MpiMsg, 7).unwrap().max_message, 7);
        let error = census(Engine::MpiRma, 100).err().unwrap().to_string();
        assert!(
            error.starts_with("process 1 runs mpirma of lpf 2.") && error.contains("0 runs mpimsg"),
            "{error}"
        );
    }
}
