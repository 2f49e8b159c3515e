//! Builds and runs programs against the installation in `LPF_PREFIX`, which `make test` sets.

mod common;

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use common::run;
use lpf_job::Engine;
use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
const THREADS: &str = "3 threads\n";
const PROCESSES: &str = "3 processes\n";

/// A user's directory, holding the files of `clients`.
struct User {
    home: TempDir,
    prefix: PathBuf,
}

impl User {
    fn new() -> Self {
        Self::of("LPF_PREFIX")
    }

    fn of(variable: &str) -> Self {
        let prefix = env::var_os(variable)
            .unwrap_or_else(|| panic!("{variable} must name an installation; `make test` makes one"));
        let user = Self {
            home: TempDir::new().unwrap(),
            prefix: Path::new(ROOT).join(prefix).canonicalize().unwrap(),
        };
        user.sh(r#"cp -R "$ROOT/tools/tests/clients/." ."#);
        user
    }

    fn shell(&self, script: &str) -> Command {
        let path = [self.prefix.join("bin").as_os_str(), &env::var_os("PATH").unwrap()].join(OsStr::new(":"));
        let mut shell = Command::new("bash");
        shell.args(["-e", "-o", "pipefail", "-c", script]).current_dir(&self.home);
        shell.env("PATH", path).env("PREFIX", &self.prefix).env("ROOT", ROOT);
        shell.env_remove("LD_LIBRARY_PATH").env_remove("MAKEFLAGS");
        shell
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        run(&mut self.shell(script)).ok()
    }

    /// Checks what `program` does by default, and that it runs on both engines.
    #[track_caller]
    fn check(&self, program: &str, default: &str) {
        assert_eq!(self.sh(&format!("lpfrun -n 3 {program}")), default, "{program}");
        assert_eq!(self.sh(&format!("lpfrun -n 3 -engine pthread {program}")), THREADS, "{program}");
        assert_eq!(self.sh(&format!("lpfrun -n 3 -engine shm {program}")), PROCESSES, "{program}");
    }
}

#[test]
fn a_universal_program_runs_on_every_engine_and_alone() {
    let user = User::new();
    for wrapper in
        ["lpfcc", "lpfcxx", "bspcc", "bspcxx", "lpfcc -engine imp -lc", "lpfcc -llpf_debug -llpf_hl"]
    {
        user.sh(&format!("{wrapper} -Wall -Werror main.c report.c -o program"));
        user.check("./program", THREADS);
    }
    assert_eq!(user.sh("LPF_MAX_PROCS=3 ./program"), THREADS);
    assert_eq!(user.sh("bsprun -npes 3 ./program"), THREADS);
}

#[test]
fn processes_that_differ_say_in_what() {
    let user = User::new();
    user.sh("lpfcc main.c report.c -o program; cp program other");
    for (on_process_1, difference) in [
        ("export LPF_BSPLIB_SAFETY_MODE=0", "LPF_BSPLIB_SAFETY_MODE: it is 0 here, but 1 on process 0"),
        ("export LPF_ENGINE=pthread", "process 1 has the engine pthread"),
        ("exec ./other", "program: it is other here, but program on process 0"),
    ] {
        let start = format!("case $LPF_JOB in *:1) {on_process_1};; esac; exec ./program");
        let outcome = run(&mut user.shell(&format!("lpfrun -engine shm -n 2 sh -c '{start}'")));
        assert!(outcome.status == 1 && outcome.stderr.contains(difference), "{outcome:?}");
    }
}

#[test]
fn the_linked_engine_is_the_default() {
    let user = User::new();
    user.sh(
        "lpfcc -engine shm -c main.c; lpfcc -engine shm -s -Wl,--gc-sections main.o -x c report.c -o program",
    );
    user.check("./program", PROCESSES);
    assert_eq!(user.sh("PATH=$PATH:$PWD; cd /; lpfrun -n 3 program"), PROCESSES);
    assert_eq!(user.sh("LPF_MAX_PROCS=3 ./program"), THREADS);
    for engine in Engine::ALL {
        let script = format!("lpfcc -engine {engine} main.o report.c; lpfrun -show ./a.out 2>&1 || true");
        let shown = user.sh(&script);
        assert!(
            shown.contains(&format!("={engine} ")) || shown.contains(&format!("{engine} is not built")),
            "{shown}"
        );
    }
}

#[test]
fn lpf_may_be_used_only_by_a_library() {
    let user = User::new();
    user.sh(
        "lpfcc -shared report.c -o libreport.so; lpfcc -Wl,--as-needed main.c $PWD/libreport.so -o shared",
    );
    user.check("./shared", THREADS);
    user.sh(
        "lpfcc -c main.c report.c; ar rcs libboth.a main.o report.o; lpfcc -llpf_hl -L. -lboth -o archived",
    );
    user.check("./archived", THREADS);
}

#[test]
fn printed_commands_work_with_files_put_after_the_compiler() {
    let user = User::new();
    user.sh(r#"with() { info=$1; shift; eval "words=($info)"; "${words[0]}" "$@" "${words[@]:1}"; }
        with "$(lpfcc -compile_info=quoted -lmcbsp)" main.c report.c flags.c
        with "$(lpfcc -link_lib_info=quoted)" report.o -o libreport.so
        with "$(lpfcc -link_exe_info=quoted -engine shm)" main.o $PWD/libreport.so -o program"#);
    user.check("./program", PROCESSES);
}

#[test]
fn flags_go_where_they_belong() {
    let user = User::new();
    // In an installation without MPI, whose flags are tested with programs that need them.
    user.sh(r#"mkdir bin lib; cp "$PREFIX"/bin/{lpf,bsp}c* bin; touch lib/liblpf.so"#);
    let user = User { prefix: user.home.path().canonicalize().unwrap(), ..user };
    let show = |script| user.sh(script).replace(user.prefix.to_str().unwrap(), "P");
    assert_eq!(show("lpfcc -show -c x.c -engine shm -llpf_hl"), "cc -IP/include -fPIC -c x.c\n");
    assert_eq!(
        show("LPF_CXX=other bspcxx -llpf_debug -MD -MT -help -MF -engine -compile_info"),
        "other -IP/include/lpf/debug -IP/include -IP/include/bsp -fPIC -MD -MT -help -MF -engine -c\n"
    );
    assert!(show(r#"lpfcc -E "it's x.c" -show=quoted"#).ends_with("'-E' 'it'\\''s x.c'\n"));
    let link = show("lpfcc -show -llpf_hl -lbsplib -llpf_debug x.o libx.a");
    let places = ["x.o", "libx.a", "-lbsplib", "-llpf_hl_debug", "-llpf_debug", "-llpf"]
        .map(|word| link.split(' ').position(|other| other == word).unwrap());
    assert!(places.is_sorted(), "{link}");
}

#[test]
fn the_compilers_answers_come_through() {
    let user = User::new();
    assert_eq!(user.sh("lpfcc -v 2>&1; lpfcc -dumpversion"), user.sh("cc -v 2>&1; cc -dumpversion"));
    let help = user.sh("lpfcxx -help");
    assert!(help.starts_with("Usage: lpfcxx") && help.ends_with(&user.sh("c++ --help")), "{help}");
    for (script, status, complaint) in [
        ("lpfcc -lbsplib -c flags.c", 1, "LPF_USE_MCBSP_API is not set"),
        ("lpfcc -engine tcp main.c", 1, r#"lpfcc: unknown engine "tcp""#),
        ("LPF_CC=no-such-compiler lpfcc main.c", 127, r#"cannot run "no-such-compiler""#),
        ("mkdir bin; cp $PREFIX/bin/lpfcc bin; bin/lpfcc main.c", 1, "liblpf.so is missing"),
    ] {
        let outcome = run(&mut user.shell(script));
        assert!(outcome.status == status && outcome.stderr.contains(complaint), "{script}: {outcome:?}");
    }
    run(&mut user.shell("lpfcc main.c -engine")).is(1, "lpfcc: -engine needs the name of an engine\n");
    run(&mut user.shell("lpfcc main.c -o")).is(1, "lpfcc: -o needs a value\n");
}

#[test]
fn a_plain_linker_finds_every_library_through_pkg_config() {
    let user = User::new();
    user.sh(r#"export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
        eval "cc main.c report.c -o shared -Wl,--as-needed $(pkg-config --cflags --libs lpf)" \
            -llpf_hl -llpf_hl_debug -llpf_debug -lbsplib -lmcbsp
        eval "cc main.c report.c -o static $(pkg-config --cflags --libs --static lpf | sed s/-llpf/-l:liblpf.a/)""#);
    user.check("./shared", THREADS);
    user.check("./static", THREADS);
    assert_eq!(user.sh("LPF_MAX_PROCS=3 ./shared"), THREADS);
    assert!(user.sh("readelf -d shared").contains("[liblpf.so.2]"));
    assert!(!user.sh("readelf -d static").contains("liblpf"));
    let version = user.sh(r#"pkg-config --modversion "$PREFIX/lib/pkgconfig/lpf.pc""#);
    assert_eq!(version.trim(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn both_libraries_export_the_same_symbols_and_only_ours() {
    let user = User::new();
    let exported = |how| user.sh(&format!(r#"cd "$PREFIX/lib"; nm --defined-only -j {how} | LC_ALL=C sort"#));
    let (shared, archive) = (exported("-D liblpf.so"), exported("-g liblpf.a"));
    assert!(shared.lines().any(|name| name == "lpf_sync"));
    assert_eq!(shared, archive);
    let ours = ["lpf_", "LPF_", "bsplib", "mcbsp_"];
    let interposed: Vec<_> =
        shared.lines().filter(|name| !ours.iter().any(|start| name.starts_with(start))).collect();
    assert_eq!(interposed, ["__libc_start_main", "exit"]);
}

#[test]
fn the_wrappers_serve_as_cmakes_compilers() {
    let user = User::new();
    user.sh("export CC=lpfcc CXX=lpfcxx CFLAGS='-lmcbsp -engine shm' CXXFLAGS='-lbsplib -engine pthread'
        cmake -B build && cmake --build build");
    user.check("build/in_c", PROCESSES);
    user.check("build/in_cxx", THREADS);
}

#[test]
fn the_cmake_package_reaches_through_exported_libraries() {
    let user = User::new();
    user.sh(r#"cmake -S library -B exported -DCMAKE_PREFIX_PATH="$PREFIX"; cmake --build exported
        cmake -S consumer -B build -DWITH_LPF="$PREFIX" -DLIBRARY="$PWD/exported"; cmake --build build"#);
    for program in ["static", "shared"] {
        user.check(&format!("build/{program}"), PROCESSES);
    }
    for program in ["universal", "own_engine", "by_name"] {
        user.check(&format!("build/{program}"), THREADS);
    }
    assert_eq!(user.sh("LPF_MAX_PROCS=3 build/shared"), THREADS);
}

#[test]
fn a_staged_installation_works_wherever_it_is_moved() {
    let mut user = User::new();
    // `-o all` installs what has been built, and builds nothing.
    let install =
        r#"make -s -C "$ROOT" -o all install PROFILE=checked PREFIX=/opt/lpf DESTDIR="$PWD/stage here""#;
    let times = r#"find "stage here" -type f -printf '%p %T@ %m\n' | sort"#;
    let first = user.sh(&format!("umask 077; {install}; {times}"));
    assert!(first.lines().skip(1).all(|line| line.ends_with(" 644") || line.ends_with(" 755")), "{first}");
    assert_eq!(user.sh(&format!("{install}; {times}")), first);

    user.sh(r#""stage here/opt/lpf/bin/lpfcc" main.c report.c -o before"#);
    user.prefix = user.home.path().join("new place");
    fs::rename(user.home.path().join("stage here/opt/lpf"), &user.prefix).unwrap();
    user.sh(r#"lpfcc -engine shm main.c report.c -o after
        eval "cc main.c report.c -o by_pc $(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs lpf)"
        cmake -S library -B exported -DCMAKE_PREFIX_PATH="$PREFIX"; cmake --build exported
        cmake -S consumer -B build -DWITH_LPF="$PREFIX" -DLIBRARY="$PWD/exported"; cmake --build build"#);
    for (program, default) in
        [("./before", THREADS), ("./after", PROCESSES), ("./by_pc", THREADS), ("build/static", PROCESSES)]
    {
        user.check(program, default);
    }
    assert!(user.sh("ldd after").contains("new place/lib/liblpf.so.2"));
}

/// For each MPI: the variable of its installation, its launcher, and the name of its library.
const MPIS: [[&str; 3]; 2] = [
    ["LPF_PREFIX_OPENMPI", "mpiexec.openmpi --allow-run-as-root --oversubscribe", "[libmpi.so"],
    ["LPF_PREFIX_MPICH", "mpiexec.mpich", "[libmpich.so"],
];

#[test]
fn a_program_runs_under_its_own_mpis_launcher_and_names_another() {
    for [[variable, launcher, library], [_, other_launcher, other_library]] in [MPIS, [MPIS[1], MPIS[0]]] {
        let user = User::of(variable);
        let needed = user.sh(r#"readelf -d "$PREFIX/lib/liblpf.so""#);
        assert!(needed.contains(library) && !needed.contains(other_library), "{needed}");
        user.sh("lpfcc main.c report.c -o universal; lpfcc -engine mpimsg main.c report.c -o linked");
        assert_eq!(user.sh("lpfrun -n 3 ./linked"), PROCESSES);
        assert_eq!(user.sh(&format!("{launcher} -n 3 ./universal")), PROCESSES);
        let outcome = run(&mut user.shell(&format!("{other_launcher} -n 2 ./linked")));
        assert!(outcome.status != 0 && !outcome.stdout.contains("1 threads"), "{outcome:?}");
        assert!(outcome.stderr.contains("the launcher does not belong to the MPI"), "{outcome:?}");
        let verbose = run(&mut user.shell("lpfrun -verbose -engine mpirma -n 3 ./universal"));
        assert!(verbose.stderr.lines().any(|line| line.starts_with("lpf: ")), "{verbose:?}");
    }
}

#[test]
fn a_program_that_calls_mpi_builds_in_every_way() {
    for [variable, ..] in MPIS {
        let user = User::of(variable);
        user.sh(r#"lpfcxx -engine mpimsg -Wall -Werror mpi/size.cpp -o by_wrapper
            eval "c++ mpi/size.cpp -o by_pc $(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs lpf)"
            cmake -S mpi -B build -DCMAKE_PREFIX_PATH="$PREFIX"; cmake --build build"#);
        for program in ["./by_wrapper", "-engine mpirma ./by_pc", "build/size"] {
            assert_eq!(user.sh(&format!("lpfrun -n 3 {program}")), "3 ranks\n", "{variable}: {program}");
        }
    }
}

#[test]
fn make_names_an_mpi_that_it_cannot_use() {
    for (mpicc, complaint) in [("no-such-mpicc", "is not a program"), ("cc", "does not answer -show")] {
        let outcome = run(&mut User::new().shell(&format!(r#"make -s -C "$ROOT" MPICC={mpicc}"#)));
        assert!(
            outcome.status != 0 && outcome.stderr.lines().next().unwrap().contains(complaint),
            "{outcome:?}"
        );
    }
}
