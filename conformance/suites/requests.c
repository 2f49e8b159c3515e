/* What puts and gets do, when, and in which order, at sizes that travel in different ways. */
#include "check.h"

#include <unistd.h>

/* Three blocks of `size` bytes in one slot, filled with this process's pattern. */
struct blocks {
    size_t size;
    char *memory;
    lpf_memslot_t slot;
};

#define RULE(name) static void name(lpf_t ctx, lpf_pid_t s UNUSED, lpf_pid_t p UNUSED, struct blocks b)
#define PUT_BLOCK(from, pid, to) PUT(ctx, b.slot, (from) * b.size, pid, b.slot, (to) * b.size, b.size)
#define GET_BLOCK(pid, from, to) GET(ctx, pid, b.slot, (from) * b.size, b.slot, (to) * b.size, b.size)
/* Block `at` holds what block `from` of process `pid` began with. */
#define CHECK_BLOCK(at, pid, from) \
    CHECK_PATTERN(b.memory + (at) * b.size, b.size, pattern(pid) + (from) * b.size)

static void at_every_size(lpf_t ctx, lpf_pid_t s, lpf_pid_t p,
                          void (*rule)(lpf_t, lpf_pid_t, lpf_pid_t, struct blocks)) {
    const size_t sizes[] = {1, 8, 49, 1000, 70001, scaled(MIB + 1, 0)};
    for (size_t i = 0; i < COUNT(sizes) && sizes[i]; i++) {
        if (s == 0) note("%zu bytes", sizes[i]);
        char *memory = map_guarded(3 * sizes[i], pattern(s));
        struct blocks b = {sizes[i], memory, GLOBAL_SLOT(ctx, memory, 3 * sizes[i])};
        SYNC(ctx);
        rule(ctx, s, p, b);
        OK(lpf_deregister(ctx, b.slot));
        unmap_guarded(memory, 3 * sizes[i]);
    }
}

RULE(put_ring) {
    PUT_BLOCK(0, NEXT, 1);
    SYNC(ctx);
    CHECK_BLOCK(0, s, 0);
    CHECK_BLOCK(1, PREVIOUS, 0);
    CHECK_BLOCK(2, s, 2);
}
CASE(a_put_writes_its_range_only) { at_every_size(ctx, s, p, put_ring); }

RULE(get_ring) {
    GET_BLOCK(NEXT, 2, 1);
    SYNC(ctx);
    CHECK_BLOCK(0, s, 0);
    CHECK_BLOCK(1, NEXT, 2);
    CHECK_BLOCK(2, s, 2);
}
CASE(a_get_writes_its_range_only) { at_every_size(ctx, s, p, get_ring); }

static void check_deferred(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, struct blocks b, lpf_pid_t to,
                           lpf_pid_t from) {
    PUT_BLOCK(0, to, 1);
    GET_BLOCK(from, 0, 2);
    /* Process 0 lags, so the others are inside the sync when it looks at its memory and changes it. */
    if (s == 0) usleep(2000);
    CHECK_PATTERN(b.memory, 3 * b.size, pattern(s));
    fill(b.memory, b.size, pattern(p + s));
    SYNC(ctx);
    CHECK_BLOCK(1, p + from, 0);
    CHECK_BLOCK(2, p + from, 0);
}

RULE(deferred_with_peers) { check_deferred(ctx, s, p, b, NEXT, PREVIOUS); }
CASE(memory_is_touched_only_in_the_sync) { at_every_size(ctx, s, p, deferred_with_peers); }

RULE(deferred_with_oneself) { check_deferred(ctx, s, p, b, s, s); }
CASE(requests_to_oneself_wait_for_the_sync) { at_every_size(ctx, s, p, deferred_with_oneself); }

RULE(rotate) {
    PUT_BLOCK(0, NEXT, 0);
    GET_BLOCK(NEXT, 1, 1);
    GET_BLOCK(NEXT, 0, 2);
    SYNC(ctx);
    CHECK_BLOCK(0, PREVIOUS, 0);
    CHECK_BLOCK(1, NEXT, 1);
    CHECK_BLOCK(2, NEXT, 0);
}
CASE(sources_are_read_before_any_write) { at_every_size(ctx, s, p, rotate); }

RULE(swap_own) {
    PUT_BLOCK(0, s, 1);
    PUT_BLOCK(1, s, 2);
    GET_BLOCK(s, 2, 0);
    SYNC(ctx);
    CHECK_BLOCK(0, s, 2);
    CHECK_BLOCK(1, s, 0);
    CHECK_BLOCK(2, s, 1);
}
CASE(own_sources_are_read_before_any_write) { at_every_size(ctx, s, p, swap_own); }

RULE(shift) {
    PUT(ctx, b.slot, 0, s, b.slot, 1, 2 * b.size);
    SYNC(ctx);
    CHECK_PATTERN(b.memory + 1, 2 * b.size, pattern(s));
    GET(ctx, NEXT, b.slot, 1, b.slot, 0, 2 * b.size);
    SYNC(ctx);
    CHECK_PATTERN(b.memory, 2 * b.size, pattern(NEXT));
}
CASE(a_request_may_overlap_itself) { at_every_size(ctx, s, p, shift); }

RULE(gets_in_order) {
    for (lpf_pid_t k = p; k--;) GET_BLOCK(k, 0, 1);
    for (lpf_pid_t k = 0; k < p; k++) GET_BLOCK((s + k) % p, 0, 2);
    SYNC(ctx);
    CHECK_BLOCK(1, 0, 0);
    CHECK_BLOCK(2, PREVIOUS, 0);
}
CASE(gets_land_in_the_order_issued) { at_every_size(ctx, s, p, gets_in_order); }

RULE(put_over_get) {
    PUT_BLOCK(0, NEXT, 2);
    GET_BLOCK(p - 1, 1, 2);
    SYNC(ctx);
    CHECK_BLOCK(2, PREVIOUS, 0);
}
CASE(puts_land_after_gets) { at_every_size(ctx, s, p, put_over_get); }

RULE(puts_in_order) {
    for (lpf_pid_t k = 0; k < p; k++) {
        PUT_BLOCK(1, k, 2);
        PUT_BLOCK(0, k, 2);
    }
    SYNC(ctx);
    CHECK_BLOCK(2, p - 1, 0);
}
CASE(puts_land_by_pid_and_then_in_the_order_issued) { at_every_size(ctx, s, p, puts_in_order); }

/* A small put travels with the request and a large one later, yet neither may overtake the other. */
RULE(small_and_large) {
    PUT(ctx, b.slot, b.size, NEXT, b.slot, 2 * b.size, 1);
    PUT_BLOCK(0, NEXT, 2);
    PUT(ctx, b.slot, b.size, NEXT, b.slot, 3 * b.size - 1, 1);
    SYNC(ctx);
    CHECK_PATTERN(b.memory + 2 * b.size, b.size - 1, pattern(PREVIOUS));
    CHECK_PATTERN(b.memory + 3 * b.size - 1, 1, pattern(PREVIOUS) + b.size);
}
CASE(order_holds_across_sizes) { at_every_size(ctx, s, p, small_and_large); }

/* Process 0 has nothing to receive, so it would be the first to leave a sync that let it go too early. */
RULE(scribble) {
    for (int round = 0; round < 4; round++) {
        if (s == 0) fill(b.memory, b.size, pattern(round));
        for (lpf_pid_t k = 1; k < p && s == 0; k++) PUT_BLOCK(0, k, 1);
        if (s != 0) GET_BLOCK(0, 0, 2);
        SYNC(ctx);
        memset(b.memory, 0, b.size);
        if (s == 0) continue;
        CHECK_BLOCK(1, round, 0);
        CHECK_BLOCK(2, round, 0);
    }
}
//! procs: 2 3 7
CASE(nobody_reads_after_the_sync_returns) { at_every_size(ctx, s, p, scribble); }

CASE(size_0_does_nothing) {
    char area[8];
    fill(area, 8, pattern(s));
    lpf_memslot_t stale = GLOBAL_SLOT(ctx, area, 8);
    OK(lpf_deregister(ctx, stale));
    const lpf_memslot_t slots[] = {GLOBAL_SLOT(ctx, area, 8), LOCAL_SLOT(ctx, NULL, 0), stale,
                                   LPF_INVALID_MEMSLOT};
    const size_t offsets[] = {0, 8, 9, SIZE_MAX};
    for (size_t i = 0; i < COUNT(slots); i++)
        for (size_t j = 0; j < COUNT(slots); j++)
            for (size_t k = 0; k < COUNT(offsets); k++) {
                PUT(ctx, slots[i], offsets[k], NEXT, slots[j], offsets[k], 0);
                GET(ctx, NEXT, slots[i], offsets[k], slots[j], offsets[k], 0);
            }
    SYNC(ctx);
    CHECK_PATTERN(area, 8, pattern(s));
}

CASE(a_request_is_carried_out_once) {
    lpf_pid_t values[] = {s, p, p};
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, values, sizeof values);
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    GET(ctx, NEXT, slot, 0, slot, 2 * sizeof s, sizeof s);
    SYNC(ctx);
    values[1] = values[2] = p;
    for (int i = 0; i < 4; i++) SYNC(ctx);
    CHECK(values[1] == p && values[2] == p);
}

/* A file is the witness, since it works without the library and across address spaces. */
//! procs: 2 3 7
CASE(a_sync_is_a_barrier) {
    char path[] = "/tmp/lpf-barrier-XXXXXX";
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, path, sizeof path);
    if (s == 0) CHECK_EQ(close(mkstemp(path)), 0);
    GET(ctx, 0, slot, 0, slot, 0, sizeof path);
    SYNC(ctx);
    FILE *arrivals = fopen(path, "a");
    CHECK(arrivals);
    SYNC(ctx);
    if (s == 0) unlink(path);
    for (lpf_pid_t late = 0; late < p; late++) {
        if (s == late) usleep(5000);
        CHECK_EQ(write(fileno(arrivals), ".", 1), 1);
        SYNC(ctx);
        CHECK(lseek(fileno(arrivals), 0, SEEK_END) >= (late + 1) * p);
    }
    fclose(arrivals);
}
