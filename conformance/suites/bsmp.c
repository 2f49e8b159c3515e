/* lpf/bsmp.h, with exactly the reservations that it asks for. */
//! flags: -llpf_hl
//! debug: true
#include "check.h"

#include <lpf/bsmp.h>

enum { TAG = 4, SIZE = 64 };

/* Declares `data`, with the stream of this process in it, and its local `slot`. */
#define SET_UP(objects, messages) \
    char data[SIZE]; \
    fill(data, SIZE, pattern(s)); \
    RESERVE(ctx, 1 + 4 * (objects), 6 * (messages) + 2 * p * (objects)); \
    lpf_memslot_t slot = LOCAL_SLOT(ctx, data, SIZE)
#define SEND(bsmp, pid, size) lpf_send(bsmp, pid, slot, 0, slot, TAG, size)
#define FLIP(bsmp) OK(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT))
#define DESTROY(bsmp) (OK(lpf_bsmp_destroy(&bsmp)), CHECK(bsmp == LPF_INVALID_BSMP))

static lpf_bsmp_t create(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t bytes, size_t messages) {
    lpf_bsmp_t bsmp;
    OK(lpf_bsmp_create(ctx, s, p, bytes, TAG, messages, &bsmp));
    return bsmp;
}

/* Takes a message of process `from`, and returns its size. */
static size_t take(lpf_bsmp_t bsmp, lpf_pid_t from) {
    void *tag = &tag, *payload = &tag;
    size_t size;
    OK(lpf_move(bsmp, &tag, &payload, &size));
    if (size == LPF_INVALID_SIZE) return CHECK(!tag && !payload), size;
    CHECK_PATTERN(tag, TAG, pattern(from));
    CHECK_PATTERN(payload, size, pattern(from) + TAG);
    return size;
}

//! procs: 1
MAIN_CASE(constants) {
    CHECK(LPF_ERR_BSMP_FULL == 777 && LPF_ERR_BSMP_INVAL == 778 && LPF_INVALID_SIZE == SIZE_MAX);
    CHECK(!LPF_INVALID_BSMP && _LPF_BMSP_VERSION == 201500L && READ == 0 && WRITE == 1);
}

CASE(a_first_message_may_have_no_bytes_at_all) {
    SET_UP(1, 1);
    lpf_bsmp_t bsmp;
    OK(lpf_bsmp_create(ctx, s, p, 0, 0, 1, &bsmp));
    OK(SEND(bsmp, NEXT, 0));
    FLIP(bsmp);
    void *tag, *payload;
    size_t size;
    OK(lpf_move(bsmp, &tag, &payload, &size));
    CHECK_EQ(size, 0);
    DESTROY(bsmp);
    OK(lpf_deregister(ctx, slot));
}

CASE(every_message_has_its_own_size) {
    SET_UP(1, 20);
    lpf_bsmp_t bsmp = create(ctx, s, p, 400, 20);
    for (int round = 0; round < 3; round++) {
        unsigned long seen = 0;
        for (size_t size = 0; size < 20; size++) OK(SEND(bsmp, NEXT, size));
        FLIP(bsmp);
        for (int i = 0; i < 20; i++) seen |= 1ul << take(bsmp, PREVIOUS) % 32;
        CHECK(seen == (1ul << 20) - 1 && take(bsmp, 0) == LPF_INVALID_SIZE);
        FLIP(bsmp);
    }
    DESTROY(bsmp);
}

CASE(all_send_to_all_from_a_global_slot_without_tags) {
    lpf_bsmp_t bsmp;
    RESERVE(ctx, 5, 8 * p);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, &s, sizeof s);
    OK(lpf_bsmp_create(ctx, s, p, p * sizeof s, 0, p, &bsmp));
    for (lpf_pid_t pid = 0; pid < p; pid++) OK(lpf_send(bsmp, pid, slot, 0, slot, 0, sizeof s));
    FLIP(bsmp);
    unsigned long seen = 0;
    for (lpf_pid_t i = 0, from; i < p; i++) {
        void *tag, *payload;
        size_t size;
        OK(lpf_move(bsmp, &tag, &payload, &size));
        CHECK_EQ(size, sizeof from);
        memcpy(&from, payload, size);
        seen |= 1ul << from;
    }
    CHECK_EQ(seen, (1ul << p) - 1);
    DESTROY(bsmp);
}

CASE(unread_messages_never_come_back) {
    SET_UP(1, 2);
    lpf_bsmp_t bsmp = create(ctx, s, p, 16, 2);
    OK(SEND(bsmp, NEXT, 8));
    FLIP(bsmp);
    for (int flips = 0; flips < 4; flips++) {
        FLIP(bsmp);
        CHECK_EQ(take(bsmp, 0), LPF_INVALID_SIZE);
    }
    DESTROY(bsmp);
}

CASE(a_plain_sync_leaves_the_mode_alone) {
    SET_UP(1, 2);
    lpf_bsmp_t bsmp = create(ctx, s, p, 16, 2);
    OK(SEND(bsmp, NEXT, 5));
    SYNC(ctx);
    CHECK_EQ(take(bsmp, 0), LPF_INVALID_SIZE);
    OK(SEND(bsmp, NEXT, 5));
    FLIP(bsmp);
    CHECK_EQ(take(bsmp, PREVIOUS), 5);
    SYNC(ctx);
    CHECK_EQ(SEND(bsmp, NEXT, 5), LPF_ERR_BSMP_INVAL);
    CHECK_EQ(take(bsmp, PREVIOUS), 5);
    DESTROY(bsmp);
}

CASE(the_bound_is_on_the_traffic_to_each_destination) {
    enum { EACH = TAG + sizeof(size_t) };
    SET_UP(1, 5);
    lpf_bsmp_t bsmp = create(ctx, s, p, 3 * EACH, 1);
    CHECK_EQ(SEND(bsmp, NEXT, 3 * EACH + 1), LPF_ERR_BSMP_FULL);
    CHECK_EQ(SEND(bsmp, NEXT, SIZE_MAX), LPF_ERR_BSMP_FULL);
    OK(SEND(bsmp, NEXT, 3 * EACH));
    CHECK_EQ(SEND(bsmp, NEXT, 0), LPF_ERR_BSMP_FULL);
    if (p > 1) OK(SEND(bsmp, s, 0));
    FLIP(bsmp), FLIP(bsmp);
    /* More messages than were announced fit, and harm nothing. */
    for (int i = 0; i < 4; i++) OK(SEND(bsmp, NEXT, 0));
    CHECK_EQ(SEND(bsmp, NEXT, 0), LPF_ERR_BSMP_FULL);
    FLIP(bsmp);
    for (int i = 0; i < 5; i++) CHECK_EQ(take(bsmp, PREVIOUS), i < 4 ? 0 : LPF_INVALID_SIZE);
    DESTROY(bsmp);
}

CASE(an_object_for_no_messages_takes_none) {
    SET_UP(1, 1);
    lpf_bsmp_t bsmp = create(ctx, s, p, 100, 0);
    CHECK_EQ(SEND(bsmp, NEXT, 0), LPF_ERR_BSMP_INVAL);
    FLIP(bsmp);
    DESTROY(bsmp);
}

CASE(absurd_bounds_are_out_of_memory) {
    const size_t bounds[][3] = {{SIZE_MAX, 0, 1}, {SIZE_MAX / 4, 0, 1}, {0, SIZE_MAX, 1}, {0, 8, SIZE_MAX / 8}};
    for (size_t i = 0; i < COUNT(bounds); i++) {
        lpf_bsmp_t bsmp = (lpf_bsmp_t)&s;
        CHECK_EQ(lpf_bsmp_create(ctx, s, p, bounds[i][0], bounds[i][1], bounds[i][2], &bsmp),
                 LPF_ERR_OUT_OF_MEMORY);
        CHECK(bsmp == LPF_INVALID_BSMP);
        DESTROY(bsmp);
    }
    check_ring(ctx, s, p, args);
}

/* In the end process 0 flips its objects where the others make one plain sync. */
CASE(syncall_is_one_sync) {
    SET_UP(2, 2);
    lpf_bsmp_t both[2];
    for (int i = 0; i < 2; i++) both[i] = create(ctx, s, p, 16, 1);
    OK(SEND(both[0], NEXT, 1));
    OK(SEND(both[1], PREVIOUS, 2));
    OK(lpf_bsmp_syncall(both, 2, LPF_SYNC_DEFAULT));
    CHECK(take(both[0], PREVIOUS) == 1 && take(both[1], NEXT) == 2);
    if (s == 0) OK(lpf_bsmp_syncall(both, 2, LPF_SYNC_DEFAULT));
    else SYNC(ctx);
    DESTROY(both[0]), DESTROY(both[1]);
}

//! procs: 1
//! debug: false
MAIN_CASE(a_failed_send_holds_until_the_next_sync) {
    lpf_t ctx = LPF_ROOT;
    lpf_pid_t s = 0;
    SET_UP(1, 1);
    lpf_bsmp_t bsmp = create(ctx, s, p, 1000, 1);
    expect_line("lpf_send.*out of range");
    FATAL(SEND(bsmp, 0, SIZE));
    CHECK_EQ(SEND(bsmp, 0, 1), LPF_ERR_BSMP_INVAL);
    FATAL(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT));
    OK(SEND(bsmp, 0, 1));
    FLIP(bsmp);
    CHECK_EQ(take(bsmp, 0), 1);
    DESTROY(bsmp);
    OK(lpf_deregister(ctx, slot));
}

//! procs: 3
//! debug: false
FAULT_CASE(a_send_to_no_process) {
    SET_UP(1, 1);
    lpf_bsmp_t bsmp = create(ctx, s, p, 8, 1);
    expect_line("lpf_send: pid 3 is out of range");
    if (s == 1) FATAL(SEND(bsmp, p, 1));
    FATAL(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT));
    DESTROY(bsmp);
}
