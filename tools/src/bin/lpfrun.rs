//! Starts and supervises a job.

fn main() -> std::process::ExitCode {
    lpf_tools::run::main("lpfrun")
}
