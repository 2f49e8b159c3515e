/* lpf_alloc and lpf_free, and giving memory back while a transfer is queued. */
#include "check.h"

#include <lpf/memory.h>

#define LARGE scaled(8 * MIB, 300 * KIB)

static char *allocate(lpf_t ctx, size_t size) {
    void *memory = NULL;
    OK(lpf_alloc(ctx, size, &memory));
    CHECK(memory && (uintptr_t)memory % 64 == 0);
    return memory;
}

CASE(blocks_are_aligned_zeroed_and_disjoint) {
    const size_t sizes[] = {1, 63, 64, 65, 4095, 4096, 4097, 100000, scaled(3 * MIB, 5)};
    char *blocks[COUNT(sizes)];
    /* The second round may get the memory that the first has dirtied. */
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(sizes); i++) {
            blocks[i] = allocate(ctx, sizes[i]);
            for (size_t at = 0; at < sizes[i]; at++) CHECK(blocks[i][at] == 0);
            fill(blocks[i], sizes[i], pattern(i * p + s));
        }
        SYNC(ctx);
        for (size_t i = 0; i < COUNT(sizes); i++) {
            CHECK_PATTERN(blocks[i], sizes[i], pattern(i * p + s));
            OK(lpf_free(ctx, blocks[i]));
        }
    }
}

CASE(allocation_is_not_collective) {
    for (lpf_pid_t i = 0; i < s; i++) allocate(ctx, 1000);
    check_ring(ctx, s, p, args);
}

CASE(null_and_size_0) {
    void *memory = &s;
    OK(lpf_free(ctx, NULL));
    OK(lpf_alloc(ctx, 0, &memory));
    CHECK(memory != &s);
    OK(lpf_free(ctx, memory));
}

CASE(absurd_sizes_are_out_of_memory) {
    const size_t absurd[] = {SIZE_MAX, SIZE_MAX - 63, SIZE_MAX / 10};
    void *memory;
    for (size_t i = 0; i < COUNT(absurd); i++)
        CHECK_EQ(lpf_alloc(ctx, absurd[i], &memory), LPF_ERR_OUT_OF_MEMORY);
    check_ring(ctx, s, p, args);
}

MAIN_CASE(works_on_the_root) {
    char *block = allocate(LPF_ROOT, 100);
    fill(block, 100, pattern(0));
    OK(lpf_exec(LPF_ROOT, p, check_ring, LPF_NO_ARGS));
    CHECK_PATTERN(block, 100, pattern(0));
    OK(lpf_free(LPF_ROOT, block));
}

static void check_refused(lpf_t ctx, lpf_pid_t s, void *memory) {
    expect_line("process 0\\b.*free");
    expect_line_count(1);
    if (s == 0) FATAL(lpf_free(ctx, memory));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

FAULT_CASE(free_of_an_unknown_pointer) { check_refused(ctx, s, &s); }
FAULT_CASE(free_of_the_middle_of_a_block) { check_refused(ctx, s, allocate(ctx, 128) + 64); }

FAULT_CASE(free_twice) {
    char *block = allocate(ctx, 8);
    OK(lpf_free(ctx, block));
    check_refused(ctx, s, block);
}

FAULT_CASE(free_twice_under_a_slot) {
    char *block = allocate(ctx, 8);
    LOCAL_SLOT(ctx, block, 8);
    OK(lpf_free(ctx, block));
    check_refused(ctx, s, block);
}

FAULT_CASE(alloc_into_null) {
    expect_line("alloc");
    FATAL(lpf_alloc(ctx, 8, NULL));
}

enum release {
    FREE_THEN_DEREGISTER, /* lpf_alloc memory */
    DEREGISTER_THEN_FREE,
    FREE_UNDER_THE_SLOT, /* The slot goes after the sync. */
    UNMAP_GLOBAL,        /* The program's own memory */
    UNMAP_LOCAL,
    FREE_MALLOCED,
    RELEASES
};

/* Queues a put from fresh memory and gives that memory back before the sync. Each process has `size` bytes
 * that hold its pattern, and room for as many. */
static void put_and_release(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum release how, const char *own,
                            lpf_memslot_t dst, size_t size) {
    char *src = how <= FREE_UNDER_THE_SLOT ? allocate(ctx, size)
                : how == FREE_MALLOCED     ? malloc(size)
                                           : map_guarded(size, 0);
    memcpy(src, own, size);
    lpf_memslot_t slot = how == UNMAP_GLOBAL ? GLOBAL_SLOT(ctx, src, size) : LOCAL_SLOT(ctx, src, size);
    PUT(ctx, slot, 0, NEXT, dst, 0, size);

    if (how == FREE_THEN_DEREGISTER || how == FREE_UNDER_THE_SLOT) OK(lpf_free(ctx, src));
    if (how != FREE_UNDER_THE_SLOT) OK(lpf_deregister(ctx, slot));
    if (how == DEREGISTER_THEN_FREE) OK(lpf_free(ctx, src));
    if (how == UNMAP_GLOBAL || how == UNMAP_LOCAL) unmap_guarded(src, size);
    if (how == FREE_MALLOCED) free(src);

    /* If the block had been released too early, this would be likely to take its place. */
    char *successor = allocate(ctx, size);
    memset(successor, 0xff, size);
    SYNC(ctx);
    OK(lpf_free(ctx, successor));
    if (how == FREE_UNDER_THE_SLOT) OK(lpf_deregister(ctx, slot));
}

static void check_release(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum release how, size_t size, size_t rounds) {
    char *own = filled(size, pattern(s)), *expected = filled(size, pattern(PREVIOUS)),
         *received = malloc(size);
    lpf_memslot_t dst = GLOBAL_SLOT(ctx, received, size);
    for (size_t round = 0; round < rounds; round++) {
        memset(received, 0, size);
        put_and_release(ctx, s, p, how, own, dst, size);
        CHECK(memcmp(received, expected, size) == 0);
    }
    OK(lpf_deregister(ctx, dst));
    free(own);
    free(expected);
    free(received);
}

static void check_both_sizes(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum release how) {
    check_release(ctx, s, p, how, 8, 1);
    check_release(ctx, s, p, how, 8 * MIB, 1);
}

//! procs: 1 2 3
CASE(free_then_deregister_under_a_put) { check_both_sizes(ctx, s, p, FREE_THEN_DEREGISTER); }
//! procs: 1 2 3
CASE(deregister_then_free_under_a_put) { check_both_sizes(ctx, s, p, DEREGISTER_THEN_FREE); }
//! procs: 1 2 3
CASE(free_under_a_put) { check_both_sizes(ctx, s, p, FREE_UNDER_THE_SLOT); }
//! procs: 1 2 3
CASE(unmap_a_global_slot_under_a_put) { check_both_sizes(ctx, s, p, UNMAP_GLOBAL); }
//! procs: 1 2 3
CASE(unmap_a_local_slot_under_a_put) { check_both_sizes(ctx, s, p, UNMAP_LOCAL); }
//! procs: 1 2 3
CASE(free_malloced_memory_under_a_put) { check_both_sizes(ctx, s, p, FREE_MALLOCED); }

CASE(deregistration_copies_the_source_out) {
    const size_t sizes[] = {8, LARGE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        char *src = filled(sizes[i], pattern(s)), *dst = malloc(sizes[i]);
        lpf_memslot_t from = LOCAL_SLOT(ctx, src, sizes[i]), to = GLOBAL_SLOT(ctx, dst, sizes[i]);
        PUT(ctx, from, 0, NEXT, to, 0, sizes[i]);
        OK(lpf_deregister(ctx, from));
        memset(src, 0, sizes[i]);
        SYNC(ctx);
        CHECK_PATTERN(dst, sizes[i], pattern(PREVIOUS));
        free(src);
        free(dst);
    }
}

/* The slots cover only the middle of their blocks. */
CASE(a_freed_block_serves_while_a_slot_covers_it) {
    const size_t sizes[] = {8, LARGE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = sizes[i];
        char *src = allocate(ctx, size + 200), *dst = allocate(ctx, size + 200);
        fill(src + 100, size, pattern(s));
        lpf_memslot_t from = GLOBAL_SLOT(ctx, src + 100, size), to = GLOBAL_SLOT(ctx, dst + 100, size);
        lpf_memslot_t first_to_go = LOCAL_SLOT(ctx, dst, 1);
        GET(ctx, NEXT, from, 0, to, 0, size);
        OK(lpf_free(ctx, src));
        OK(lpf_free(ctx, dst));
        OK(lpf_deregister(ctx, first_to_go));
        SYNC(ctx);
        CHECK_PATTERN(dst + 100, size, pattern(NEXT));
        memset(allocate(ctx, size + 200), 0xff, size + 200);
        PUT(ctx, from, 0, NEXT, to, 0, size);
        SYNC(ctx);
        CHECK_PATTERN(dst + 100, size, pattern(PREVIOUS));
        OK(lpf_deregister(ctx, from));
        OK(lpf_deregister(ctx, to));
    }
}

static size_t resident(void) { return proc_bytes("/proc/self/status", "VmRSS:"); }

#define CHECK_GROWTH(before, allowed) \
    if (resident() > (before) + (allowed)) FAIL("the process grew by %zu KiB", (resident() - (before)) / KIB)

/* A leak of each block, or of a record per block, would exceed the allowance for the allocator's whims. */
static void check_steady(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t size, size_t rounds, size_t allowed) {
    for (int how = 0; how < RELEASES; how++) {
        check_release(ctx, s, p, how, size, 3);
        SYNC(ctx);
        size_t before = resident();
        check_release(ctx, s, p, how, size, rounds);
        SYNC(ctx);
        CHECK_GROWTH(before, allowed);
    }
}

//! procs: 2
//! on: native
CASE(releasing_small_blocks_does_not_grow_the_process) { check_steady(ctx, s, p, 8, 10000, 256 * KIB); }

//! procs: 2
//! on: native
CASE(releasing_large_blocks_does_not_grow_the_process) { check_steady(ctx, s, p, 8 * MIB, 16, 100 * MIB); }

SPMD(leave_blocks) {
    char *kept = allocate(ctx, 8 * MIB), *covered = allocate(ctx, 8 * MIB);
    memset(kept, 1, 8 * MIB);
    memset(covered, 1, 8 * MIB);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, covered, 8 * MIB);
    PUT(ctx, slot, 0, NEXT, slot, 0, 8 * MIB);
    OK(lpf_free(ctx, covered));
}

//! procs: 2
//! on: native
MAIN_CASE(a_section_releases_what_is_left) {
    size_t before = resident();
    for (int round = 0; round < 30; round++) OK(lpf_exec(LPF_ROOT, p, leave_blocks, LPF_NO_ARGS));
    CHECK_GROWTH(before, 100 * MIB);
}
