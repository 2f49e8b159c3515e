/* Registration, deregistration and capacities. */
#include "check.h"

#include <sys/mman.h>

CASE(global_slots_are_equal_everywhere) {
    lpf_memslot_t globals[6];
    for (size_t i = 0; i < COUNT(globals); i++) {
        /* Local slots, of which each process has its own number, must not shift them. */
        for (lpf_pid_t k = 0; k < s; k++) LOCAL_SLOT(ctx, &s, sizeof s);
        globals[i] = GLOBAL_SLOT(ctx, globals, s);
        CHECK(globals[i] != LPF_INVALID_MEMSLOT);
        if (i % 2) OK(lpf_deregister(ctx, globals[i - 1]));
        if (i % 3) SYNC(ctx);
        for (size_t j = 0; j < i; j++) CHECK(globals[i] != globals[j]);
    }
    check_same_everywhere(ctx, globals, sizeof globals);
}

CASE(local_slots_come_and_go_in_any_order) {
    enum { N = 31 };
    char src[N], dst[N];
    lpf_memslot_t slots[N], to = GLOBAL_SLOT(ctx, dst, N);
    fill(src, N, pattern(s));
    for (size_t i = 0; i < N; i++) slots[i] = LOCAL_SLOT(ctx, src + i, 1);
    for (size_t turn = 0; turn < 3 * N + s; turn++) {
        size_t i = turn * (s + 2) % N, j = (i + 7) % N;
        OK(lpf_deregister(ctx, slots[i]));
        OK(lpf_deregister(ctx, slots[j]));
        slots[i] = LOCAL_SLOT(ctx, src + i, 1);
        slots[j] = LOCAL_SLOT(ctx, src + j, 1);
    }
    for (size_t i = 0; i < N; i++) PUT(ctx, slots[i], 0, NEXT, to, i, 1);
    SYNC(ctx);
    CHECK_PATTERN(dst, N, pattern(PREVIOUS));
}

CASE(each_process_has_its_own_size) {
    size_t size = s * 1000;
    char *area = size ? map_guarded(size, pattern(s)) : NULL, *copy = filled(NEXT * 1000, pattern(p));
    lpf_memslot_t src = GLOBAL_SLOT(ctx, area, size), dst = LOCAL_SLOT(ctx, copy, NEXT * 1000);
    SYNC(ctx);
    GET(ctx, NEXT, src, 0, dst, 0, NEXT * 1000);
    SYNC(ctx);
    CHECK_PATTERN(copy, NEXT * 1000, pattern(NEXT));
    if (area) unmap_guarded(area, size);
    free(copy);
}

CASE(null_with_size_0_is_valid) {
    lpf_memslot_t global = GLOBAL_SLOT(ctx, NULL, 0), local = LOCAL_SLOT(ctx, NULL, 0);
    CHECK(global != local);
    SYNC(ctx);
    OK(lpf_deregister(ctx, global));
    OK(lpf_deregister(ctx, local));
    SYNC(ctx);
}

CASE(areas_may_overlap) {
    char area[32];
    fill(area, 32, pattern(s));
    lpf_memslot_t whole = GLOBAL_SLOT(ctx, area, 32), twin = GLOBAL_SLOT(ctx, area, 32);
    lpf_memslot_t part = GLOBAL_SLOT(ctx, area + 16, 16);
    SYNC(ctx);
    OK(lpf_deregister(ctx, whole));
    PUT(ctx, twin, 0, NEXT, part, 0, 8);
    PUT(ctx, twin, 8, NEXT, twin, 24, 8);
    SYNC(ctx);
    CHECK_PATTERN(area, 16, pattern(s));
    CHECK_PATTERN(area + 16, 16, pattern(PREVIOUS));
}

/* Moves all of the next process's src into dst, by a put and then by a get. */
static void check_transfers(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, const char *src, char *dst, size_t size,
                            uint64_t expected) {
    lpf_memslot_t from = GLOBAL_SLOT(ctx, (void *)src, size), to = GLOBAL_SLOT(ctx, dst, size);
    SYNC(ctx);
    PUT(ctx, from, 0, PREVIOUS, to, 0, size);
    SYNC(ctx);
    CHECK_PATTERN(dst, size, expected);
    memset(dst, 0, size);
    GET(ctx, NEXT, from, 0, to, 0, size);
    SYNC(ctx);
    CHECK_PATTERN(dst, size, expected);
    OK(lpf_deregister(ctx, from));
    OK(lpf_deregister(ctx, to));
}

enum { LENT = 100000, MOST = 8 };

CASE(areas_may_be_static_or_on_the_stack) {
    static char statics[MOST][LENT];
    char stack[LENT];
    CHECK(p <= MOST);
    fill(statics[s], LENT, pattern(s));
    check_transfers(ctx, s, p, statics[s], stack, LENT, pattern(NEXT));
    check_transfers(ctx, s, p, stack, statics[s], LENT, pattern((s + 2) % p));
}

CASE(a_source_may_be_read_only) {
    char *src = mmap(NULL, LENT, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), dst[LENT];
    fill(src, LENT, pattern(s));
    CHECK_EQ(mprotect(src, LENT, PROT_READ), 0);
    check_transfers(ctx, s, p, src, dst, 8, pattern(NEXT));
    check_transfers(ctx, s, p, src, dst, LENT, pattern(NEXT));
    munmap(src, LENT);
}

CASE(an_area_may_be_a_mapped_file) {
    FILE *file = tmpfile();
    char *src = filled(LENT, pattern(s));
    CHECK(file && fwrite(src, 1, LENT, file) == LENT && fflush(file) == 0);
    char *mapped = mmap(NULL, LENT, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
    CHECK(mapped != MAP_FAILED);
    check_transfers(ctx, s, p, mapped, src, LENT, pattern(NEXT));
    check_transfers(ctx, s, p, src, mapped, LENT, pattern((s + 2) % p));
    munmap(mapped, LENT);
    fclose(file);
    free(src);
}

/* The area is 1 GiB, of which two separate parts exist. */
CASE(only_the_requested_bytes_need_exist) {
    char *area = mmap(NULL, GIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(area != MAP_FAILED);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, area, GIB);
    SYNC(ctx);
    size_t size = 128 * KIB, src = 64 * MIB, dst = 512 * MIB;
    CHECK_EQ(mprotect(area + src, size, PROT_READ | PROT_WRITE), 0);
    CHECK_EQ(mprotect(area + dst, size, PROT_READ | PROT_WRITE), 0);
    fill(area + src, size, pattern(s));
    PUT(ctx, slot, src, PREVIOUS, slot, dst, 3);
    GET(ctx, NEXT, slot, src + 3, slot, dst + 3, size - 8);
    PUT(ctx, slot, src + size - 5, PREVIOUS, slot, dst + size - 5, 5);
    SYNC(ctx);
    CHECK_PATTERN(area + dst, size, pattern(NEXT));
    munmap(area, GIB);
}

CASE(a_slot_may_outlive_its_memory) {
    char *mapped = map_guarded(LENT, 0), *allocated = filled(LENT, 0);
    GLOBAL_SLOT(ctx, mapped, LENT);
    LOCAL_SLOT(ctx, mapped, LENT);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, allocated, LENT);
    SYNC(ctx);
    unmap_guarded(mapped, LENT);
    free(allocated);
    check_ring(ctx, s, p, args);
    OK(lpf_deregister(ctx, slot));
    SYNC(ctx);
}

CASE(a_global_slot_works_before_the_next_sync) {
    lpf_pid_t values[] = {s, p, p};
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, values, sizeof values);
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    GET(ctx, NEXT, slot, 0, slot, 2 * sizeof s, sizeof s);
    SYNC(ctx);
    CHECK(values[1] == PREVIOUS && values[2] == NEXT);
}

CASE(slots_change_in_a_superstep_with_queued_puts) {
    lpf_pid_t values[] = {s, p};
    lpf_memslot_t kept = GLOBAL_SLOT(ctx, values, sizeof values);
    char *area = filled(LENT, 0);
    lpf_memslot_t replaced = GLOBAL_SLOT(ctx, area, LENT);
    for (int round = 0; round < 5; round++) {
        SYNC(ctx);
        CHECK_EQ(values[1], round ? PREVIOUS : p);
        values[1] = p;
        PUT(ctx, kept, 0, NEXT, kept, sizeof s, sizeof s);
        OK(lpf_deregister(ctx, replaced));
        free(area);
        replaced = GLOBAL_SLOT(ctx, area = filled(LENT, 0), LENT);
    }
    free(area);
}

CASE(a_global_slot_may_come_and_go_in_one_superstep) {
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, &s, sizeof s);
    OK(lpf_deregister(ctx, slot));
    check_ring(ctx, s, p, args);
}

CASE(capacities_shrink_and_live_slots_survive) {
    lpf_pid_t values[] = {s, p};
    RESERVE(ctx, 501, 200);
    lpf_memslot_t src = LOCAL_SLOT(ctx, values, sizeof s), dst = GLOBAL_SLOT(ctx, values + 1, sizeof s);
    RESERVE(ctx, 5000, 2000);
    /* This put is queued across the resize. */
    PUT(ctx, src, 0, NEXT, dst, 0, sizeof s);
    RESERVE(ctx, 1, 1);
    CHECK_EQ(values[1], PREVIOUS);
    RESERVE(ctx, 0, 0);
    PUT(ctx, src, 0, PREVIOUS, dst, 0, sizeof s);
    SYNC(ctx);
    CHECK_EQ(values[1], NEXT);
}

CASE(absurd_capacities_are_out_of_memory) {
    const size_t absurd[] = {SIZE_MAX, SIZE_MAX - 3, SIZE_MAX / 10};
    for (size_t i = 0; i < COUNT(absurd); i++) {
        CHECK_EQ(lpf_resize_memory_register(ctx, absurd[i]), LPF_ERR_OUT_OF_MEMORY);
        CHECK_EQ(lpf_resize_message_queue(ctx, absurd[i]), LPF_ERR_OUT_OF_MEMORY);
        SYNC(ctx);
    }
    CHECK(lpf_last_error(ctx) == NULL);
    check_ring(ctx, s, p, args);
}

CASE(a_capacity_is_no_limit) {
    enum { N = 1000 };
    char src[N], dst[N];
    fill(src, N, pattern(s));
    RESERVE(ctx, s, s);
    for (size_t i = 0; i < N; i++) {
        lpf_memslot_t from = LOCAL_SLOT(ctx, src + i, 1), to = GLOBAL_SLOT(ctx, dst + i, 1);
        PUT(ctx, from, 0, NEXT, to, 0, 1);
    }
    SYNC(ctx);
    CHECK_PATTERN(dst, N, pattern(PREVIOUS));
}
