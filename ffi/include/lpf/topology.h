/* Where the processes of a context run, and what connects them. */
#ifndef LPF_TOPOLOGY_H
#define LPF_TOPOLOGY_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Stores the number of the host that runs process pid in *node. Hosts are numbered from 0, in the order of
 *  their lowest pids in ctx.
 *
 *  Cost: O(1). */
lpf_err_t lpf_node_of(lpf_t ctx, lpf_pid_t pid, lpf_pid_t *node);

/** The engine of ctx, spelled as `lpfrun -engine` takes it. The text is never freed.
 *
 *  Cost: O(1). */
const char *lpf_engine_name(lpf_t ctx);

#ifdef __cplusplus
}
#endif

#endif
