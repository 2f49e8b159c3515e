/* Collectives on a whole context. */
//! procs: 1 2 3 5 8
//! flags: -llpf_hl
//! debug: true
#include "parts/operations.h"

static lpf_coll_t create(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t max_elem_size, size_t max_byte_size) {
    lpf_coll_t coll = LPF_INVALID_COLL;
    OK(lpf_collectives_init(ctx, s, p, 1, max_elem_size, max_byte_size, &coll));
    return coll;
}

/* The bounds and the reservations are the least that the header allows, and init makes the only sync between
 * registering and calling. */
static void at_every_root_and_length(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum operation op) {
    const size_t lengths[] = {0, 1, p - 1, p + 1, large_length(op)};
    bool is_scalar = op == REDUCE || op == ALLREDUCE;
    RESERVE(ctx, 3, queue_entries(op, p));
    for (lpf_pid_t root = 0; root < (has_root(op) ? p : 1); root++)
        for (size_t i = 0; i < (is_scalar ? 2 : COUNT(lengths)); i++) {
            if (s == 0) note("root %u, length %zu", root, lengths[i]);
            struct trial trial = {op, lengths[i], .stride = 1, .P = p, .rank = s, .root_rank = root};
            size_t bytes = lengths[i] * (is_reduction(op) ? sizeof(struct map) : 1);
            prepare(ctx, s, &trial);
            lpf_coll_t coll = create(ctx, s, p, is_scalar ? bytes : 0, is_scalar ? 0 : bytes);
            OK(call(coll, &trial));
            SYNC(ctx);
            verify(ctx, &trial);
            OK(lpf_collectives_destroy(coll));
        }
}

CASE(broadcast) { at_every_root_and_length(ctx, s, p, BROADCAST); }
CASE(gather) { at_every_root_and_length(ctx, s, p, GATHER); }
CASE(scatter) { at_every_root_and_length(ctx, s, p, SCATTER); }
CASE(allgather) { at_every_root_and_length(ctx, s, p, ALLGATHER); }
CASE(allgather_excluding_oneself) { at_every_root_and_length(ctx, s, p, ALLGATHER_OTHERS); }
CASE(alltoall) { at_every_root_and_length(ctx, s, p, ALLTOALL); }
CASE(reduce) { at_every_root_and_length(ctx, s, p, REDUCE); }
CASE(allreduce) { at_every_root_and_length(ctx, s, p, ALLREDUCE); }
CASE(combine) { at_every_root_and_length(ctx, s, p, COMBINE); }
CASE(allcombine) { at_every_root_and_length(ctx, s, p, ALLCOMBINE); }

/* The sides that need not be global are local slots of this superstep, and on the root they are invalid. */
static void with_local_slots(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum operation op) {
    const size_t lengths[] = {5, large_length(op)};
    RESERVE(ctx, 2 * p + 3, queue_entries(op, p));
    lpf_coll_t coll = create(ctx, s, p, 0, large_length(op));
    for (size_t i = 0; i < COUNT(lengths); i++) {
        struct trial trial = {op, lengths[i], .stride = 1, .P = p, .rank = s, .root_rank = p / 2};
        prepare(ctx, s, &trial);
        SYNC(ctx);
        /* Unequal numbers of local slots keep a peer from finding this one under its own slot's value. */
        for (lpf_pid_t k = 0; k < s; k++) LOCAL_SLOT(ctx, NULL, 0);
        struct trial local = trial;
        bool is_unused = has_root(op) && s == p / 2;
        if (op == BROADCAST || op == SCATTER)
            local.to = is_unused ? LPF_INVALID_MEMSLOT : LOCAL_SLOT(ctx, trial.dst, trial.dst_size);
        else local.from = is_unused ? LPF_INVALID_MEMSLOT : LOCAL_SLOT(ctx, trial.src, trial.src_size);
        OK(call(coll, &local));
        SYNC(ctx);
        verify(ctx, &trial);
    }
    OK(lpf_collectives_destroy(coll));
}

CASE(broadcast_to_a_local_slot) { with_local_slots(ctx, s, p, BROADCAST); }
CASE(gather_from_a_local_slot) { with_local_slots(ctx, s, p, GATHER); }
CASE(scatter_to_a_local_slot) { with_local_slots(ctx, s, p, SCATTER); }
CASE(allgather_from_a_local_slot) { with_local_slots(ctx, s, p, ALLGATHER); }

static void in_place(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, enum operation op) {
    const size_t lengths[] = {5, large_length(op)};
    lpf_pid_t root = p / 2;
    RESERVE(ctx, 5, queue_entries(op, p));
    for (size_t i = 0; i < COUNT(lengths); i++) {
        size_t n = lengths[i], size = op == ALLGATHER_OTHERS || (op != BROADCAST && s == root) ? p * n : n;
        char *area = map_guarded(size, pattern(s));
        lpf_memslot_t slot = GLOBAL_SLOT(ctx, area, size);
        struct trial trial = {op, n, .stride = 1, .root_rank = root, .from = slot, .to = slot};
        if (op == ALLGATHER_OTHERS) trial.from = LOCAL_SLOT(ctx, area + s * n, n);
        lpf_coll_t coll = create(ctx, s, p, 0, n);
        OK(call(coll, &trial));
        SYNC(ctx);
        if (op == BROADCAST) CHECK_PATTERN(area, n, pattern(root));
        if (op == SCATTER) CHECK_PATTERN(area, size, pattern(root) + (s == root ? 0 : s * n));
        if (op == GATHER && s != root) CHECK_PATTERN(area, n, pattern(s));
        for (lpf_pid_t k = 0; k < p; k++) {
            if (op == GATHER && s == root) CHECK_PATTERN(area + k * n, n, pattern(k) + (k == s ? k * n : 0));
            if (op == ALLGATHER_OTHERS) CHECK_PATTERN(area + k * n, n, pattern(k) + k * n);
        }
        OK(lpf_collectives_destroy(coll));
        unmap_guarded(area, size);
    }
}

CASE(broadcast_in_place) { in_place(ctx, s, p, BROADCAST); }
CASE(gather_in_place) { in_place(ctx, s, p, GATHER); }
CASE(scatter_in_place) { in_place(ctx, s, p, SCATTER); }
CASE(allgather_in_place) { in_place(ctx, s, p, ALLGATHER_OTHERS); }

/* A reduction's inner sync may complete the earlier calls and the put, but must not lose them. */
CASE(calls_and_requests_share_a_superstep) {
    struct trial trials[OPERATIONS];
    lpf_pid_t values[] = {s, p};
    RESERVE(ctx, 2 * OPERATIONS + 2, 2 * p * OPERATIONS + 2);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, values, sizeof values);
    for (int op = 0; op < OPERATIONS; op++) {
        trials[op] = (struct trial){op, 9, .stride = 1, .P = p, .rank = s, .root_rank = op % p};
        prepare(ctx, s, &trials[op]);
    }
    lpf_coll_t coll;
    OK(lpf_collectives_init(ctx, s, p, OPERATIONS, sizeof(struct map), 9 * sizeof(struct map), &coll));
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    for (int op = 0; op < OPERATIONS; op++) OK(call(coll, &trials[op]));
    SYNC(ctx);
    CHECK_EQ(values[1], PREVIOUS);
    for (int op = 0; op < OPERATIONS; op++) verify(ctx, &trials[op]);
    OK(lpf_collectives_destroy(coll));
}

/* Magnitudes differ so much that nearly every other order of addition rounds differently. */
static double term(lpf_pid_t pid, size_t i) {
    return (pid % 2 ? -1e15 : 1e15) / (1 + pid * pid * pid) + 0.1 * i;
}

static void sum_into_one(size_t n, const void *array, void *value) {
    CHECK((uintptr_t)array % _Alignof(double) == 0);
    for (size_t i = 0; i < n; i++) *(double *)value += ((const double *)array)[i];
}

static void sum_pairwise(size_t n, const void *combine, void *into) {
    for (size_t i = 0; i < n; i++) ((double *)into)[i] += ((const double *)combine)[i];
}

CASE(floating_point_sums_have_the_bits_of_a_left_fold) {
    const size_t lengths[] = {1, 3, large_length(ALLCOMBINE)};
    RESERVE(ctx, COUNT(lengths) + 1, queue_entries(ALLCOMBINE, p));
    for (size_t i = 0; i < COUNT(lengths); i++) {
        size_t n = lengths[i];
        double *sums = malloc(n * sizeof *sums);
        for (size_t j = 0; j < n; j++) sums[j] = term(s, j);
        lpf_memslot_t slot = GLOBAL_SLOT(ctx, sums, n * sizeof *sums);
        lpf_coll_t coll = create(ctx, s, p, sizeof *sums, n * sizeof *sums);
        if (n == 1) OK(lpf_allreduce(coll, sums, slot, sizeof *sums, sum_into_one));
        else OK(lpf_allcombine(coll, sums, slot, n, sizeof *sums, sum_pairwise));
        SYNC(ctx);
        for (size_t j = 0; j < n; j++) {
            double expected = term(0, j);
            for (lpf_pid_t k = 1; k < p; k++) expected += term(k, j);
            CHECK(sums[j] == expected);
        }
        OK(lpf_collectives_destroy(coll));
        free(sums);
    }
}

enum { WIDE = 1024 };

static void reduce_wide(size_t n, const void *array, void *value) {
    CHECK(n == 0 || (uintptr_t)array % 64 == 0);
    for (size_t i = 0; i < n; i++) combine_maps(WIDE, (const struct map *)array + i * WIDE, value);
}

CASE(an_element_may_be_wide_and_overaligned) {
    _Alignas(64) struct map element[WIDE + 1];
    for (size_t i = 0; i <= WIDE; i++) element[i] = map_of(s, i);
    RESERVE(ctx, 2, queue_entries(ALLREDUCE, p));
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, element, sizeof element);
    lpf_coll_t coll = create(ctx, s, p, WIDE * sizeof *element, 0);
    OK(lpf_allreduce(coll, element, slot, WIDE * sizeof *element, reduce_wide));
    SYNC(ctx);
    verify_reduction(
        &(struct trial){ALLREDUCE, WIDE, .stride = 1, .P = p, .rank = s, .s = s, .src = (char *)element});
    OK(lpf_collectives_destroy(coll));
}

static void check_usable(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_coll_t coll) {
    struct trial trial = {ALLREDUCE, 1, .stride = 1, .P = p, .rank = s};
    RESERVE(ctx, 5, queue_entries(ALLREDUCE, p));
    prepare(ctx, s, &trial);
    SYNC(ctx);
    OK(call(coll, &trial));
    SYNC(ctx);
    verify(ctx, &trial);
}

CASE(an_object_describes_its_context) {
    lpf_coll_t coll = create(ctx, s, p, 0, 0);
    CHECK(coll.P == p && coll.s == s && !coll.translate && !coll.inv_translate);
    CHECK(coll.ctx == ctx && lpf_collectives_get_context(coll) == ctx);
    OK(lpf_collectives_destroy(coll));
}

/* Were there another number of syncs in init or destroy, the last one would not be the first to fail. */
//! procs: 2 3 5 8
FAULT_CASE(init_syncs_once_and_destroy_never) {
    expect_line("superstep 2\\b");
    lpf_coll_t empty = create(ctx, s, p, 0, 0), sized = create(ctx, s, p, 8, 8);
    OK(lpf_collectives_destroy(empty));
    OK(lpf_collectives_destroy(sized));
    if (s != 0) FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

CASE(objects_coexist_and_go_in_any_order) {
    lpf_coll_t colls[3];
    for (size_t i = 0; i < 3; i++) colls[i] = create(ctx, s, p, sizeof(struct map), i * 1000);
    OK(lpf_collectives_destroy(colls[1]));
    colls[1] = create(ctx, s, p, sizeof(struct map), 0);
    OK(lpf_collectives_destroy(colls[0]));
    check_usable(ctx, s, p, colls[2]);
    OK(lpf_collectives_destroy(colls[2]));
    check_usable(ctx, s, p, colls[1]);
    OK(lpf_collectives_destroy(colls[1]));
}

CASE(absurd_bounds_are_out_of_memory) {
    lpf_coll_t coll;
    CHECK_EQ(lpf_collectives_init(ctx, s, p, 1, SIZE_MAX, 0, &coll), LPF_ERR_OUT_OF_MEMORY);
    if (p > 1)
        CHECK_EQ(lpf_collectives_init(ctx, s, p, 1, SIZE_MAX / p + 1, 0, &coll), LPF_ERR_OUT_OF_MEMORY);
    /* These two may go either way. */
    for (int i = 0; i < 2; i++) {
        lpf_err_t result = lpf_collectives_init(ctx, s, p, i ? SIZE_MAX : 1, 12, i ? 0 : SIZE_MAX, &coll);
        if (result == LPF_ERR_OUT_OF_MEMORY) continue;
        OK(result);
        check_usable(ctx, s, p, coll);
        OK(lpf_collectives_destroy(coll));
    }
    check_ring(ctx, s, p, args);
}

enum flaw { ROOT_IS_P, LENGTH_PASSES_THE_AREAS, LENGTH_OVERFLOWS };

struct misuse {
    enum operation op;
    enum flaw flaw;
};

SPMD(misuse) {
    const struct misuse *how = args.input;
    struct trial trial = {how->op, 8, .stride = 1, .P = p, .rank = s};
    RESERVE(ctx, 3, queue_entries(how->op, p));
    prepare(ctx, s, &trial);
    lpf_coll_t coll = create(ctx, s, p, 1000, 1000);
    struct trial flawed = trial;
    if (how->flaw == ROOT_IS_P) flawed.root_rank = p;
    if (how->flaw == LENGTH_PASSES_THE_AREAS) flawed.length += 2;
    if (how->flaw == LENGTH_OVERFLOWS) flawed.length = SIZE_MAX / 2 + 2;
    call(coll, &flawed);
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    OK(lpf_collectives_destroy(coll));
    unmap_guarded(trial.src, trial.src_size);
    unmap_guarded(trial.dst, trial.dst_size);
}

static void check_refused(lpf_t ctx, enum operation op, enum flaw flaw) {
    struct misuse how = {op, flaw};
    expect_line("process \\d+.*superstep \\d+");
    FATAL(lpf_rehook(ctx, misuse, (lpf_args_t){&how, sizeof how, NULL, 0, NULL, 0}));
}

CASE(a_root_out_of_range_is_a_fault) {
    for (int op = 0; op < OPERATIONS; op++)
        if (has_root(op)) check_refused(ctx, op, ROOT_IS_P);
}

//! procs: 2 3 5 8
CASE(a_length_past_the_areas_is_a_fault) {
    for (int op = 0; op < OPERATIONS; op++) check_refused(ctx, op, LENGTH_PASSES_THE_AREAS);
}

//! procs: 2 3 5 8
CASE(a_length_that_overflows_is_a_fault) {
    for (int op = 0; op < OPERATIONS; op++)
        if (op != REDUCE && op != ALLREDUCE) check_refused(ctx, op, LENGTH_OVERFLOWS);
}
