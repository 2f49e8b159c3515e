/* What the verbs engine asks of its device. Six processes are the fewest of which some are not connected
 * for the barrier. */
//! on: ibverbs
//! procs: 6
//! flags: -rdynamic -libverbs -ldl
//! lpfrun: -ibverbs-mtu 2048
#include "parts/verbs_spy.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 3, LARGE = 64 * KIB };

CASE(the_path_has_the_chosen_mtu) { CHECK(pair_count > 0 && pairs[0].path.path_mtu <= IBV_MTU_2048); }

CASE(a_peer_is_connected_on_first_use) {
    struct areas areas = make_areas(ctx, s, 8, 2);
    size_t before = pair_count;
    lpf_pid_t opposite = (s + p / 2) % p;
    /* Process 0 has sent everybody the order to start the section. */
    CHECK_EQ(before, p - 2 + (s == 0 || opposite == 0));
    if (s == 1) PUT(ctx, areas.src_slot, 0, opposite, areas.dst_slot, 0, 8);
    if (s == 2) PUT(ctx, areas.src_slot, 0, NEXT, areas.dst_slot, 0, 8);
    SYNC(ctx);
    if (s == 3 || s == 4) CHECK_PATTERN(areas.dst, 8, pattern(s == 3 ? 2 : 1));
    CHECK_EQ(pair_count, before + (s == 1 || s == 4));
    free_areas(ctx, areas);
}

CASE(an_empty_sync_takes_one_inline_write_a_round) {
    enum { SYNCS = 100 };
    spied = (struct counts){0};
    for (int i = 0; i < SYNCS; i++) SYNC(ctx);
    CHECK_EQ(spied.requests, SYNCS * ROUNDS);
    CHECK_EQ(spied.inlined, spied.requests);
    CHECK(spied.signalled <= spied.requests / 10);
}

/* Every other word, so that no two requests can be merged. */
static void move_words(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, struct areas areas, size_t count,
                       bool with_gets) {
    for (size_t i = 0; i < count; i++)
        if (with_gets && i % 2) GET(ctx, PREVIOUS, areas.src_slot, 16 * i, areas.dst_slot, 16 * i, 8);
        else PUT(ctx, areas.src_slot, 16 * i, NEXT, areas.dst_slot, 16 * i, 8);
    SYNC(ctx);
    for (size_t at = 0; at < 16 * count; at += 16) {
        CHECK_PATTERN(areas.dst + at, 8, pattern(PREVIOUS) + at);
        CHECK_PATTERN(areas.dst + at + 8, 8, at + 8);
    }
}

CASE(small_puts_share_a_write) {
    struct areas areas = make_areas(ctx, s, 16 * 1024, 2 * 1024);
    move_words(ctx, s, p, areas, 1024, false);
    CHECK_EQ(spied.requests, ROUNDS);
    free_areas(ctx, areas);
}

/* A read, and a write that says so. Nothing in this depends on the size of a mailbox, and so on the job's. */
CASE(a_letter_beyond_any_mailbox_adds_two_requests) {
    struct areas areas = make_areas(ctx, s, 16 * 4096, 2 * 4096);
    move_words(ctx, s, p, areas, 4096, false);
    CHECK_EQ(spied.fetches, 1);
    CHECK_EQ(spied.requests, ROUNDS + 2);
    CHECK_EQ(spied.regions_made, 0);
    free_areas(ctx, areas);
}

static size_t mpi_probes;

int MPI_Improbe(int source, int tag, void *comm, int *found, void *message, void *status) {
    mpi_probes++;
    return ((__typeof__(&MPI_Improbe))(uintptr_t)dlsym(RTLD_NEXT, __func__))(source, tag, comm, found, message,
                                                                             status);
}

CASE(a_long_wait_lets_mpi_make_progress) {
    SYNC(ctx);
    mpi_probes = 0;
    /* Repeated, since an emulated peer may be as late itself. */
    for (int i = 0; i < 5; i++) {
        if (s == 0) usleep(100000);
        SYNC(ctx);
    }
    CHECK(s == 0 || mpi_probes > 0);
}

CASE(a_hundred_thousand_requests) {
    enum { REQUESTS = 100000 };
    struct areas areas = make_areas(ctx, s, 16 * REQUESTS, 2 * REQUESTS);
    move_words(ctx, s, p, areas, REQUESTS, true);
    free_areas(ctx, areas);
}

CASE(more_reads_than_a_queue_holds) {
    enum { READS = 400, SIZE = 2 * KIB, STRIDE = SIZE + 8 };
    struct areas areas = make_areas(ctx, s, READS * STRIDE, 2 * READS);
    for (size_t at = 0; at < areas.size; at += STRIDE)
        PUT(ctx, areas.src_slot, at, NEXT, areas.dst_slot, at, SIZE);
    SYNC(ctx);
    for (size_t at = 0; at < areas.size; at += STRIDE)
        CHECK_PATTERN(areas.dst + at, SIZE, pattern(PREVIOUS) + at);
    CHECK_EQ(spied.reads, READS);
    CHECK(spied.posts <= READS / 10 && spied.signalled <= READS / 10);
    CHECK_EQ(spied.regions_made, 2);
    free_areas(ctx, areas);
}

CASE(a_repeated_large_put_registers_once) {
    struct areas areas = make_areas(ctx, s, LARGE, 2);
    for (size_t round = 1; round <= 5; round++) {
        fill(areas.src, LARGE, pattern(round * p + s));
        PUT(ctx, areas.src_slot, 0, NEXT, areas.dst_slot, 0, LARGE);
        SYNC(ctx);
        CHECK_PATTERN(areas.dst, LARGE, pattern(round * p + PREVIOUS));
        CHECK_EQ(spied.bytes_read, round * LARGE);
        CHECK_EQ(spied.regions_made, 2);
    }
    free_areas(ctx, areas);
}

CASE(overlapping_puts_settle_on_one_region) {
    struct areas areas = make_areas(ctx, s, LARGE + KIB, 2);
    for (size_t round = 0; round < 6; round++) {
        size_t at = round % 2 * KIB;
        PUT(ctx, areas.src_slot, at, NEXT, areas.dst_slot, KIB - at, LARGE);
        SYNC(ctx);
        CHECK_PATTERN(areas.dst + KIB - at, LARGE, pattern(PREVIOUS) + at);
    }
    CHECK_EQ(spied.regions_made, 4);
    CHECK_EQ(live_regions, FIXED_REGIONS + 2);
    free_areas(ctx, areas);
}

static void map_again(char *memory, size_t size, uint64_t from) {
    CHECK_EQ(munmap(memory, size), 0);
    CHECK(mmap(memory, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
          memory);
    fill(memory, size, from);
}

/* The two slots of make_areas cover the same addresses throughout, and must not keep the old pages. */
CASE(an_area_is_mapped_again_at_the_same_address) {
    struct areas areas = make_areas(ctx, s, LARGE, 2);
    for (size_t round = 1; round <= 3; round++) {
        map_again(areas.src, LARGE, pattern(round * p + s));
        map_again(areas.dst, LARGE, 0);
        lpf_memslot_t src = GLOBAL_SLOT(ctx, areas.src, LARGE), dst = GLOBAL_SLOT(ctx, areas.dst, LARGE);
        SYNC(ctx);
        if (round % 2) PUT(ctx, src, 0, NEXT, dst, 0, LARGE);
        else GET(ctx, PREVIOUS, src, 0, dst, 0, LARGE);
        SYNC(ctx);
        CHECK_PATTERN(areas.dst, LARGE, pattern(round * p + PREVIOUS));
        CHECK_EQ(spied.bytes_read, round * LARGE);
        OK(lpf_deregister(ctx, src));
        OK(lpf_deregister(ctx, dst));
        CHECK_EQ(live_regions, FIXED_REGIONS);
    }
    free_areas(ctx, areas);
}

/* The source is copied out of its slot, and the destination is the area's own source: spare memory. */
CASE(memory_in_no_slot_is_registered_for_one_sync) {
    struct areas areas = make_areas(ctx, s, LARGE, 4);
    lpf_memslot_t doomed = LOCAL_SLOT(ctx, areas.src, LARGE);
    PUT(ctx, doomed, 0, NEXT, areas.dst_slot, 0, LARGE);
    OK(lpf_deregister(ctx, doomed));
    PUT(ctx, areas.src_slot, 0, PREVIOUS, areas.src_slot, 0, LARGE);
    SYNC(ctx);
    CHECK_PATTERN(areas.dst, LARGE, pattern(PREVIOUS));
    CHECK_PATTERN(areas.src, LARGE, pattern(NEXT));
    CHECK_EQ(spied.regions_made, 4);
    CHECK_EQ(live_regions, FIXED_REGIONS + 2);
    free_areas(ctx, areas);
}

CASE(a_fork_after_registration) {
    struct areas areas = make_areas(ctx, s, LARGE, 2);
    PUT(ctx, areas.src_slot, 0, NEXT, areas.dst_slot, 0, LARGE);
    SYNC(ctx);
    pid_t child = fork();
    CHECK(child >= 0);
    while (child == 0) pause();
    /* A write to a page that is shared with the child would move it away from the device. */
    fill(areas.src, LARGE, pattern(p + s));
    fill(areas.dst, LARGE, 0);
    PUT(ctx, areas.src_slot, 0, NEXT, areas.dst_slot, 0, LARGE);
    SYNC(ctx);
    CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
    CHECK_PATTERN(areas.dst, LARGE, pattern(p + PREVIOUS));
    free_areas(ctx, areas);
}

SPMD(all_to_all) {
    enum { SIZE = 300 };
    struct areas areas = make_areas(ctx, s, p * SIZE, 2 * p);
    for (size_t round = 0; round < 20; round++) {
        fill(areas.src, SIZE, pattern(round * p + s));
        for (lpf_pid_t to = 0; to < p; to++) PUT(ctx, areas.src_slot, 0, to, areas.dst_slot, s * SIZE, SIZE);
        SYNC(ctx);
        for (lpf_pid_t from = 0; from < p; from++)
            CHECK_PATTERN(areas.dst + from * SIZE, SIZE, pattern(round * p + from));
    }
    free_areas(ctx, areas);
}

CASE(no_flag_overtakes_a_letter) { all_to_all(ctx, s, p, args); }

/* Together they exceed the outbox through which they are read. */
CASE(long_letters_from_all_peers) {
    enum { SIZE = 1000, STRIDE = 1024, PUTS = 120, BLOCK = PUTS * STRIDE };
    struct areas areas = make_areas(ctx, s, s == 0 ? p * BLOCK : BLOCK, p * PUTS);
    for (size_t at = 0; s > 0 && at < BLOCK; at += STRIDE)
        PUT(ctx, areas.src_slot, at, 0, areas.dst_slot, s * BLOCK + at, SIZE);
    SYNC(ctx);
    for (size_t at = BLOCK; at < areas.size; at += STRIDE)
        CHECK_PATTERN(areas.dst + at, SIZE, pattern(at / BLOCK) + at % BLOCK);
    CHECK_EQ(spied.fetches, s == 0 ? p - 1 : 0);
    free_areas(ctx, areas);
}

/* Process 1 writes to process 0 while that is still in a section of its own. */
SPMD(nest_in_process_0) {
    struct areas areas = make_areas(ctx, s, 8, 2);
    PUT(ctx, areas.src_slot, 0, NEXT, areas.dst_slot, 0, 8);
    if (s == 0) OK(lpf_exec(ctx, LPF_MAX_P, all_to_all, LPF_NO_ARGS));
    SYNC(ctx);
    CHECK_PATTERN(areas.dst, 8, pattern(PREVIOUS));
    free_areas(ctx, areas);
}

MAIN_CASE(nested_teams_share_the_mailboxes) {
    OK(lpf_exec(LPF_ROOT, 2, nest_in_process_0, LPF_NO_ARGS));
    CHECK_EQ(writable_regions, 1);
}

CASE(a_transfer_above_the_longest_message_is_split) {
    size_t size = max_message + 4 * KIB + 1;
    struct areas areas = make_areas(ctx, s, s < 2 ? size : 1, 2);
    if (s == 0) PUT(ctx, areas.src_slot, 0, 1, areas.dst_slot, 0, size);
    SYNC(ctx);
    if (s == 1) {
        CHECK_PATTERN(areas.dst, size, pattern(0));
        CHECK_EQ(spied.reads, 2);
        CHECK_EQ(spied.bytes_read, size);
    }
    free_areas(ctx, areas);
}
