/* Collectives on strided groups. */
//! procs: 1 2 3 5 8
//! flags: -llpf_hl
//! debug: true
#include "parts/operations.h"

struct group {
    lpf_pid_t lo, hi, stride;
};

static lpf_pid_t size_of(struct group g) { return (g.hi - g.lo + g.stride - 1) / g.stride; }

static lpf_pid_t rank_in(struct group g, lpf_pid_t s) {
    return s >= g.lo && s < g.hi && (s - g.lo) % g.stride == 0 ? (s - g.lo) / g.stride : LPF_MAX_P;
}

static lpf_coll_t create(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, struct group g, size_t max_byte_size) {
    lpf_coll_t coll = LPF_INVALID_COLL;
    OK(lpf_collectives_init_strided(ctx, s, p, g.lo, g.hi, g.stride, 1, sizeof(struct map), max_byte_size,
                                    &coll));
    return coll;
}

CASE(an_object_describes_its_group) {
    const struct group groups[] = {{0, p, 1}, {0, p, 2}, {1, p, 2}, {p / 2, p, 3}, {0, p - 1, p}, {p, p, 1}};
    for (size_t i = 0; i < COUNT(groups); i++) {
        struct group g = groups[i];
        lpf_coll_t coll = create(ctx, s, p, g, 0);
        CHECK(lpf_collectives_get_context(coll) == ctx);
        CHECK_EQ(coll.P, size_of(g));
        CHECK_EQ(coll.s, rank_in(g, s));
        for (lpf_pid_t rank = 0; rank < coll.P; rank++) {
            CHECK_EQ(coll.translate[rank], g.lo + rank * g.stride);
            CHECK_EQ(coll.inv_translate[g.lo + rank * g.stride], rank);
        }
        OK(lpf_collectives_destroy(coll));
    }
}

/* Disjoint groups run one operation in the same supersteps, each with another length and root. Processes in
 * no group make the inner syncs that the header promises, so any other number of them fails. */
static void run_together(lpf_t ctx, lpf_pid_t s, const struct group *groups, const lpf_coll_t *colls,
                         size_t count, enum operation op, size_t turn, lpf_pid_t root) {
    struct trial trials[count];
    for (size_t i = 0; i < count; i++) {
        lpf_pid_t P = size_of(groups[i]);
        const size_t lengths[] = {0, 1, P - 1, P + 1, large_length(op)};
        trials[i] = (struct trial){op,
                                   lengths[(turn + i) % COUNT(lengths)],
                                   groups[i].lo,
                                   groups[i].stride,
                                   P,
                                   rank_in(groups[i], s),
                                   .root_rank = (root + i) % P};
        /* An outsider's areas only have to stay as they are. */
        if (trials[i].rank == LPF_MAX_P) trials[i].length = 1;
        prepare(ctx, s, &trials[i]);
    }
    SYNC(ctx);
    bool is_member = false;
    for (size_t i = 0; i < count; i++)
        if (trials[i].rank != LPF_MAX_P) {
            OK(call(colls[i], &trials[i]));
            is_member = true;
        }
    if (!is_member && is_reduction(op)) SYNC(ctx);
    SYNC(ctx);
    for (size_t i = 0; i < count; i++) verify(ctx, &trials[i]);
}

/* Every operation, at every root and length. The first group is the largest. */
static void check_groups(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, const struct group *groups, size_t count) {
    lpf_coll_t colls[count];
    RESERVE(ctx, 3 * count, 2 * p);
    for (size_t i = 0; i < count; i++) colls[i] = create(ctx, s, p, groups[i], MIB);
    for (int op = 0; op < OPERATIONS; op++)
        for (lpf_pid_t root = 0; root < (has_root(op) ? size_of(groups[0]) : 1); root++) {
            if (s == 0) note("operation %d, root of rank %u", op, root);
            for (size_t turn = 0; turn < 5; turn++)
                run_together(ctx, s, groups, colls, count, op, turn, root);
        }
    for (size_t i = 0; i < count; i++) OK(lpf_collectives_destroy(colls[i]));
}

CASE(a_group_of_the_last_process) { check_groups(ctx, s, p, &(struct group){p - 1, p, 1}, 1); }

//! procs: 2 3 5 8
CASE(a_range_without_process_0) { check_groups(ctx, s, p, &(struct group){1, p, 1}, 1); }

//! procs: 2 3 5 8
CASE(columns_of_a_grid) { check_groups(ctx, s, p, (struct group[]){{0, p, 2}, {1, p, 2}}, 2); }

//! procs: 5 8
CASE(rows_of_a_grid_and_an_outsider) {
    check_groups(ctx, s, p, (struct group[]){{0, p / 2, 1}, {p / 2, p - 1, 1}}, 2);
}

static void check_refused(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, struct group g) {
    lpf_coll_t coll;
    expect_line("init_strided");
    FATAL(lpf_collectives_init_strided(ctx, s, p, g.lo, g.hi, g.stride, 1, 0, 0, &coll));
}

FAULT_CASE(a_stride_of_0) { check_refused(ctx, s, p, (struct group){0, p, 0}); }
FAULT_CASE(a_range_past_p) { check_refused(ctx, s, p, (struct group){0, p + 1, 1}); }
FAULT_CASE(a_reversed_range) { check_refused(ctx, s, p, (struct group){1, 0, 1}); }

//! procs: 3 5 8
FAULT_CASE(a_root_outside_the_group) {
    RESERVE(ctx, 2, p + 1);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, &args, 1);
    lpf_coll_t coll = create(ctx, s, p, (struct group){0, p, 2}, 1);
    expect_line("broadcast");
    if (s % 2 == 0) FATAL(lpf_broadcast(coll, slot, slot, 1, 1));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    OK(lpf_collectives_destroy(coll));
}

//! procs: 2 3 5 8
FAULT_CASE(a_call_by_an_outsider) {
    RESERVE(ctx, 2, p + 1);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, &args, 1);
    lpf_coll_t coll = create(ctx, s, p, (struct group){0, p, 2}, 1);
    expect_line("process 1\\b.*broadcast");
    if (s == 1) FATAL(lpf_broadcast(coll, slot, slot, 1, 0));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    OK(lpf_collectives_destroy(coll));
}
