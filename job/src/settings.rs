use std::{env, ffi::OsString, path::PathBuf, sync::LazyLock};

use crate::{Engine, Error, var};

/// How a process waits for its peers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spin {
    /// Spin.
    Fast,
    /// Spin, with the processor's pause hint.
    Pause,
    /// Yield the core between looks.
    Yield,
    /// Sleep until woken.
    Cond,
}

/// What the user chose, through `lpfrun` or directly in the environment.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The engine, if one was named.
    pub engine: Option<Engine>,
    /// The number of processes, if one was named: at least 1, and within the limit of a named engine.
    pub procs: Option<u32>,
    /// The time for measuring `g` and `l`; with 0 both are 0.
    pub probe_seconds: f64,
    /// The way to wait, if the user asked for one.
    pub spin: Option<Spin>,
    /// How much the library says; 0 is errors only.
    pub log_level: u32,
    /// Whether `bsp_begin` chooses safe mode.
    pub bsplib_safe: bool,
    /// The unbuffered BSPlib requests per superstep; `usize::MAX` is unlimited.
    pub bsplib_max_hp_regs: usize,
    /// The size in bytes above which an MPI message is split.
    pub max_mpi_message: usize,
    /// Whether the job ends with a profile.
    pub profile: bool,
    /// The file for a trace of the supersteps.
    pub trace: Option<PathBuf>,
}

const LARGEST_MPI_COUNT: usize = i32::MAX as usize;

impl Settings {
    /// Those of this OS process, as its environment had them on first use.
    pub fn get() -> Result<&'static Self, Error> {
        static OWN: LazyLock<Result<Settings, Error>> = LazyLock::new(|| Settings::from_lookup(env::var_os));
        OWN.as_ref().map_err(Error::clone)
    }

    /// Reads the variables of [`var`] through `lookup`. One that is unset or empty has its default.
    pub fn from_lookup(lookup: impl Fn(&'static str) -> Option<OsString>) -> Result<Self, Error> {
        let engines = format!("one of {}", Engine::ALL.map(Engine::name).join(", "));
        let engine: Option<Engine> = read(&lookup, var::ENGINE, &engines, |text| text.parse().ok())?;
        let limit = engine.map_or(u32::MAX, Engine::max_procs);
        let counts = match engine {
            Some(engine) => format!("a number of processes from 1 to {limit} on {engine}"),
            None => "a number of processes, at least 1".into(),
        };
        let procs = |text: &str| text.parse().ok().filter(|n| (1..=limit).contains(n));
        let seconds = |text: &str| text.parse().ok().filter(|s| (0.0..=f64::from(u32::MAX)).contains(s));
        let spin = |text: &str| match text.to_ascii_lowercase().as_str() {
            "fast" => Some(Spin::Fast),
            "pause" => Some(Spin::Pause),
            "yield" => Some(Spin::Yield),
            "cond" => Some(Spin::Cond),
            _ => None,
        };
        let switch = |text: &str| matches!(text, "0" | "1").then(|| text == "1");
        let cap = |text: &str| if text == "unlimited" { Some(usize::MAX) } else { text.parse().ok() };
        let sizes = format!("a number of bytes from 1 to {LARGEST_MPI_COUNT}");
        let size = |text: &str| text.parse().ok().filter(|n| (1..=LARGEST_MPI_COUNT).contains(n));
        Ok(Self {
            engine,
            procs: read(&lookup, var::PROCS, &counts, procs)?,
            probe_seconds: read(&lookup, var::PROBE_SECONDS, "a number of seconds", seconds)?.unwrap_or(0.0),
            spin: read(&lookup, var::SPIN, "fast, pause, yield or cond", spin)?,
            log_level: read(&lookup, var::LOG_LEVEL, "a level from 0", |text| text.parse().ok())?
                .unwrap_or(0),
            bsplib_safe: read(&lookup, var::BSPLIB_SAFE, "0 or 1", switch)?.unwrap_or(true),
            bsplib_max_hp_regs: read(&lookup, var::BSPLIB_MAX_HP_REGS, "a count or unlimited", cap)?
                .unwrap_or(usize::MAX),
            max_mpi_message: read(&lookup, var::MAX_MPI_MESSAGE, &sizes, size)?.unwrap_or(LARGEST_MPI_COUNT),
            profile: read(&lookup, var::PROFILE, "0 or 1", switch)?.unwrap_or(false),
            trace: lookup(var::TRACE).filter(|path| !path.is_empty()).map(Into::into),
        })
    }
}

/// Parses one variable, unless it is unset or empty.
pub(crate) fn read<T>(
    lookup: impl Fn(&'static str) -> Option<OsString>,
    variable: &'static str,
    expected: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let Some(value) = lookup(variable).filter(|value| !value.is_empty()) else { return Ok(None) };
    let bad =
        || Error::Setting { variable, value: value.to_string_lossy().into(), expected: expected.into() };
    value.to_str().and_then(parse).map(Some).ok_or_else(bad)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(variables: &[(&str, &str)]) -> Result<Settings, Error> {
        Settings::from_lookup(|name| {
            variables.iter().find(|(n, _)| *n == name).map(|(_, value)| value.into())
        })
    }

    #[test]
    fn unset_and_empty_variables_have_defaults() {
        let defaults = Settings {
            engine: None,
            procs: None,
            probe_seconds: 0.0,
            spin: None,
            log_level: 0,
            bsplib_safe: true,
            bsplib_max_hp_regs: usize::MAX,
            max_mpi_message: 2_147_483_647,
            profile: false,
            trace: None,
        };
        assert_eq!(settings(&[(var::ENGINE, ""), (var::PROCS, "")]), Ok(defaults));
    }

    #[test]
    fn every_variable_is_read() {
        let read = settings(&[
            ("LPF_ENGINE", "shm"),
            ("LPF_MAX_PROCS", "1024"),
            ("LPF_MAX_SECONDS_FOR_PROBE", "0.5"),
            ("LPF_SPIN_MODE", "COND"),
            ("LPF_LOG_LEVEL", "2"),
            ("LPF_BSPLIB_SAFETY_MODE", "0"),
            ("LPF_BSPLIB_MAX_HP_REGS", "7"),
            ("LPF_MPI_MAX_MSG_SIZE", "100"),
            ("LPF_PROFILE", "1"),
            ("LPF_TRACE", "/a/trace"),
        ]);
        let expected = Settings {
            engine: Some(Engine::Shm),
            procs: Some(1024),
            probe_seconds: 0.5,
            spin: Some(Spin::Cond),
            log_level: 2,
            bsplib_safe: false,
            bsplib_max_hp_regs: 7,
            max_mpi_message: 100,
            profile: true,
            trace: Some("/a/trace".into()),
        };
        assert_eq!(read, Ok(expected));
    }

    #[test]
    fn a_bad_value_is_named_with_its_variable() {
        for (name, value) in [
            (var::ENGINE, "tcp"),
            (var::PROCS, "0"),
            (var::PROCS, "1025"),
            (var::PROBE_SECONDS, "nan"),
            (var::PROBE_SECONDS, "inf"),
            (var::PROBE_SECONDS, "-1"),
            (var::SPIN, "busy"),
            (var::LOG_LEVEL, "-1"),
            (var::BSPLIB_SAFE, "2"),
            (var::PROFILE, "yes"),
            (var::BSPLIB_MAX_HP_REGS, "many"),
            (var::MAX_MPI_MESSAGE, "2147483648"),
        ] {
            let message = settings(&[(name, value), (var::ENGINE, "shm")]).unwrap_err().to_string();
            assert!(message.starts_with(name) && message.ends_with(&format!("{value:?}")), "{message}");
        }
    }
}
