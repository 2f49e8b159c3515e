/* The debug layer's checks at a sync. No process may get through that sync. */
//! procs: 3
//! on: plain
//! flags: -llpf_debug -llpf_hl
#include "parts/violations.h"

#include <lpf/collectives.h>

/* `who` matches the pid of a process that can see what is wrong. */
static void sync_is_refused(lpf_t ctx, const char *who, const char *text) {
    expect_status(6);
    expect_line(PLACE ": process %s, superstep \\d+: lpf_sync: %s", __LINE__ + 1, who, text);
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    for (;;) pause();
}

CASE(the_numbers_of_registrations_differ) {
    RESERVE(ctx, 1, 0);
    if (s == 1) GLOBAL_SLOT(ctx, NULL, 0);
    sync_is_refused(ctx, "\\d", "the processes disagree on their global registrations: .*process 1 made 1");
}

/* It would cancel out if all did it. On one process it fails the sync without the layer too. */
CASE(one_process_alone_registers_and_deregisters) {
    RESERVE(ctx, 1, 0);
    if (s == 1) OK(lpf_deregister(ctx, GLOBAL_SLOT(ctx, NULL, 0)));
    sync_is_refused(ctx, "\\d", "the processes disagree on their global registrations");
}

CASE(the_numbers_of_deregistrations_differ) {
    struct areas m;
    set_up(ctx, &m, 0);
    if (s != 1) OK(lpf_deregister(ctx, m.a));
    sync_is_refused(ctx, "\\d", "the processes disagree on their global deregistrations: .*1 made none");
}

CASE(different_slots_are_deregistered) {
    struct areas m;
    set_up(ctx, &m, 0);
    OK(lpf_deregister(ctx, s == 1 ? m.b : m.a));
    sync_is_refused(ctx, "\\d", ".*global deregistrations: .*process 1 made 1, the last of slot 1");
}

CASE(slots_are_deregistered_in_different_orders) {
    struct areas m;
    set_up(ctx, &m, 0);
    OK(lpf_deregister(ctx, s == 1 ? m.b : m.a));
    OK(lpf_deregister(ctx, s == 1 ? m.a : m.b));
    sync_is_refused(ctx, "\\d", ".*global deregistrations: .*process 1 made 2, the last of slot 0");
}

CASE(too_many_requests_are_aimed_at_one_process) {
    struct areas m;
    set_up(ctx, &m, 1);
    if (s == 0) PUT(ctx, m.a, 0, 1, m.b, 0, 1);
    if (s == 2) GET(ctx, 1, m.a, 0, m.b, 0, 0);
    sync_is_refused(ctx, "1", "0 requests issued here and 2 aimed here exceed the queue's capacity of 1");
}

//! procs: 1 3
CASE(a_request_to_oneself_counts_twice) {
    struct areas m;
    set_up(ctx, &m, 1);
    if (s == 0) PUT(ctx, m.a, 0, s, m.b, 0, 1);
    sync_is_refused(ctx, "0", "1 requests issued here and 1 aimed here exceed");
}

/* The call on the next line is one of the two that a conflict names. */
#define EXPECT_PART(verb, call, pid) \
    expect_line(verb " by " call " at .*" PLACE " on process " #pid, __LINE__ + 1)

CASE(a_put_overwrites_the_source_of_a_put) {
    struct areas m;
    set_up(ctx, &m, 4);
    EXPECT_PART("written", "lpf_put", 0);
    if (s == 0) PUT(ctx, m.a, 0, 1, m.b, 0, 8);
    EXPECT_PART("read", "lpf_put", 1);
    if (s == 1) PUT(ctx, m.b, 7, 2, m.a, 0, 8);
    sync_is_refused(ctx, "1", "bytes 7..8 of slot 1 are read");
}

CASE(a_put_overwrites_the_source_of_a_get) {
    struct areas m;
    set_up(ctx, &m, 4);
    EXPECT_PART("written", "lpf_put", 0);
    if (s == 0) PUT(ctx, m.a, 0, 1, m.b, 4, 2);
    EXPECT_PART("read", "lpf_get", 2);
    if (s == 2) GET(ctx, 1, m.b, 0, m.local, 0, 16);
    sync_is_refused(ctx, "1", "bytes 4..6 of slot 1 are read");
}

CASE(a_get_overwrites_the_source_of_a_put) {
    struct areas m;
    set_up(ctx, &m, 4);
    EXPECT_PART("written", "lpf_get", 2);
    if (s == 2) GET(ctx, 0, m.a, 0, m.local, 0, 1);
    EXPECT_PART("read", "lpf_put", 2);
    if (s == 2) PUT(ctx, m.local, 0, 1, m.a, 0, 1);
    sync_is_refused(ctx, "2", "bytes 0..1 of slot \\d+ are read");
}

//! procs: 1 3
CASE(a_request_overlaps_itself) {
    struct areas m;
    set_up(ctx, &m, 4);
    if (s == 0) GET(ctx, s, m.a, 0, m.a, 3, 4);
    sync_is_refused(ctx, "0", "bytes 3..4 of slot 0 are read by lpf_get .* written by lpf_get");
}

CASE(two_slots_alias_the_same_bytes) {
    struct areas m;
    set_up(ctx, &m, 4);
    lpf_memslot_t alias = LOCAL_SLOT(ctx, m.bytes[1] + 4, 4);
    if (s == 0) PUT(ctx, m.a, 0, 1, m.b, 0, 5);
    if (s == 1) PUT(ctx, alias, 0, 2, m.a, 0, 4);
    sync_is_refused(ctx, "1", "bytes 4..5 of slot 1 are read");
}

static void keep_first(size_t n UNUSED, const void *array UNUSED, void *value UNUSED) {}

CASE(the_sync_inside_a_collective_finds_a_conflict_with_it) {
    struct areas m;
    lpf_coll_t coll;
    set_up(ctx, &m, 2 * p);
    OK(lpf_collectives_init(ctx, s, p, 1, 8, 0, &coll));
    if (s == 0) PUT(ctx, m.a, 0, 1, m.b, 0, 8);
    expect_status(6);
    expect_line(PLACE ": process 1, .*: lpf_allreduce: .*read by lpf_allreduce .* by lpf_put", __LINE__ + 1);
    FATAL(lpf_allreduce(coll, m.bytes[1], m.b, 8, keep_first));
    for (;;) pause();
}
