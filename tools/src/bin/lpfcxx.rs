//! The C++ compiler, with what lpf needs.

fn main() -> std::process::ExitCode {
    lpf_tools::compile::main("lpfcxx", lpf_tools::compile::CXX, &[])
}
