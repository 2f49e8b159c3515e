/* Cases that know the guest's device, and start as its root. They run as another user, who keeps only the
 * right to reach the files, under the locked-memory limit that most distributions set. */
//! on: ibverbs
//! procs: 7
//! flags: -rdynamic -libverbs -ldl
//! before: prlimit --memlock=8388608 setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_override --ambient-caps=+dac_override
#include "parts/verbs_spy.h"

#include <unistd.h>

CASE(the_active_port_and_the_routable_gid_are_found) {
    CHECK(strcmp(ibv_get_device_name(pairs[0].qp->context->device), "rxe0") == 0);
    CHECK_EQ(pairs[0].path.path_mtu, IBV_MTU_4096);
    CHECK_EQ(pairs[0].path.ah_attr.grh.sgid_index, 1);
}

static size_t packets_received(void) {
    size_t count;
    /* The kernel may answer with a value that is 10 ms old. */
    usleep(50000);
    FILE *file = fopen("/sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts", "r");
    CHECK(file && fscanf(file, "%zu", &count) == 1 && fclose(file) == 0);
    return count;
}

/* Puts the whole area from process 0 to process 1, and checks that the device has carried it. */
static void put_counted(lpf_t ctx, lpf_pid_t s, struct areas areas) {
    size_t before = packets_received();
    SYNC(ctx);
    if (s == 0) PUT(ctx, areas.src_slot, 0, 1, areas.dst_slot, 0, areas.size);
    SYNC(ctx);
    if (s == 1) CHECK_PATTERN(areas.dst, areas.size, pattern(0));
    CHECK(packets_received() - before >= areas.size / (4 * KIB));
}

CASE(the_device_counts_the_bytes) {
    struct areas areas = make_areas(ctx, s, s < 2 ? 2 * MIB : 1, 2);
    put_counted(ctx, s, areas);
    CHECK_EQ(spied.bytes_read, s == 1 ? areas.size : 0);
    free_areas(ctx, areas);
}

CASE(a_source_above_the_limit_goes_through_the_mailboxes) {
    CHECK(getuid() != 0);
    struct areas areas = make_areas(ctx, s, s < 2 ? 8 * MIB : 1, 2);
    put_counted(ctx, s, areas);
    CHECK_EQ(spied.regions_refused, s == 0);
    CHECK_EQ(spied.reads, 0);
    free_areas(ctx, areas);
}

/* Process 1 spends its limit on lending, and cannot register a destination next. */
CASE(so_does_one_whose_destination_is_refused) {
    struct areas areas = make_areas(ctx, s, s < 3 ? 3 * MIB : 1, 2);
    if (s == 1) PUT(ctx, areas.src_slot, 0, 2, areas.dst_slot, 0, areas.size);
    put_counted(ctx, s, areas);
    if (s == 2) CHECK_PATTERN(areas.dst, areas.size, pattern(1));
    CHECK_EQ(spied.regions_refused, s == 1);
    CHECK_EQ(spied.reads, s == 2);
    free_areas(ctx, areas);
}
