use std::{env, fmt, sync::OnceLock, thread};

use rustix::thread::{CpuSet, sched_setaffinity};

use crate::{Error, settings, var};

/// The number of CPUs that the job may use, within its affinity mask and cgroup quota. [`pin`] does not change it.
pub fn usable_cores() -> u32 {
    static CORES: OnceLock<u32> = OnceLock::new();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, |cores| cores.get() as u32))
}

/// Confines the calling thread to the CPUs that `LPF_PROC_PINNING` gives process `pid`, if it is set.
pub fn pin(pid: u32) -> Result<(), Error> {
    static PINNING: OnceLock<Result<Option<Pinning>, Error>> = OnceLock::new();
    let read = || settings::read(env::var_os, var::PINNING, "hwloc masks joined by +", Pinning::parse);
    let Some(Pinning(sets)) = PINNING.get_or_init(read).as_ref().map_err(Error::clone)? else {
        return Ok(());
    };
    // Count while the mask is still the job's.
    usable_cores();
    let mut cpus = CpuSet::new();
    sets[pid as usize % sets.len()].iter().for_each(|&cpu| cpus.set(cpu));
    sched_setaffinity(None, &cpus).map_err(|cause| Error::Pin { pid, cause })
}

/// The CPUs of each pid; pids past the end start over. Its text is hwloc masks joined by `+`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pinning(pub Vec<Vec<usize>>);

/// An hwloc mask is words of this many bits, the highest first, between commas. A word of 0 may be left empty.
const WORD: usize = 32;

impl Pinning {
    fn parse(text: &str) -> Option<Self> {
        let cpus_of = |mask: &str| {
            let mut cpus = Vec::new();
            for (index, word) in mask.rsplit(',').enumerate().filter(|(_, word)| !word.is_empty()) {
                let bits = u32::from_str_radix(word.strip_prefix("0x").unwrap_or(word), 16).ok()?;
                cpus.extend((0..WORD).filter(|bit| bits >> bit & 1 == 1).map(|bit| index * WORD + bit));
            }
            (*cpus.last()? < CpuSet::MAX_CPU).then_some(cpus)
        };
        text.split('+').map(cpus_of).collect::<Option<_>>().map(Self)
    }
}

impl fmt::Display for Pinning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mask_of = |cpus: &Vec<usize>| {
            let mut words = vec![0u32; cpus.iter().max().map_or(1, |last| last / WORD + 1)];
            cpus.iter().for_each(|cpu| words[cpu / WORD] |= 1 << (cpu % WORD));
            let text = words.iter().enumerate().rev().map(|place| match place {
                (0, 0) => "0x0".into(),
                (_, 0) => String::new(),
                (_, word) => format!("{word:#010x}"),
            });
            text.collect::<Vec<_>>().join(",")
        };
        f.write_str(&self.0.iter().map(mask_of).collect::<Vec<_>>().join("+"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_are_written_and_read_as_hwloc_does() {
        let pinning = Pinning(vec![vec![0, 4], vec![31, 32], vec![65]]);
        let text = "0x00000011+0x00000001,0x80000000+0x00000002,,0x0";
        assert_eq!(pinning.to_string(), text);
        assert_eq!(Pinning::parse(text), Some(pinning));
    }

    #[test]
    fn empty_malformed_and_oversized_masks_are_refused() {
        for text in
            ["0x0", "0x1+", "0xg", "0x100000000", &format!("0x1{}", ",".repeat(CpuSet::MAX_CPU / WORD))]
        {
            assert_eq!(Pinning::parse(text), None, "{text}");
        }
    }
}
