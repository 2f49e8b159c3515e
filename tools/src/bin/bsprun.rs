//! `lpfrun`, under the name that BSPlib's textbooks use.

fn main() -> std::process::ExitCode {
    lpf_tools::run::main("bsprun")
}
