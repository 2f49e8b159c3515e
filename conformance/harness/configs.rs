//! The configurations that the suite runs in.

/// One way of starting jobs.
pub struct Config {
    pub name: &'static str,
    pub engine: &'static str,
    /// What a suite's `on:` may say instead of the name. `threads` and `processes` tell how address spaces
    /// are shared, `native` runs at full speed, and `plain` marks one row per engine.
    pub tags: &'static [&'static str],
    /// The environment variable that names the installation.
    pub prefix_variable: &'static str,
    /// A command in front of `lpfrun`.
    pub before: &'static [&'static str],
    /// More options for `lpfrun`.
    pub lpfrun: &'static [&'static str],
    /// A command in front of the program. A word that ends in `.c` is built from `support/`.
    pub wrapper: &'static [&'static str],
    /// The features of the crate `lpf` that Rust programs are built with, and the environment of that build.
    pub features: &'static [&'static str],
    pub build_env: &'static [(&'static str, &'static str)],
    /// Runs each case at one process count, with smaller sizes and a longer timeout.
    pub light: bool,
}

const VALGRIND: &[&str] = &[
    "valgrind",
    "--quiet",
    "--fair-sched=yes",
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
    features: &[],
    build_env: &[],
    light: false,
};

pub const SHM: Config =
    Config { name: "shm", engine: "shm", tags: &["processes", "native", "plain"], ..PTHREAD };

pub const ALL: &[Config] = &[
    PTHREAD,
    SHM,
    Config { name: "shm-denied", tags: &["processes", "native"], wrapper: &["deny_vm_readv.c"], ..SHM },
    Config { name: "pthread-valgrind", tags: &["threads"], wrapper: VALGRIND, light: true, ..PTHREAD },
    Config { name: "shm-valgrind", tags: &["processes"], wrapper: VALGRIND, light: true, ..SHM },
];

impl Config {
    /// Whether `word` is this configuration's name or one of its tags.
    pub fn answers_to(&self, word: &str) -> bool {
        self.name == word || self.tags.contains(&word)
    }

    /// Those of the process counts `wanted` that this configuration runs.
    pub fn counts(&self, wanted: &[u32]) -> Vec<u32> {
        if self.light {
            wanted.iter().copied().min_by_key(|count| count.abs_diff(3)).into_iter().collect()
        } else {
            wanted.to_vec()
        }
    }
}
