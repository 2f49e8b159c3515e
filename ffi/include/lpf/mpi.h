/* Sections on processes that the application started itself, whatever the engine of the job. The functions are
 * collective, and work at MPI_THREAD_SINGLE. Call them, and lpf_hook, from a thread that may call MPI. */
#ifndef LPF_MPI_H
#define LPF_MPI_H

#include <lpf/core.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/** With the default of 1, an MPI engine initialises MPI before main, and only rank 0 enters main. A program
 *  that calls MPI_Init itself defines, after including this header,
 *
 *      const int LPF_MPI_AUTO_INITIALIZE = 0;
 *
 *  Then every process enters main, the library leaves MPI alone until a hook is initialised, and LPF_ROOT is a
 *  context of one process. */
extern const int LPF_MPI_AUTO_INITIALIZE;

/** Joins the processes of an intracommunicator into a group for any number of lpf_hook calls. Pids are ranks.
 *  The group works on a private duplicate, so the application may go on using comm, or free it.
 *
 *  Cost: O(p) and a few MPI collectives. */
lpf_err_t lpf_mpi_initialize_with_mpicomm(MPI_Comm comm, lpf_init_t *init);

/** Joins nprocs separately started processes, with distinct pids, into such a group. Process 0 listens on port
 *  until the group is complete: on loopback if server is "localhost" or a loopback address, and otherwise on all
 *  interfaces. The others keep calling server, so they may start in any order. port is the name of a service, or
 *  a number that is taken modulo 65536. Returns LPF_ERR_FATAL unless the group is complete within timeout
 *  milliseconds.
 *
 *  The group's data travels over these connections, through process 0, neither encrypted nor authenticated.
 *
 *  Cost: O(p) on each process, and O(p * p) on process 0. */
lpf_err_t lpf_mpi_initialize_over_tcp(const char *server, const char *port, int timeout, lpf_pid_t pid,
                                      lpf_pid_t nprocs, lpf_init_t *init);

/** Dissolves a group of either kind. A program may call MPI_Finalize first, or exit without this.
 *
 *  Cost: l and a few MPI collectives. */
lpf_err_t lpf_mpi_finalize(lpf_init_t init);

#ifdef __cplusplus
}
#endif

#endif
