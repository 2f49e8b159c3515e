/* Failures that end a job on verbs. In the guest, the harness checks after every job that no queue pair or
 * region is left. */
//! on: ibverbs
//! procs: 2
//! flags: -rdynamic -libverbs -ldl
#include "parts/verbs_spy.h"

#include <signal.h>
#include <unistd.h>

static void queue_a_large_put(lpf_t ctx, struct areas areas, lpf_pid_t to) {
    PUT(ctx, areas.src_slot, 0, to, areas.dst_slot, 0, areas.size);
}

static void sync_for_ever(lpf_t ctx) {
    for (;;) SYNC(ctx);
}

CASE(a_killed_peer) {
    struct areas areas = make_areas(ctx, s, 64 * KIB, 2);
    queue_a_large_put(ctx, areas, NEXT);
    SYNC(ctx);
    if (s == 0) sync_for_ever(ctx);
    expect_status(128 + SIGKILL);
    raise(SIGKILL);
}

/* As when its host dies, of which no launcher learns. Process 0 has no work under way by then. */
CASE(a_peer_that_stops_answering) {
    if (s == 0) sync_for_ever(ctx);
    expect_status(1);
    expect_line(
        "ibverbs engine failed: \\w+ port \\d+: connection to rank 1: transport retry counter exceeded");
    usleep(300000);
    CHECK_EQ(ibv_modify_qp(pairs[0].qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RESET}, IBV_QP_STATE), 0);
    for (;;) pause();
}

CASE(a_read_that_is_refused) {
    struct areas areas = make_areas(ctx, s, 64 * KIB, 2);
    spoil_reads = true;
    expect_status(1);
    expect_line("ibverbs engine failed: \\w+ port \\d+: connection to rank \\d: ");
    if (s == 1) queue_a_large_put(ctx, areas, 0);
    sync_for_ever(ctx);
}
