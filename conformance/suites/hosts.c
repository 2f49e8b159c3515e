/* Shows that support/two-hosts does what it says. The node numbers are checked in machine.c. */
//! on: hosts
//! procs: 3
#include "check.h"

#include <lpf/topology.h>

static size_t bytes_received_over_the_wire(void) { return proc_bytes("/proc/net/dev", "  eth0:") / KIB; }

CASE(data_crosses_the_wire_between_two_nodes) {
    size_t before = bytes_received_over_the_wire();
    char *src = filled(MIB, pattern(s)), *dst = malloc(p * MIB);
    RESERVE(ctx, 2, 2 * p);
    lpf_memslot_t from = LOCAL_SLOT(ctx, src, MIB), to = GLOBAL_SLOT(ctx, dst, p * MIB);
    SYNC(ctx);
    for (lpf_pid_t k = 0; k < p; k++) PUT(ctx, from, 0, k, to, s * MIB, MIB);
    SYNC(ctx);

    lpf_pid_t last_node = 0;
    for (lpf_pid_t k = 0, node; k < p; k++) {
        CHECK_PATTERN(dst + k * MIB, MIB, pattern(k));
        OK(lpf_node_of(ctx, k, &node));
        if (node > last_node) last_node = node;
    }
    CHECK_EQ(last_node, 1);
    CHECK(bytes_received_over_the_wire() >= before + MIB);
    free(src);
    free(dst);
}
