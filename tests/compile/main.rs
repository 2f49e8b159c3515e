//! What the compiler rules out. Each program in `rejected/` has a twin in `accepted/` that differs only in
//! the mistake, so it cannot be failing for another reason. The twins are part of this test.

use std::path::{Path, PathBuf};
use std::process::Command;

/// Takes each program's name, and its error's code or else a word of the message.
macro_rules! twins {
    ($($name:ident: $error:literal,)*) => {$(
        #[test]
        fn $name() {
            // A twin stays as close to its mistake as it can.
            #[allow(clippy::clone_on_copy, clippy::unit_arg)]
            mod accepted {
                include!(concat!("accepted/", stringify!($name), ".rs"));

                pub fn run() -> lpf::Result {
                    main()
                }
            }
            accepted::run().unwrap();
            assert_rejected(stringify!($name), $error);
        }
    )*};
}

twins! {
    buffer_on_thread: "E0277",
    context_moved_to_thread: "E0277",
    context_on_thread: "E0277",
    elements_that_are_no_pod: "E0277",
    elements_without_size: "E0080",
    fetch_on_thread: "E0277",
    fetched_across_sync: "E0502",
    gather_a_buffer: "E0502",
    message_after_inbox: "E0505",
    other_element_type: "E0308",
    outer_context_in_nested: "E0501",
    over_aligned_elements: "E0080",
    pointers_in_message: "E0277",
    put_from_view: "E0308",
    remote_range_while_writing: "E0502",
    second_handle: "E0599",
    shared_state_in_section: "E0277",
    two_views_of_one_buffer: "E0502",
    view_across_collective: "E0502",
    view_across_nested: "E0502",
    view_across_sync: "E0502",
    view_after_drop: "E0505",
    view_after_section: "lifetime",
    view_in_reducer: "E0502",
}

fn assert_rejected(name: &str, error: &str) {
    let libraries = std::env::current_exe().unwrap().with_file_name("");
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    // Assertions on constants are evaluated only when code is generated.
    rustc.args([
        "--edition=2024",
        "--error-format=short",
        "--emit=llvm-bc",
        "--out-dir",
        env!("CARGO_TARGET_TMPDIR"),
    ]);
    rustc.arg("-L").arg(&libraries).arg(format!("--extern=lpf={}", newest_lpf(&libraries).display()));
    let output = rustc.arg(format!("tests/compile/rejected/{name}.rs")).output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    let is_found =
        messages.lines().filter_map(|line| line.split_once(": error")).any(|(_, it)| it.contains(error));
    assert!(!output.status.success() && is_found, "{error} is due, but the compiler says:\n{messages}");
}

/// Cargo has just brought one build of the crate up to date, so the newest is of the current sources.
fn newest_lpf(libraries: &Path) -> PathBuf {
    let files = libraries.read_dir().unwrap().map(Result::unwrap);
    let builds = files.filter(|file| {
        file.file_name().to_str().is_some_and(|name| name.starts_with("liblpf-") && name.ends_with(".rlib"))
    });
    builds.max_by_key(|file| file.metadata().unwrap().modified().unwrap()).expect("a build of lpf").path()
}
