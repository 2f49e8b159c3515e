//! The C compiler, with what BSPlib needs.

fn main() -> std::process::ExitCode {
    lpf_tools::compile::main("bspcc", lpf_tools::compile::C, &["-lbsplib"])
}
