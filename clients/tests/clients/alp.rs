//! A C++ client that is built and launched like ALP/GraphBLAS.

use crate::user::User;

const GRBRUN: &str = "lpfrun -engine mpimsg";

/// ALP's options for the launcher, in MPICH's spelling, with the OpenMP threads that they ask for.
fn options(binding: &str, threads: u32) -> String {
    format!("-mpirun,-bind-to -mpirun,{binding} -mpirun,-genv -mpirun,OMP_NUM_THREADS={threads}")
}

/// What a process prints that has started or joined a section.
fn report(processes: u32, threads: u32) -> String {
    format!("{processes} processes, {} threads\n", processes * threads)
}

#[test]
fn a_client_like_alp_builds_and_runs_in_its_three_modes() {
    let user = User::new();
    user.sh(r#"launcher=$(sed -n 's/^launcher //p' "$PREFIX/lib/lpf/mpi")
        cmake -S alp/library -B library -DWITH_LPF="$PREFIX" -DCMAKE_INSTALL_PREFIX="$PWD/installed" \
            -DMPIEXEC_EXECUTABLE="$launcher" -DMPI_EXECUTABLE_SUFFIX="${launcher##*mpiexec}"
        cmake --build library --target install
        rm -r library alp/library
        cmake -S alp/application -B build -DCMAKE_PREFIX_PATH="$PWD/installed"; cmake --build build
        lpfcxx -engine mpimsg -std=c++11 -fopenmp -llpf_hl -Iinstalled/include alp/application/automatic.cpp \
            installed/lib/libalp_static.a -lpthread -lm -ldl -o by_wrapper"#);

    for (kind, binding, threads) in [("static", "hwthread", 3), ("shared", "hwthread:2", 2)] {
        let grbrun = format!("{GRBRUN} {}", options(binding, threads));
        assert_eq!(user.sh(&format!("{grbrun} -n 3 build/automatic_{kind}")), report(3, threads).repeat(3));
        assert_eq!(user.sh(&format!("{grbrun} -n 3 build/hooked_{kind}")), report(3, threads).repeat(6));
        let manual = format!(
            "for pid in 2 1 0; do {grbrun} -np 1 build/hooked_{kind} localhost 77770 $pid 3 & jobs+=($!); done
            for job in ${{jobs[@]}}; do wait $job; done"
        );
        assert_eq!(user.sh(&manual), report(3, threads).repeat(6));
    }

    let crowd = format!("{GRBRUN} {} -n 16 ./by_wrapper", options("socket", 1));
    assert_eq!(user.sh(&crowd), report(16, 1).repeat(3));
    // Without lpfrun each is an MPI job of one process.
    for (program, sections) in
        [("./by_wrapper", 3), ("build/automatic_shared", 3), ("build/hooked_static localhost 0 0 1", 2)]
    {
        assert_eq!(user.sh(&format!("OMP_NUM_THREADS=2 {program}")), report(1, 2).repeat(sections));
    }
}
