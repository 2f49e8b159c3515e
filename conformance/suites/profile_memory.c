/* A profile's memory does not grow with the number of supersteps. */
//! lpfrun: -profile -spinlock cond
//! procs: 2
//! on: pthread shm
//! timeout: 240
#include "check.h"

#include <lpf/profile.h>

static void labelled_supersteps(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_memslot_t slot, int count) {
    for (int i = 0; i < count; i++) {
        lpf_label_superstep("one of very many");
        PUT(ctx, slot, 0, NEXT, slot, 1, 1);
        SYNC(ctx);
    }
}

CASE(a_million_supersteps_take_no_more_than_a_few_thousand) {
    char bytes[2] = {0};
    expect_line("process 1 .* 1010000 +1010000 ");
    RESERVE(ctx, 1, 2);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, bytes, sizeof bytes);
    SYNC(ctx);
    labelled_supersteps(ctx, s, p, slot, 10000);
    size_t before = proc_bytes("/proc/self/status", "VmHWM:");
    labelled_supersteps(ctx, s, p, slot, 1000000);
    CHECK(proc_bytes("/proc/self/status", "VmHWM:") < before + 4 * MIB);
}
