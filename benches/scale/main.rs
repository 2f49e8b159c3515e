//! Counts what common patterns cost a process as the section grows. Nothing is timed, so any machine will do.
//!
//! The arguments are numbers of threads. With the feature `mpi` and under its launcher, it counts MPI's
//! messages in that job instead. `docs/scaling.md` has the commands and the results.

mod meter;
#[cfg(feature = "mpi")]
mod mpi;
mod patterns;
mod threads;

fn main() -> lpf::Result {
    #[cfg(feature = "mpi")]
    if lpf::runtime::Job::choose_engine(None)?.name() != "pthread" {
        return mpi::report();
    }
    // Cargo adds `--bench`.
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let sizes: Vec<u32> =
        arguments.map(|size| size.parse().map_err(lpf::Error::other)).collect::<lpf::Result<_>>()?;
    if sizes.iter().any(|size| !(2..=4096).contains(size)) {
        return Err(lpf::Error::other("a number of threads is from 2 to 4096"));
    }
    threads::report(if sizes.is_empty() { &[16, 64, 256, 1024] } else { &sizes })
}
