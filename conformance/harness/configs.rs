//! The configurations that the suite runs in.

/// One way of starting jobs.
pub struct Config {
    pub name: &'static str,
    pub engine: &'static str,
    /// What a suite's `on:` may say instead of the name. `threads` and `processes` tell how address spaces
    /// are shared, `native` runs at full speed, and `plain` marks one row per engine. A `sampled` row runs each
    /// case at one process count, as does the `mixed` one, which has threads in several OS processes. A `matrix`
    /// row exists only if its installation is named.
    pub tags: &'static [&'static str],
    /// The environment variable that names the installation.
    pub prefix_variable: &'static str,
    /// A command in front of `lpfrun`.
    pub before: &'static [&'static str],
    /// More options for `lpfrun`.
    pub lpfrun: &'static [&'static str],
    /// A command in front of the program. A word that ends in `.c` is built from `support/`.
    /// After `LD_PRELOAD=` it is built as a shared library, by `mpicc`.
    pub wrapper: &'static [&'static str],
    /// The wrapper of the MPI that Rust programs are built with.
    pub mpicc: &'static str,
    /// Runs each case at one process count, with smaller sizes and a longer timeout.
    pub light: bool,
    /// Runs in the guest with a verbs device.
    pub guest: bool,
    /// A regular expression for what this MPI prints in any program, which is taken out of a job's output.
    pub chatter: Option<&'static str>,
}

const VALGRIND: &[&str] = &[
    "valgrind",
    "--quiet",
    "--fair-sched=yes",
    "--read-inline-info=no",
    "--error-exitcode=99",
    "--leak-check=full",
    "--show-leak-kinds=definite",
    "--errors-for-leak-kinds=definite",
];

pub const PTHREAD: Config = Config {
    name: "pthread",
    engine: "pthread",
    tags: &["threads", "native", "plain"],
    prefix_variable: "LPF_PREFIX",
    before: &[],
    lpfrun: &[],
    wrapper: &[],
    mpicc: "mpicc.openmpi",
    light: false,
    guest: false,
    chatter: None,
};

pub const SHM: Config =
    Config { name: "shm", engine: "shm", tags: &["processes", "native", "plain"], ..PTHREAD };

/// The bases of rows on Debian's MPIs.
pub const OPEN_MPI: Config = Config {
    engine: "mpirma",
    tags: &["processes", "native", "mpi"],
    prefix_variable: "LPF_PREFIX_OPENMPI",
    ..PTHREAD
};
pub const MPICH: Config = Config { prefix_variable: "LPF_PREFIX_MPICH", mpicc: "mpicc.mpich", ..OPEN_MPI };

/// Those on the MPIs that `scripts/test-matrix` fetches and names.
const NEW_OPEN_MPI: Config = Config {
    tags: &["processes", "native", "mpi", "plain", "matrix"],
    prefix_variable: "LPF_PREFIX_OPENMPI_NEW",
    mpicc: "mpicc.openmpi-new",
    // The first comes at start-up where it picks an interface's IPv6 address, the second with any window where
    // UCX has no adapter. Lines of different ranks mix, so the first's two pieces are matched apart.
    chatter: Some(concat!(
        r"\[[^\]\s]+\]\[\[[\d,\]]+\[btl_tcp_proc\.c:\d+:mca_btl_tcp_proc_create_interface_graph\] ",
        r"|Unable to find reachable pairing between local and remote interfaces|",
        r"\[[^\]\s]+\] osc_ucx_component\.c:\d+ +Error: OSC UCX component priority set .* failed \n \n",
    )),
    ..OPEN_MPI
};
const NEW_MPICH: Config = Config {
    prefix_variable: "LPF_PREFIX_MPICH_NEW",
    mpicc: "mpicc.mpich-new",
    chatter: None,
    ..NEW_OPEN_MPI
};

const PLAIN_MPI: &[&str] = &["processes", "native", "mpi", "plain"];
const UNDER_SHIM: &[&str] = &["processes", "mpi", "sampled", "shim"];
const ON_TWO_HOSTS: &[&str] = &["processes", "hosts"];
/// A `wrapper` that ends a process which frees memory that MPI is using. UCX would overwrite its `munmap`.
pub const WINDOW_SHIM: &[&str] = &["env", "UCX_MEM_MMAP_HOOK_MODE=none", "LD_PRELOAD=window_shim.c"];
/// A `before` that spreads the ranks over two hosts.
pub const TWO_HOSTS: &[&str] = &[concat!(env!("CARGO_MANIFEST_DIR"), "/support/two-hosts")];

const IBVERBS: Config = Config {
    name: "ibverbs",
    engine: "ibverbs",
    tags: &["processes", "plain"],
    light: true,
    guest: true,
    ..OPEN_MPI
};

/// Threads in two OS processes: of three processes, one has two.
const HYBRID: Config = Config { engine: "hybrid", lpfrun: &["-process-per", "2"], ..OPEN_MPI };

pub const ALL: &[Config] = &[
    PTHREAD,
    SHM,
    Config { name: "shm-denied", tags: &["processes", "native"], wrapper: &["deny_vm_readv.c"], ..SHM },
    Config { name: "pthread-valgrind", tags: &["threads"], wrapper: VALGRIND, light: true, ..PTHREAD },
    Config { name: "shm-valgrind", tags: &["processes"], wrapper: VALGRIND, light: true, ..SHM },
    Config { name: "mpirma-openmpi", tags: PLAIN_MPI, ..OPEN_MPI },
    Config { name: "mpimsg-openmpi", engine: "mpimsg", ..OPEN_MPI },
    Config { name: "mpirma-mpich", ..MPICH },
    Config { name: "mpimsg-mpich", engine: "mpimsg", tags: PLAIN_MPI, ..MPICH },
    Config { name: "mpirma-openmpi-shim", tags: UNDER_SHIM, wrapper: WINDOW_SHIM, ..OPEN_MPI },
    Config { name: "mpimsg-mpich-shim", engine: "mpimsg", tags: UNDER_SHIM, wrapper: WINDOW_SHIM, ..MPICH },
    Config { name: "mpirma-openmpi-hosts", tags: ON_TWO_HOSTS, before: TWO_HOSTS, light: true, ..OPEN_MPI },
    // Not on MPICH 4.0, whose own `MPI_Finalize` often hangs after traffic over TCP.
    Config {
        name: "mpimsg-openmpi-hosts",
        engine: "mpimsg",
        tags: ON_TWO_HOSTS,
        before: TWO_HOSTS,
        light: true,
        ..OPEN_MPI
    },
    Config { name: "hybrid-openmpi", tags: &["mixed", "native"], lpfrun: &["-process-per", "3"], ..HYBRID },
    Config { name: "hybrid-openmpi-shim", tags: &["sampled"], wrapper: WINDOW_SHIM, ..HYBRID },
    Config {
        name: "hybrid-openmpi-hosts",
        tags: &["sampled", "hosts"],
        before: TWO_HOSTS,
        lpfrun: &["-N", "2"],
        ..HYBRID
    },
    Config { name: "mpirma-openmpi-new", ..NEW_OPEN_MPI },
    Config { name: "mpimsg-openmpi-new", engine: "mpimsg", ..NEW_OPEN_MPI },
    Config { name: "mpirma-mpich-new", ..NEW_MPICH },
    Config { name: "mpimsg-mpich-new", engine: "mpimsg", ..NEW_MPICH },
    IBVERBS,
    Config { name: "hybrid-ibverbs", engine: "hybrid", tags: &[], lpfrun: HYBRID.lpfrun, ..IBVERBS },
];

impl Config {
    /// Whether `word` is this configuration's name or one of its tags.
    pub fn answers_to(&self, word: &str) -> bool {
        self.name == word || self.tags.contains(&word)
    }

    pub fn is_wanted(&self) -> bool {
        !self.answers_to("matrix") || std::env::var_os(self.prefix_variable).is_some()
    }

    /// Those of the process counts `wanted` that this configuration runs.
    pub fn counts(&self, wanted: &[u32]) -> Vec<u32> {
        let nearest =
            |to: u32| wanted.iter().copied().min_by_key(|count| count.abs_diff(to)).into_iter().collect();
        if self.answers_to("mixed") {
            nearest(7)
        } else if self.light || self.answers_to("sampled") {
            nearest(3)
        } else {
            wanted.to_vec()
        }
    }
}
