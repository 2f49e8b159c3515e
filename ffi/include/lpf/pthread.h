/* Sections on threads that the application started itself, whatever the engine of the job. */
#ifndef LPF_PTHREAD_H
#define LPF_PTHREAD_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Joins nprocs threads of this process into a group for any number of lpf_hook calls. Each thread calls it,
 *  in any order, with a distinct pid below nprocs, and gets its own *init. One group forms at a time. The
 *  process count of lpfrun does not limit nprocs.
 *
 *  Cost: O(nprocs) + l. */
lpf_err_t lpf_pthread_initialize(lpf_pid_t pid, lpf_pid_t nprocs, lpf_init_t *init);

/** Dissolves the group. Collective. A program may exit without it.
 *
 *  Cost: l at most. */
lpf_err_t lpf_pthread_finalize(lpf_init_t init);

#ifdef __cplusplus
}
#endif

#endif
