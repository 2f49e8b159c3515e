//! Compiles the few lines of C and C++ that Rust cannot express, and names the shared library.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=shim");
    let files =
        std::fs::read_dir("shim")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    for (extension, library) in [("c", "lpf_shim_c"), ("cpp", "lpf_shim_cpp")] {
        let sources = files.iter().filter(|file| file.extension().is_some_and(|found| found == extension));
        cc::Build::new().cpp(extension == "cpp").include("include").files(sources).compile(library);
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,liblpf.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));
    // Exit handlers and the root context outlive any `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    // Where MPI's library is, if the loader would not look there. `scripts/cargo-mpi` sets it.
    println!("cargo::rerun-if-env-changed=LPF_MPI_RPATH");
    if let Some(path) = std::env::var("LPF_MPI_RPATH").ok().filter(|path| !path.is_empty()) {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-rpath,{path}");
    }
    Ok(())
}
