/* -probe and -profile in a program that runs MPI itself. */
//! lpfrun: -no-auto-init -probe 0.01 -profile
//! procs: 3
//! on: mpi
#include "check.h"

#include <lpf/mpi.h>
#include <lpf/profile.h>
#include <unistd.h>

const int LPF_MPI_AUTO_INITIALIZE = 0;

SPMD(measured_and_slow) {
    lpf_machine_t machine;
    OK(lpf_probe(ctx, &machine));
    double costs[2] = {machine.g(p, 100, LPF_SYNC_DEFAULT), machine.l(p, 100, LPF_SYNC_DEFAULT)};
    CHECK(costs[0] > 0 && costs[1] > 0);
    check_same_everywhere(ctx, costs, sizeof costs);
    lpf_label_superstep(args.input);
    if (s == p - 1) usleep(600 * 1000);
    SYNC(ctx);
}

static void hook(lpf_init_t init, const char *label) {
    lpf_args_t args = LPF_NO_ARGS;
    args.input = label;
    OK(lpf_hook(init, measured_and_slow, args));
}

int main(int argc, char **argv) {
    int rank;
    MPI_Comm part;
    lpf_init_t in_part, in_world;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, rank, &part);
    expect_line("process 2 .* in the world$");
    expect_line("1@1 .* process 2 .* in a part$");

    OK(lpf_mpi_initialize_with_mpicomm(part, &in_part));
    OK(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &in_world));
    hook(in_world, "in the world");
    hook(in_part, "in a part");
    OK(lpf_mpi_finalize(in_part));
    OK(lpf_mpi_finalize(in_world));
    MPI_Comm_free(&part);
    return MPI_Finalize();
}
