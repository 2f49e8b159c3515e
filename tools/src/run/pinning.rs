//! Which CPUs each process gets.

use std::{collections::BTreeMap, fs, num::NonZero};

use anyhow::{Context, Result};
use lpf_job::Pinning;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    None,
    /// Neighbouring pids are as close as can be.
    Compact,
    /// Neighbouring pids are as far apart as can be.
    Scatter,
}

/// The usable hardware threads of each core of each socket.
type Machine = Vec<Vec<Vec<usize>>>;

impl Policy {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "none" => Some(Self::None),
            "compact" => Some(Self::Compact),
            "scatter" => Some(Self::Scatter),
            _ => None,
        }
    }

    /// Places `procs` processes within our own affinity mask.
    pub fn place(self, procs: u32) -> Result<Pinning> {
        if self == Self::None {
            return Ok(Pinning(Vec::new()));
        }
        Ok(self.place_on(&machine()?, procs as usize))
    }

    /// A process gets a whole core while there are enough of them, and otherwise one hardware thread.
    fn place_on(self, machine: &Machine, procs: usize) -> Pinning {
        let whole_cores = procs <= machine.iter().map(Vec::len).sum();
        let mut places = Vec::new();
        for (socket, cores) in machine.iter().enumerate() {
            for (core, threads) in cores.iter().enumerate() {
                let sets = threads.chunks(if whole_cores { threads.len() } else { 1 });
                places.extend(sets.enumerate().map(|(thread, cpus)| ((thread, core, socket), cpus.to_vec())));
            }
        }
        if self == Self::Scatter {
            places.sort();
        }
        Pinning(places.into_iter().take(procs).map(|(_, cpus)| cpus).collect())
    }
}

/// A level of the machine.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Unit {
    Thread,
    Core,
    Socket,
}

impl Unit {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "hwthread" => Some(Self::Thread),
            "core" => Some(Self::Core),
            "socket" => Some(Self::Socket),
            _ => None,
        }
    }

    /// How many of them we may use.
    pub fn count(self) -> Result<u32> {
        Ok(self.all_of(&machine()?).len() as u32)
    }

    fn all_of(self, machine: &Machine) -> Vec<Vec<usize>> {
        match self {
            Self::Thread => machine.iter().flatten().flatten().map(|&cpu| vec![cpu]).collect(),
            Self::Core => machine.concat(),
            Self::Socket => machine.iter().map(|cores| cores.concat()).collect(),
        }
    }
}

/// MPICH's `-bind-to unit:count`: each rank of a host gets the next `count` units.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub unit: Unit,
    pub count: NonZero<u32>,
}

impl Binding {
    /// Confines this process, which is `rank` of the `ranks` on its host.
    pub fn apply(self, rank: u32, ranks: u32) -> Result<()> {
        let mut cpus = CpuSet::new();
        self.cpus_on(&machine()?, rank as usize, ranks as usize).into_iter().for_each(|cpu| cpus.set(cpu));
        Ok(sched_setaffinity(None, &cpus)?)
    }

    /// Ranks take turns at the sockets, but are left unbound rather than made to share a core.
    fn cpus_on(self, machine: &Machine, rank: usize, ranks: usize) -> Vec<usize> {
        let units = self.unit.all_of(machine);
        let count = units.len().min(self.count.get() as usize);
        if ranks * count > units.len() && !matches!(self.unit, Unit::Socket) {
            return units.concat();
        }
        units.iter().cycle().skip(rank * count).take(count).flatten().copied().collect()
    }
}

fn machine() -> Result<Machine> {
    read_machine().context("cannot read the machine's topology")
}

fn read_machine() -> Result<Machine> {
    let usable = sched_getaffinity(None)?;
    let mut sockets = BTreeMap::<i64, BTreeMap<usize, Vec<usize>>>::new();
    for cpu in (0..CpuSet::MAX_CPU).filter(|&cpu| usable.is_set(cpu)) {
        let read = |name| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/{name}"));
        let socket = read("physical_package_id")?.trim().parse()?;
        // A core goes by its first thread, since core_id may repeat within a socket.
        let core =
            read("thread_siblings_list")?.split([',', '-', '\n']).next().unwrap_or_default().parse()?;
        sockets.entry(socket).or_default().entry(core).or_default().push(cpu);
    }
    Ok(sockets.into_values().map(|cores| cores.into_values().collect()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_sockets() -> Machine {
        vec![vec![vec![0, 4], vec![1, 5]], vec![vec![2, 6], vec![3, 7]]]
    }

    fn on_two_sockets(policy: Policy, procs: usize) -> Vec<Vec<usize>> {
        policy.place_on(&two_sockets(), procs).0
    }

    #[test]
    fn ranks_are_bound_in_turn_and_share_no_core() {
        let bound = |unit, count, rank, ranks| {
            Binding { unit, count: NonZero::new(count).unwrap() }.cpus_on(&two_sockets(), rank, ranks)
        };
        assert_eq!(bound(Unit::Thread, 3, 1, 2), [5, 2, 6]);
        assert_eq!(bound(Unit::Core, 1, 3, 4), [3, 7]);
        assert_eq!(bound(Unit::Core, 1, 3, 5).len(), 8);
        assert_eq!(bound(Unit::Socket, 1, 3, 5), [2, 6, 3, 7]);
    }

    #[test]
    fn few_processes_get_whole_cores() {
        assert_eq!(on_two_sockets(Policy::Compact, 3), [[0, 4], [1, 5], [2, 6]]);
        assert_eq!(on_two_sockets(Policy::Scatter, 3), [[0, 4], [2, 6], [1, 5]]);
    }

    #[test]
    fn many_processes_get_hardware_threads() {
        assert_eq!(on_two_sockets(Policy::Compact, 5), [[0], [4], [1], [5], [2]]);
        assert_eq!(on_two_sockets(Policy::Scatter, 100), [[0], [2], [1], [3], [4], [6], [5], [7]]);
    }
}
