/* Hooks on communicators, in a program that owns MPI. */
//! on: mpi
//! timeout: 120
#include "parts/hooked.h"

static void check_comm(MPI_Comm comm) {
    int rank, size, received = 0, arrived;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Request any_message;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &any_message);

    lpf_init_t init = LPF_INIT_NONE;
    OK(lpf_mpi_initialize_with_mpicomm(comm, &init));
    CHECK(init != LPF_INIT_NONE);
    check_group(init, rank, size);
    OK(lpf_mpi_finalize(init));

    MPI_Test(&any_message, &arrived, MPI_STATUS_IGNORE);
    CHECK(!arrived);
    MPI_Barrier(comm);
    MPI_Send(&size, 1, MPI_INT, (rank + 1) % size, 0, comm);
    MPI_Wait(&any_message, MPI_STATUS_IGNORE);
    CHECK_EQ(received, size);

    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
}

int main(void) {
    int rank, size;
    lpf_init_t init, never_finalized;
    expect_line("lpf_mpi_initialize_with_mpicomm: MPI is not running");
    FATAL(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init));
    start_mpi(&rank, &size);
    expect_line("lpf_mpi_initialize_with_mpicomm: .*MPI_COMM_NULL");
    FATAL(lpf_mpi_initialize_with_mpicomm(MPI_COMM_NULL, &init));

    check_comm(MPI_COMM_WORLD);
    check_comm(MPI_COMM_SELF);

    /* Two halves at once, in reverse order; then one half, while the other never calls the library. */
    MPI_Comm comm;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &comm);
    check_comm(comm);
    if (rank % 2 == 0) check_comm(comm);
    MPI_Comm_free(&comm);

    /* A group outlives its communicator, and two can be used in turn. */
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
    OK(lpf_mpi_initialize_with_mpicomm(comm, &init));
    MPI_Comm_free(&comm);
    OK(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &never_finalized));
    check_group(init, size - 1 - rank, size);
    check_group(never_finalized, rank, size);

    MPI_Finalize();
    OK(lpf_mpi_finalize(init));
    return 0;
}
