/* Hooks over TCP, on each process's own loopback. MPI only tells the processes a free port. */
//! on: mpi
//! timeout: 120
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "parts/hooked.h"

static int free_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(probe, (struct sockaddr *)&address, length) == 0);
    CHECK(getsockname(probe, (struct sockaddr *)&address, &length) == 0);
    close(probe);
    return ntohs(address.sin_port);
}

int main(void) {
    int rank, size;
    start_mpi(&rank, &size);
    lpf_init_t init;
    OK(lpf_mpi_initialize_over_tcp("localhost", "0", 0, 0, 1, &init));
    check_group(init, 0, 1);
    OK(lpf_mpi_finalize(init));

    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank);
    MPI_Comm_size(host, &size);
    int number = rank == 0 ? free_port() + 65536 : 0;
    MPI_Bcast(&number, 1, MPI_INT, 0, host);
    char port[16];
    snprintf(port, sizeof port, "%d", number);

    if (rank == 0) {
        expect_line("lpf_mpi_initialize_over_tcp: .*only 1 of 2 processes came in time");
        FATAL(lpf_mpi_initialize_over_tcp("localhost", port, 50, 0, 2, &init));
        expect_line("lpf_mpi_initialize_over_tcp: the timeout -1 is negative");
        FATAL(lpf_mpi_initialize_over_tcp("localhost", port, -1, 0, 2, &init));
    }
    MPI_Barrier(host);
    for (int round = 0; round < 3; round++) {
        int pid = (rank + round) % size;
        OK(lpf_mpi_initialize_over_tcp(round ? "127.0.0.1" : "localhost", port, 60000, pid, size, &init));
        check_group(init, pid, size);
        OK(lpf_mpi_finalize(init));
    }
    MPI_Comm_free(&host);
    MPI_Finalize();
    return 0;
}
