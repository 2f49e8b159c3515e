//! The ways in which Cargo delivers lpf. They are one test, so that the dependencies are built once.

use crate::{manual, user::User};

const CARGO: &str = concat!(
    r#"export CARGO_TARGET_DIR=$PWD/target CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0; '"#,
    env!("CARGO"),
    "' --quiet"
);

/// Builds the manual's programs with the given end of a manifest, and runs them with the installed tools.
fn check_programs(user: &User, project: &str, dependency: &str, flags: &str) {
    let package = format!("[package]\nname = '{project}'\nedition = '2024'\n[dependencies]\n{dependency}");
    user.write(&format!("{project}/Cargo.toml"), &package);
    let programs = manual::programs("rust");
    assert!(!programs.is_empty());
    for program in &programs {
        user.write(&format!("{project}/src/bin/{project}-{}.rs", program.name), &program.source);
    }
    user.sh(&format!(
        "cp lpf/Cargo.lock {project}; {CARGO} build {flags} --manifest-path {project}/Cargo.toml"
    ));
    for program in &programs {
        let executable = format!("target/debug/{project}-{}", program.name);
        for engine in ["pthread", "shm"] {
            program.check(user, &format!("tools/bin/lpfrun -engine {engine}"), &executable);
        }
    }
}

#[test]
fn rust_programs_and_the_tools_come_from_git_and_from_packages() {
    let user = User::new();
    let url = user.sh(r#"mkdir lpf
        { git -C "$ROOT" ls-files -z --cached --others --exclude-standard; printf 'Cargo.lock\0'; } | sort -zu |
            tar -C "$ROOT" --null --ignore-failed-read -cT - | tar -xC lpf
        cd lpf; git init -q; git add -A
        git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm 'Copy the working tree'
        printf %s "file://$PWD""#);

    // Offline, Cargo would not even clone a local repository.
    user.sh(&format!("{CARGO} install --debug --locked --root tools --git '{url}' lpf-tools lpf-probe"));
    assert_eq!(user.sh("ls tools/bin"), user.sh(r#"ls "$PREFIX/bin""#));
    for engine in ["pthread", "shm"] {
        let options = "--lpfrun-n=2 --number-of-samples=6 --maximum-volume=64 --json=machine.json";
        let report = user.sh(&format!("tools/bin/lpfprobe --engine={engine} {options}; cat machine.json"));
        assert!(report.contains(&format!("\"{engine}\"")), "{report}");
    }
    user.fails("tools/bin/lpfcc tour.c", "`make install` installs the C library");
    check_programs(&user, "by_git", &format!("lpf = {{ git = '{url}' }}"), "");

    let packages = user.sh(&format!(
        "{CARGO} package --workspace --offline --no-verify --manifest-path lpf/Cargo.toml
        rm -r lpf/{{src,engines}}; mkdir packages
        for package in target/package/*.crate; do tar -xzf $package -C packages; done; ls packages"
    ));
    let version = env!("CARGO_PKG_VERSION");
    let own = user.sh(&format!("ls packages/lpf-{version}"));
    assert_eq!(own, "Cargo.lock\nCargo.toml\nCargo.toml.orig\nREADME.md\ndocs\nexamples\nsrc\n");
    // The unpacked packages stand in for the registry.
    let mut dependency = format!("lpf = '{version}'\n[patch.crates-io]\n");
    for package in packages.lines() {
        let name = package.strip_suffix(&format!("-{version}")).unwrap();
        dependency += &format!("{name} = {{ path = '../packages/{package}' }}\n");
    }
    check_programs(&user, "by_package", &dependency, "--offline");
}
