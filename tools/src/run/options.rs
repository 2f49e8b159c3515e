//! The command line of `lpfrun`, as one table that both the parser and the help read.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use lpf_job::{Engine, var};

use super::pinning::{Policy, Unit};
use crate::mpi::{Family, Mpi};

/// The value of an environment variable, and the option that set it.
#[derive(Debug)]
pub struct Export {
    pub option: String,
    pub value: OsString,
}

/// How many OS processes of a hybrid job a node has.
#[derive(Clone, Copy, Debug)]
pub enum ProcessPer {
    Unit(Unit),
    Count(u32),
}

#[derive(Debug, Default)]
pub struct Options {
    /// By variable. Those that the library reads are checked later, by its own parser.
    pub exports: BTreeMap<&'static str, Export>,
    pub pinning: Option<Policy>,
    pub timeout: Option<Duration>,
    pub tag_output: bool,
    /// The arguments for MPI's launcher.
    pub mpirun: Vec<OsString>,
    pub nodes: Option<u32>,
    pub process_per: Option<ProcessPer>,
    pub show: bool,
    pub verbose: bool,
    pub help: bool,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// The option being applied, as the user spelled it.
    current: String,
    /// Its value, which need not be text.
    value: OsString,
}

struct Flag {
    names: &'static [&'static str],
    /// The form of its value; empty if it takes none.
    value: &'static str,
    help: &'static str,
    /// Gives `None` for a bad value.
    apply: fn(&mut Options, &str) -> Option<()>,
}

const fn flag(
    names: &'static [&'static str],
    value: &'static str,
    help: &'static str,
    apply: fn(&mut Options, &str) -> Option<()>,
) -> Flag {
    Flag { names, value, help, apply }
}

const FLAGS: &[Flag] = &[
    flag(
        &["-n", "-np", "-npes"],
        "<count>",
        "processes (one per usable core; MPI engines: mpirun's choice; hybrid: 1)",
        |o, v| o.export(var::PROCS, v),
    ),
    flag(&["-engine"], "<name>", "the engine (the one the program was linked with, or pthread)", |o, v| {
        o.export(var::ENGINE, v)
    }),
    flag(
        &["-timeout"],
        "<seconds above 0>",
        "end the job after this time, and say who waited for whom",
        |o, v| {
            let limit = Duration::try_from_secs_f64(v.parse().ok()?).ok()?;
            (!limit.is_zero()).then(|| o.timeout = Some(limit))
        },
    ),
    flag(&["-tag-output"], "", "start each line of output with its process's pid", |o, _| {
        set(&mut o.tag_output)
    }),
    flag(
        &["-pinning"],
        "none|compact|scatter",
        "pin processes to the cores that lpfrun may use (none)",
        |o, v| Policy::named(v).map(|policy| o.pinning = Some(policy)),
    ),
    flag(
        &["-spinlock"],
        "fast|pause|yield|cond",
        "how a process waits (spin, then yield, then sleep)",
        |o, v| o.export(var::SPIN, v.to_uppercase()),
    ),
    flag(&["-probe"], "<seconds>", "time for measuring g and l (0: both are 0)", |o, v| {
        o.export(var::PROBE_SECONDS, v)
    }),
    flag(
        &["-bsplib"],
        "safe|fast[:<count>|:unlimited]",
        "mode and hp* cap of bsp_begin (safe:unlimited)",
        |o, v| {
            let (mode, cap) = v.split_once(':').unwrap_or((v, "unlimited"));
            o.export(
                var::BSPLIB_SAFE,
                ["fast", "safe"].iter().position(|known| *known == mode)?.to_string(),
            )?;
            o.export(var::BSPLIB_MAX_HP_REGS, cap)
        },
    ),
    flag(&["-log"], "<level>", "how much the library says (0)", |o, v| o.export(var::LOG_LEVEL, v)),
    flag(&["-profile"], "", "at the end, say where each process's time went", |o, _| {
        o.export(var::PROFILE, "1")
    }),
    flag(&["-trace"], "<file>", "write the supersteps as a trace that Perfetto opens", |o, _| {
        o.export(var::TRACE, std::path::absolute(&o.value).ok()?)
    }),
    flag(&["-show"], "", "print the command and run nothing", |o, _| set(&mut o.show)),
    flag(&["-verbose"], "", "print the settings, and log at level 1 or more", |o, _| set(&mut o.verbose)),
    flag(&["-help", "-h", "--help"], "", "print this text", |o, _| set(&mut o.help)),
    flag(&[MPIRUN], "", "MPI engines: what follows the comma is one argument for mpirun", |o, _| {
        o.mpirun.push(o.value.clone());
        Some(())
    }),
    flag(&["-max-mpi-msg-size"], "<bytes>", "MPI engines: split larger messages (2147483647)", |o, v| {
        o.export(var::MAX_MPI_MESSAGE, v)
    }),
    flag(&["-N"], "<count above 0>", "hybrid: nodes (1)", |o, v| {
        positive(v).map(|nodes| o.nodes = Some(nodes))
    }),
    flag(
        &["-process-per"],
        "core|socket|node|<count>",
        "hybrid: OS processes on a node (node: one)",
        |o, v| {
            o.process_per = Some(match v {
                "core" => ProcessPer::Unit(Unit::Core),
                "socket" => ProcessPer::Unit(Unit::Socket),
                "node" => ProcessPer::Count(1),
                count => ProcessPer::Count(positive(count)?),
            });
            Some(())
        },
    ),
    flag(&["-ibverbs-mtu"], "256|512|1024|2048|4096", "ibverbs: the path MTU (4096)", |o, v| {
        positive(v).filter(|mtu| mtu.is_power_of_two() && (256..=4096).contains(mtu))?;
        o.export("LPF_INFINIBAND_MTU_SIZE", v)
    }),
    flag(&["-no-auto-init"], "", NO_EFFECT, |_, _| Some(())),
    flag(&["-a2amode"], "sparse|dense|hoefler", NO_EFFECT, |o, v| {
        ["sparse", "dense", "hoefler"].contains(&v).then(|| o.export("LPF_A2A_MODE", v.to_uppercase()))?
    }),
    flag(&["-tiny-msg-size"], "<bytes>[:<bytes>]", NO_EFFECT, |o, v| {
        let (a, b) = v.split_once(':').unwrap_or((v, "128"));
        o.export("LPF_TINY_MSG_SIZE", format!("{} {}", a.parse::<usize>().ok()?, b.parse::<usize>().ok()?))
    }),
    flag(&["-write-conflict-block-size"], "<power of two>", NO_EFFECT, |o, v| {
        positive(v).filter(|size| size.is_power_of_two())?;
        o.export("LPF_WRITE_CONFLICT_BLOCK_SIZE", v)
    }),
];

const MPIRUN: &str = "-mpirun,";
const NO_EFFECT: &str = "accepted for LPF 1.0's sake; has no effect";

fn set(switch: &mut bool) -> Option<()> {
    *switch = true;
    Some(())
}

fn positive(text: &str) -> Option<u32> {
    text.parse().ok().filter(|&number| number > 0)
}

impl Options {
    pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut options = Self::default();
        let mut words = words.peekable();
        while let Some(word) = words.next_if(|word| word.as_encoded_bytes().starts_with(b"-")) {
            let after_comma = word.as_bytes().strip_prefix(MPIRUN.as_bytes()).unwrap_or_default().to_vec();
            let word = word.to_string_lossy();
            if word == "--" {
                break;
            }
            let name = if word.starts_with(MPIRUN) { MPIRUN } else { &word };
            let flag = FLAGS.iter().find(|flag| flag.names.contains(&name));
            let flag = flag.with_context(|| format!("unknown option {word:?}; -help lists the options"))?;
            let value = match flag.value {
                "" => OsString::from_vec(after_comma),
                form => words.next().with_context(|| format!("{name} needs a value: {form}"))?,
            };
            (options.current, options.value) = (word.to_string(), value.clone());
            (flag.apply)(&mut options, &value.to_string_lossy())
                .ok_or_else(|| anyhow!("{name} takes {}, not {value:?}", flag.value))?;
        }
        options.command = words.collect();
        Ok(options)
    }

    fn export(&mut self, variable: &'static str, value: impl Into<OsString>) -> Option<()> {
        let value = Some(value.into()).filter(|value| !value.is_empty())?;
        self.exports.insert(variable, Export { option: self.current.clone(), value });
        Some(())
    }

    /// Those of the options given that mean nothing to `engine`, and that a user might count on.
    pub fn ignored_by(&self, engine: Engine) -> Vec<String> {
        let mpirun = self.mpirun.iter().filter(|_| !engine.runs_on_mpi());
        let hybrid = [self.nodes.map(|_| "-N"), self.process_per.map(|_| "-process-per")];
        let hybrid = hybrid.into_iter().flatten().filter(|_| engine != Engine::Hybrid);
        mpirun.map(|word| format!("{MPIRUN}{}", word.display())).chain(hybrid.map(Into::into)).collect()
    }
}

pub fn usage(tool: &str, mpi: Option<&Mpi>) -> String {
    let mut text =
        format!("Usage: {tool} [options] <program> [arguments]\n\nOptions, with their defaults:\n");
    for Flag { names, value, help, .. } in FLAGS {
        text += &format!("  {}\n      {help}\n", format!("{} {value}", names.join(", ")).trim_end());
    }
    let (threads, processes) = (Engine::Pthread.max_procs(), Engine::Shm.max_procs());
    text += &format!("\nEngines in this build: {}\n", super::built_engines(mpi));
    if let Some(Mpi { family, version, launcher, .. }) = mpi {
        let name = if *family == Family::OpenMpi { "Open MPI" } else { "MPICH" };
        text += &format!("MPI in this build: {name} {version}, started by {}\n", launcher.display());
    }
    text + &format!("A job has at most {threads} processes on pthread, and {processes} on shm.\n")
}
