//! The C++ compiler, with what BSPlib needs.

fn main() -> std::process::ExitCode {
    lpf_tools::compile::main("bspcxx", lpf_tools::compile::CXX, &["-lbsplib"])
}
