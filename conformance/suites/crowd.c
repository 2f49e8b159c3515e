/* Far more processes than cores, under the usual limit on open files. */
//! flags: -llpf_hl
//! before: prlimit --nofile=1024
//! timeout: 120
#include "check.h"

#include <lpf/collectives.h>
#include <lpf/topology.h>

static void add(size_t n, const void *array, void *value) {
    for (size_t i = 0; i < n; i++) *(size_t *)value += ((const size_t *)array)[i];
}

static void ring_collective_and_nodes(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_pid_t expected_p) {
    CHECK_EQ(p, expected_p);
    check_ring(ctx, s, p, LPF_NO_ARGS);

    size_t sum = s;
    lpf_coll_t coll;
    RESERVE(ctx, 2, 2 * p);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, &sum, sizeof sum);
    OK(lpf_collectives_init(ctx, s, p, 1, sizeof sum, 0, &coll));
    OK(lpf_allreduce(coll, &sum, slot, sizeof sum, add));
    SYNC(ctx);
    CHECK_EQ(sum, p * (p - 1) / 2);
    OK(lpf_collectives_destroy(coll));

    for (lpf_pid_t k = 0; k < p; k++) {
        lpf_pid_t node = LPF_MAX_P;
        OK(lpf_node_of(ctx, k, &node));
        CHECK_EQ(node, 0);
    }
}

//! on: shm
//! procs: 144
CASE(processes) { ring_collective_and_nodes(ctx, s, p, 144); }

//! on: pthread
//! procs: 1024
CASE(threads) { ring_collective_and_nodes(ctx, s, p, 1024); }
