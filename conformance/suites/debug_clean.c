/* What the debug layer lets through: in silence, or with a warning. */
//! procs: 1 3
//! flags: -llpf_debug -llpf_hl
#include "parts/violations.h"

#include <lpf/collectives.h>
#include <lpf/memory.h>
#include <lpf/pthread.h>
#include <pthread.h>
#include <sys/wait.h>

/* Uses its reservations to the last entry, twice, which shows that a sync gives the entries back. */
SPMD(ring) {
    lpf_pid_t values[3] = {s, p, p};
    RESERVE(ctx, 1, 4);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, values, sizeof values);
    SYNC(ctx);
    for (int round = 0; round < 2; round++) {
        PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
        GET(ctx, NEXT, slot, 0, slot, 2 * sizeof s, sizeof s);
        SYNC(ctx);
    }
    CHECK(values[1] == PREVIOUS && values[2] == NEXT);
    OK(lpf_deregister(ctx, slot));
}

//! procs: 1 2 3 5
CASE(exact_reservations_suffice) { ring(ctx, s, p, args); }

MAIN_CASE(the_root_context_works) { ring(LPF_ROOT, 0, 1, LPF_NO_ARGS); }

CASE(nested_sections_keep_their_own_books) {
    struct areas m;
    set_up(ctx, &m, 2);
    m.bytes[0][0] = 42;
    PUT(ctx, m.a, 0, NEXT, m.b, 0, 1);
    OK(lpf_rehook(ctx, ring, LPF_NO_ARGS));
    OK(lpf_exec(ctx, LPF_MAX_P, ring, LPF_NO_ARGS));
    SYNC(ctx);
    CHECK_EQ(m.bytes[1][0], 42);
    tear_down(ctx, &m);
}

SPMD(check_addresses) {
    lpf_machine_t machine;
    OK(lpf_probe(ctx, &machine));
    if (s == 0) CHECK(*(void *const *)args.input == args.output && machine.p >= p);
    if (s == 0) ++*(int *)args.output;
}

MAIN_CASE(the_output_keeps_its_address) {
    int sections = 0;
    void *address = &sections;
    lpf_args_t args = {&address, sizeof address, &sections, sizeof sections, NULL, 0};
    lpf_init_t init;
    OK(lpf_exec(LPF_ROOT, p, check_addresses, args));
    OK(lpf_rehook(LPF_ROOT, check_addresses, args));
    OK(lpf_pthread_initialize(0, 1, &init));
    OK(lpf_hook(init, check_addresses, args));
    OK(lpf_hook(init, ring, LPF_NO_ARGS));
    OK(lpf_pthread_finalize(init));
    CHECK_EQ(sections, 3);
}

CASE(unequal_capacities_are_no_error) {
    struct areas m;
    set_up(ctx, &m, 0);
    RESERVE(ctx, 3 + s, 2 + s);
    PUT(ctx, m.a, 0, NEXT, m.b, 0, 1);
    SYNC(ctx);
    tear_down(ctx, &m);
}

CASE(absurd_capacities_are_refused_and_change_nothing) {
    struct areas m;
    set_up(ctx, &m, 2);
    const size_t absurd[] = {SIZE_MAX, SIZE_MAX - 3, SIZE_MAX / 10};
    for (size_t i = 0; i < COUNT(absurd); i++) {
        CHECK_EQ(lpf_resize_memory_register(ctx, absurd[i]), LPF_ERR_OUT_OF_MEMORY);
        CHECK_EQ(lpf_resize_message_queue(ctx, absurd[i]), LPF_ERR_OUT_OF_MEMORY);
    }
    SYNC(ctx);
    PUT(ctx, m.a, 0, NEXT, m.b, 0, 1);
    SYNC(ctx);
    tear_down(ctx, &m);
}

CASE(empty_requests_and_overlapping_writes_never_conflict) {
    struct areas m;
    set_up(ctx, &m, p + 7);
    m.bytes[0][0] = (char)s;
    PUT(ctx, m.a, 0, 0, m.b, 0, 8);
    PUT(ctx, m.b, 4, NEXT, m.a, 4, 0);
    GET(ctx, NEXT, m.b, 4, m.a, 4, 0);
    PUT(ctx, m.a, 16, NEXT, m.b, 16, 0);
    SYNC(ctx);
    if (s == 0) CHECK_EQ(m.bytes[1][0], p - 1);
    tear_down(ctx, &m);
}

CASE(a_remote_area_may_be_larger_than_the_local_one) {
    char bytes[16] = {7};
    RESERVE(ctx, 1, p + 1);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, bytes, s == 0 ? 16 : 1);
    SYNC(ctx);
    PUT(ctx, slot, 0, 0, slot, 15, 1);
    SYNC(ctx);
    CHECK_EQ(bytes[15], s == 0 ? 7 : 0);
    OK(lpf_deregister(ctx, slot));
}

CASE(deregistering_frees_capacity_at_once_and_a_local_slot_works_at_once) {
    struct areas m;
    char byte = 5;
    set_up(ctx, &m, 2);
    for (int i = 0; i < 3; i++) OK(lpf_deregister(ctx, GLOBAL_SLOT(ctx, &byte, 1)));
    lpf_memslot_t local = LOCAL_SLOT(ctx, &byte, 1);
    PUT(ctx, local, 0, NEXT, m.a, 0, 1);
    SYNC(ctx);
    CHECK_EQ(m.bytes[0][0], 5);
    OK(lpf_deregister(ctx, local));
    tear_down(ctx, &m);
}

CASE(leftovers_give_one_warning_for_each_place) {
    char bytes[2] = {0};
    expect_line_count(3 * p);
    RESERVE(ctx, 3, 2);
    expect_line(PLACE ": warning: process %u: lpf_register_global: 1 slot is still reg", __LINE__ + 1, s);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, bytes, 2);
    expect_line(PLACE ": warning: process %u: lpf_register_local: 2 slots are still reg", __LINE__ + 1, s);
    for (int i = 0; i < 2; i++) LOCAL_SLOT(ctx, NULL, 0);
    SYNC(ctx);
    expect_line(PLACE ": warning: process %u: lpf_put: 1 request is still queued", __LINE__ + 1, s);
    PUT(ctx, slot, 0, NEXT, slot, 1, 1);
}

/* The failed sync has activated nothing, and that is not the later calls' fault. */
//! procs: 3
FAULT_CASE(a_peer_that_leaves_fails_the_sync_as_without_the_layer) {
    expect_line("process 0 has left the section");
    if (s == 0) return;
    OK(lpf_resize_memory_register(ctx, 1));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    OK(lpf_deregister(ctx, GLOBAL_SLOT(ctx, NULL, 0)));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

/* Its first part is compiled without the layer. */
CASE(plain_calls_keep_the_books_right) {
    lpf_pid_t values[2] = {s, p};
    lpf_memslot_t slot;
    check_ring(ctx, s, p, args);
    OK((lpf_register_global)(ctx, values, sizeof values, &slot));
    OK((lpf_sync)(ctx, LPF_SYNC_DEFAULT));
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    OK((lpf_sync)(ctx, LPF_SYNC_DEFAULT));
    CHECK_EQ(values[1], PREVIOUS);
    OK(lpf_deregister(ctx, slot));
    for (int i = 0; i < 2; i++) OK((lpf_deregister)(ctx, LOCAL_SLOT(ctx, NULL, 0)));
}

CASE(memory_may_go_once_its_slot_is_deregistered) {
    struct areas m;
    lpf_coll_t coll;
    set_up(ctx, &m, p + 1);
    OK(lpf_collectives_init(ctx, s, p, 1, 0, 8, &coll));
    char *memory = filled(8, pattern(s));
    lpf_memslot_t slot = LOCAL_SLOT(ctx, memory, 8);
    OK(lpf_gather(coll, slot, m.a, 4, 0));
    OK(lpf_deregister(ctx, slot));
    free(memory);
    SYNC(ctx);
    for (lpf_pid_t k = 1; s == 0 && k < p; k++) CHECK_PATTERN(m.bytes[0] + 4 * k, 4, pattern(k));
    OK(lpf_collectives_destroy(coll));
    tear_down(ctx, &m);
}

CASE(lpf_free_is_safe_under_a_request) {
    struct areas m;
    void *memory;
    set_up(ctx, &m, 2);
    OK(lpf_alloc(ctx, 8 * MIB, &memory));
    fill(memory, 8, pattern(s));
    lpf_memslot_t slot = LOCAL_SLOT(ctx, memory, 8);
    PUT(ctx, slot, 0, NEXT, m.a, 0, 8);
    OK(lpf_free(ctx, memory));
    SYNC(ctx);
    CHECK_PATTERN(m.bytes[0], 8, pattern(PREVIOUS));
    OK(lpf_deregister(ctx, slot));
    tear_down(ctx, &m);
}

static void *churn(void *stop) {
    while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED)) {
        free(realloc(filled(24, 0), 4000));
        unmap_guarded(map_guarded(1, 0), 1);
    }
    return NULL;
}

/* Requests cover every other block. The blocks between go at once, and the others straight after the sync,
 * while another thread allocates and frees. */
//! timeout: 120
CASE(a_superstep_of_100000_requests_amid_frees) {
    const size_t n = scaled(100000, 500);
    char **blocks = calloc(2 * n, sizeof *blocks), *arrived = calloc(n, 8);
    lpf_memslot_t *slots = calloc(n, sizeof *slots);
    RESERVE(ctx, n + 1, 2 * n);
    lpf_memslot_t all = GLOBAL_SLOT(ctx, arrived, 8 * n);
    SYNC(ctx);
    bool stop = false;
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, churn, &stop), 0);

    for (size_t i = 0; i < 2 * n; i++) blocks[i] = filled(8, pattern(s) + 4 * i);
    for (size_t i = 0; i < n; i++) {
        slots[i] = LOCAL_SLOT(ctx, blocks[2 * i], 8);
        PUT(ctx, slots[i], 0, NEXT, all, 8 * i, 8);
    }
    for (size_t i = 0; i < n; i++) free(blocks[2 * i + 1]);
    SYNC(ctx);
    for (size_t i = 0; i < n; i++) {
        free(blocks[2 * i]);
        OK(lpf_deregister(ctx, slots[i]));
    }

    __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_PATTERN(arrived, 8 * n, pattern(PREVIOUS));
    OK(lpf_deregister(ctx, all));
    free(blocks), free(arrived), free(slots);
}

//! procs: 2
//! on: pthread shm
CASE(a_fork_may_free_its_copy) {
    struct areas m;
    set_up(ctx, &m, 2);
    char *memory = filled(8, 0);
    lpf_memslot_t slot = LOCAL_SLOT(ctx, memory, 8);
    PUT(ctx, slot, 0, NEXT, m.a, 0, 8);
    int status;
    pid_t child = fork();
    if (child == 0) free(memory), _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    SYNC(ctx);
    free(memory);
    OK(lpf_deregister(ctx, slot));
    tear_down(ctx, &m);
}
