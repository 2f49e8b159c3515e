//! The compiler wrappers.

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use lpf_job::Engine;

use crate::{CannotRun, mpi::Mpi};

/// The compiler that a wrapper runs.
#[derive(Clone, Copy, Debug)]
pub struct Compiler {
    default: &'static str,
    /// Names another compiler. Not `CC`, which may well name the wrapper.
    variable: &'static str,
}

/// The C compiler.
pub const C: Compiler = Compiler { default: "cc", variable: "LPF_CC" };
/// The C++ compiler.
pub const CXX: Compiler = Compiler { default: "c++", variable: "LPF_CXX" };

const OPTIONS: &str = "\
  -engine <e>     the program's default engine, which lpfrun -engine overrides
  -llpf_hl        collectives, BSMP and the bsplib_* functions
  -llpf_debug     the debug layer; give it when compiling and when linking
  -lbsplib        standard BSPlib, as <bsp.h>
  -lmcbsp         the same, with the types of MulticoreBSP
  -show           print the command and run nothing
  -compile_info, -link_exe_info, -link_lib_info
                  print the command for that step, without sources or output
  -help           this text, then the compiler's
-show and the _info flags take the suffix =quoted, which quotes each word.";

/// The compiler's options whose value is the next word, which is then neither an input nor a flag of ours.
const TAKES_VALUE: &str = "-o -x -D -U -I -L -B -T -e -u -z -MF -MT -MQ -include -imacros -isystem -iquote \
    -idirafter -isysroot -iprefix -iwithprefix -Xlinker -Xassembler -Xpreprocessor -Xclang -mllvm -target \
    --param --sysroot -dumpbase -dumpdir";

/// The compiler's options with which it makes no executable or shared library.
const STOPS_EARLY: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-r", "-fsyntax-only"];

#[derive(Default)]
struct Request {
    /// What goes to the compiler as it is.
    passed: Vec<OsString>,
    engine: Option<Engine>,
    high_level: bool,
    debug: bool,
    bsplib: bool,
    mcbsp: bool,
    libc: bool,
    has_input: bool,
    stops_early: bool,
    show: bool,
    quoted: bool,
    help: bool,
}

impl Request {
    fn parse(mut words: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut request = Self::default();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let step = text.strip_suffix("=quoted").unwrap_or(&text);
            if matches!(step, "-show" | "-compile_info" | "-link_exe_info" | "-link_lib_info") {
                (request.show, request.quoted, request.has_input) = (true, step != text, true);
                match step {
                    "-compile_info" => request.pass("-c".into()),
                    "-link_lib_info" => request.pass("-shared".into()),
                    _ => {}
                }
                continue;
            }
            match text.as_str() {
                "-engine" => {
                    let name = words.next().context("-engine needs the name of an engine")?;
                    request.engine = (name != "imp").then(|| name.to_string_lossy().parse()).transpose()?;
                }
                "-llpf_hl" => request.high_level = true,
                "-llpf_debug" => request.debug = true,
                "-llpf_hl_debug" => (request.high_level, request.debug) = (true, true),
                "-lbsplib" => (request.high_level, request.bsplib) = (true, true),
                "-lmcbsp" => (request.high_level, request.bsplib, request.mcbsp) = (true, true, true),
                "-lc" => request.libc = true,
                "-help" => request.help = true,
                option if TAKES_VALUE.split(' ').any(|known| known == option) => {
                    let value = words.next().with_context(|| format!("{option} needs a value"))?;
                    request.passed.extend([word, value]);
                }
                _ => request.pass(word),
            }
        }
        Ok(request)
    }

    fn pass(&mut self, word: OsString) {
        let text = word.to_string_lossy();
        self.stops_early |= STOPS_EARLY.contains(&&*text);
        self.has_input |=
            text == "-" || !text.starts_with('-') || text.starts_with("-l") || text.starts_with("-Wl,");
        self.passed.push(word);
    }

    fn arguments(&self, prefix: &Path, mpi: &Mpi) -> Vec<OsString> {
        let with_path =
            |flag: &str, path: &str| OsString::from_iter([flag.as_ref(), prefix.join(path).as_os_str()]);
        let mut words = Vec::new();
        words.extend(self.debug.then(|| with_path("-I", "include/lpf/debug")));
        words.push(with_path("-I", "include"));
        words.extend(self.bsplib.then(|| with_path("-I", "include/bsp")));
        words.extend(self.mcbsp.then(|| "-DLPF_USE_MCBSP_API=1".into()));
        words.extend(mpi.compile.iter().map(Into::into));
        words.push("-fPIC".into());
        // Without an input, as in `lpfcc -v`, a linker flag would make the compiler link.
        if self.stops_early || !self.has_input {
            words.extend_from_slice(&self.passed);
            return words;
        }
        words.push(with_path("-L", "lib"));
        words.extend_from_slice(&self.passed);
        // -Xlinker keeps a comma in the path whole, and an object from being taken for a source after -x.
        let engine = self.engine.map(|engine| with_path("", &format!("lib/lpf/engines/{engine}.o")));
        for word in ["-rpath".into(), with_path("", "lib")].into_iter().chain(engine) {
            words.extend(["-Xlinker".into(), word]);
        }
        // liblpf takes over start-up from libc, so it comes first and is kept even if nothing seems to use it.
        let flags = [
            (true, "-rdynamic"),
            (self.bsplib, "-lbsplib"),
            (self.high_level, if self.debug { "-llpf_hl_debug" } else { "-llpf_hl" }),
            (true, "-Wl,--push-state,--no-as-needed"),
            (self.debug, "-llpf_debug"),
            (true, "-llpf"),
            (true, "-Wl,--pop-state"),
        ];
        words.extend(flags.into_iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag.into()));
        if !mpi.link.is_empty() {
            // For programs that call MPI themselves, whichever engine they name.
            words.push("-Wl,--push-state,--as-needed".into());
            words.extend(mpi.link.iter().map(Into::into));
            words.push("-Wl,--pop-state".into());
        }
        words.extend(self.libc.then(|| "-lc".into()));
        words
    }
}

/// Runs the wrapper called `tool`, with `implied` ahead of its command line.
pub fn main(tool: &str, compiler: Compiler, implied: &[&str]) -> ExitCode {
    crate::conclude(tool, wrap(tool, compiler, implied))
}

fn wrap(tool: &str, Compiler { default, variable }: Compiler, implied: &[&str]) -> Result<u8> {
    let request = Request::parse(implied.iter().map(OsString::from).chain(crate::arguments()))?;
    let compiler = env::var_os(variable).filter(|name| !name.is_empty()).unwrap_or(default.into());
    let arguments = if request.help {
        let about = format!("Runs {default}, or ${variable}, with the headers and libraries of lpf.");
        writeln!(
            io::stdout(),
            "Usage: {tool} [options] [the compiler's arguments]\n{about}\n\n  {OPTIONS}\n"
        )?;
        vec!["--help".into()]
    } else {
        let prefix = crate::prefix()?;
        let library = prefix.join("lib/liblpf.so");
        ensure!(library.exists(), "{} is missing; `make install` installs the C library", library.display());
        request.arguments(&prefix, &Mpi::installed()?.unwrap_or_default())
    };
    if !request.show {
        let cause = Command::new(&compiler).args(arguments).exec();
        return Err(CannotRun(compiler, cause).into());
    }
    let words = [&compiler].into_iter().chain(&arguments).map(|word| {
        let word = word.as_bytes();
        let pieces: Vec<_> = word.split(|&byte| byte == b'\'').collect();
        if request.quoted { [b"'", &*pieces.join(&br"'\''"[..]), b"'"].concat() } else { word.to_vec() }
    });
    io::stdout().write_all(&[words.collect::<Vec<_>>().join(&b' '), vec![b'\n']].concat())?;
    Ok(0)
}
