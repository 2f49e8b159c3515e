/* The debug layer's report of memory that is released under a queued request. */
//! procs: 2
//! on: plain
//! flags: -llpf_debug -llpf_hl
#include "parts/violations.h"

#include <lpf/collectives.h>
#include <pthread.h>
#include <sys/mman.h>

//! procs: 1 3
CASE(free_of_the_source_of_a_put) {
    ALONE_WITH(filled(100, 0), 100);
    EXPECT_RELEASE("lpf_put", "free", "read");
    PUT(ctx, it.slot, 99, 0, it.m.a, 0, 1);
    free(it.memory);
    NOT_REACHED();
}

CASE(free_of_the_destination_of_a_get_in_a_large_block) {
    ALONE_WITH(filled(8 * MIB, 0), 8 * MIB);
    EXPECT_RELEASE("lpf_get", "free", "write");
    GET(ctx, 0, it.m.a, 0, it.slot, 5 * MIB, 8);
    free(it.memory);
    NOT_REACHED();
}

CASE(realloc_even_if_it_would_not_move) {
    ALONE_WITH(filled(100, 0), 100);
    EXPECT_RELEASE("lpf_put", "realloc", "read");
    PUT(ctx, it.slot, 0, 0, it.m.a, 0, 8);
    note("realloc gave %p", realloc(it.memory, 99));
    NOT_REACHED();
}

/* A length of one byte takes the whole page. */
//! on: plain pthread-valgrind
CASE(munmap_of_one_page_of_many) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    ALONE_WITH(map_guarded(3 * page, 0), 3 * page);
    EXPECT_RELEASE("lpf_put", "munmap", "read");
    PUT(ctx, it.slot, 2 * page - 8, 0, it.m.a, 0, 8);
    CHECK(munmap(it.memory, page) == 0 && munmap(it.memory + 2 * page, page) == 0);
    CHECK(munmap(it.memory + page + 1, page) == -1);
    expect_line("munmap\\(%p\\)", (void *)(it.memory + page));
    munmap(it.memory + page, 1);
    NOT_REACHED();
}

CASE(free_on_another_thread) {
    ALONE_WITH(filled(8, 0), 8);
    EXPECT_RELEASE("lpf_put", "free", "read");
    PUT(ctx, it.slot, 0, 0, it.m.a, 0, 8);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, release, it.memory), 0);
    pthread_join(thread, NULL);
}

CASE(one_request_among_100000) {
    ALONE_WITH(filled(8, 0), 8);
    for (int i = 0; i < 50000; i++) PUT(ctx, it.m.local, i % 16, 0, it.m.a, 0, 1);
    EXPECT_RELEASE("lpf_put", "free", "read");
    PUT(ctx, it.slot, 0, 0, it.m.a, 0, 8);
    for (int i = 0; i < 50000; i++) PUT(ctx, it.m.local, i % 16, 0, it.m.a, 0, 1);
    release(it.memory);
}

SPMD(sync_and_release) {
    SYNC(ctx);
    leave_it_to(p - 1, ctx, s);
    release(args.output);
}

CASE(a_request_of_the_outer_context_outlasts_inner_syncs) {
    struct scene it;
    set_scene(ctx, &it, filled(8, 0), 8);
    if (s == p - 1) EXPECT_RELEASE("lpf_put", "free", "read");
    PUT(ctx, it.slot, 0, 0, it.m.a, 0, 8);
    lpf_rehook(ctx, sync_and_release, (lpf_args_t){.output = it.memory, .output_size = 8});
}

CASE(free_before_the_sync_that_completes_a_collective) {
    lpf_coll_t coll;
    OK(lpf_collectives_init(ctx, s, p, 1, 0, 8, &coll));
    ALONE_WITH(filled(8, 0), 8);
    EXPECT_RELEASE("lpf_broadcast", "free", "write");
    OK(lpf_broadcast(coll, it.m.a, it.slot, 8, 0));
    release(it.memory);
}
