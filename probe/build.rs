//! Tells `lpfprobe` where MPI's library is, if the loader would not look there. `scripts/cargo-mpi` knows.

fn main() {
    println!("cargo::rerun-if-env-changed=LPF_MPI_RPATH");
    if let Some(path) = std::env::var("LPF_MPI_RPATH").ok().filter(|path| !path.is_empty()) {
        println!("cargo::rustc-link-arg-bins=-Wl,-rpath,{path}");
    }
}
