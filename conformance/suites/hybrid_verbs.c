/* What the hybrid engine asks of a verbs device. Pids 0 and 1 share an OS process, and so do 2 and 3. */
//! on: hybrid-ibverbs
//! procs: 4
//! flags: -rdynamic -libverbs -ldl
#include "parts/verbs_spy.h"

#include <unistd.h>

enum { SIZE = 512 * KIB, PACKETS = SIZE / (4 * KIB), ROUNDS = 3 };

/* The counter of the guest's device. The kernel may answer with a value that is 10 ms old. */
static size_t packets_received(void) {
    usleep(50000);
    return proc_bytes("/sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts", "") / KIB;
}

/* The counts belong to the OS process. Only its leader changes them, and only within a sync. */
static void put_repeatedly(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_pid_t from, lpf_pid_t to) {
    char *src = filled(SIZE, 0), *dst = filled(SIZE, 0);
    lpf_memslot_t src_slot = GLOBAL_SLOT(ctx, src, SIZE), dst_slot = GLOBAL_SLOT(ctx, dst, SIZE);
    SYNC(ctx);
    struct counts before = spied;
    bool is_in_guest = !getenv("LPF_TEST_HARDWARE");
    size_t packets_before = is_in_guest ? packets_received() : 0;
    SYNC(ctx);
    for (size_t round = 1; round <= ROUNDS; round++) {
        fill(src, SIZE, pattern(round * p + s));
        if (s == from) PUT(ctx, src_slot, 0, to, dst_slot, 0, SIZE);
        SYNC(ctx);
        if (s == to) CHECK_PATTERN(dst, SIZE, pattern(round * p + from));
    }
    bool crosses = from / 2 != to / 2;
    if (is_in_guest) {
        size_t packets = packets_received() - packets_before;
        CHECK(crosses ? packets >= ROUNDS * PACKETS : packets < PACKETS);
    }
    CHECK_EQ(spied.regions_made - before.regions_made, crosses);
    CHECK_EQ(spied.bytes_read - before.bytes_read, crosses && s / 2 == to / 2 ? ROUNDS * SIZE : 0);
    OK(lpf_deregister(ctx, src_slot));
    OK(lpf_deregister(ctx, dst_slot));
    SYNC(ctx);
    CHECK_EQ(live_regions, FIXED_REGIONS);
    free(src);
    free(dst);
}

CASE(a_repeated_put_between_followers_is_read_in_place_and_registers_once) { put_repeatedly(ctx, s, p, 1, 3); }
CASE(a_put_between_threads_never_reaches_the_device) { put_repeatedly(ctx, s, p, 3, 2); }
