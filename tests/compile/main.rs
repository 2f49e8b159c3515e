//! What the compiler rules out. Each program in `rejected/` has a twin in `accepted/` that differs only in
//! the mistake, so it cannot be failing for another reason. `TRYBUILD=overwrite` renews the expected errors.

#[test]
fn mistakes_do_not_compile_and_their_twins_run() {
    let programs = trybuild::TestCases::new();
    for entry in std::fs::read_dir("tests/compile/accepted").unwrap() {
        let name = entry.unwrap().file_name();
        programs.pass(format!("tests/compile/accepted/{}", name.display()));
        programs.compile_fail(format!("tests/compile/rejected/{}", name.display()));
    }
}
