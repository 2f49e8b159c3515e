// Hooks MPI_COMM_WORLD, or joins over TCP if given: server port pid nprocs
#include "program.hpp"

const int LPF_MPI_AUTO_INITIALIZE = 0;

int main(int argc, char **argv) {
    OK(MPI_Init(&argc, &argv));
    lpf_init_t init = LPF_INIT_NONE;
    OK(argc == 5 ? lpf_mpi_initialize_over_tcp(argv[1], argv[2], 120000, atoi(argv[3]), atoi(argv[4]), &init)
                 : lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init));
    CHECK(init != LPF_INIT_NONE);
    for (int section = 0; section < 2; ++section) count_and_print(init);
    OK(lpf_mpi_finalize(init));
    OK(MPI_Finalize());
}
