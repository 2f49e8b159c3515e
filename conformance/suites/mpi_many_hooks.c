/* Finalising a hook gives back what it held: MPICH has only about 2048 communicators and windows. */
//! on: mpi
//! procs: 1
//! timeout: 120
#include "parts/hooked.h"

int main(void) {
    int rank, size;
    start_mpi(&rank, &size);
    for (int round = 0; round < 2100; round++) {
        lpf_init_t init;
        OK(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init));
        if (round % 700 == 699) check_group(init, rank, size);
        OK(lpf_mpi_finalize(init));
    }
    MPI_Finalize();
    return 0;
}
