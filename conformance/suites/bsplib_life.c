/* Creating and destroying a BSPlib object, and what its sync reports. */
//! flags: -llpf_hl
//! debug: true
#include "parts/bsplib.h"

CASE(knows_its_process) {
    IN_BOTH_MODES CHECK(bsplib_pid(b) == s && bsplib_nprocs(b) == p);
    CHECK(BSPLIB_SUCCESS == 0 && BSPLIB_ERR_FATAL == 10);
}

CASE(time_is_positive_and_strictly_increases) {
    IN_SAFE_MODE {
        double before = 0;
        for (int i = 0; i < 10000; i++) {
            double now = bsplib_time(b);
            CHECK(now > before && now < 600);
            before = now;
        }
    }
}

//! procs: 1
MAIN_CASE(works_on_the_root_context) {
    lpf_t ctx = LPF_ROOT;
    lpf_pid_t s = 0, value = 7;
    WITH_OBJECT(true, 0) {
        PUSH(value);
        STEP();
        BSP(bsplib_put(b, 0, &s, &value, 0, sizeof s));
        STEP();
        CHECK_EQ(value, 0);
    }
}

CASE(destroy_drops_requests_and_leaves_the_context_usable) {
    lpf_pid_t value = p;
    IN_BOTH_MODES {
        PUSH(value);
        BSP(bsplib_send(b, NEXT, NULL, &s, sizeof s));
        STEP();
        BSP(bsplib_put(b, NEXT, &s, &value, 0, sizeof s));
        BSP(bsplib_get(b, NEXT, &value, 0, &s, sizeof s));
        if (s == 0) PUSH(p);
    }
    CHECK(value == p && s < p);
    check_ring(ctx, s, p, args);
}

CASE(two_objects_keep_their_messages_and_registrations_apart) {
    bsplib_t other = create(ctx, s, p, false, 0);
    IN_SAFE_MODE {
        BSP(bsplib_push_reg(other, &p, sizeof p));
        BSP(bsplib_send(other, NEXT, NULL, &s, sizeof s));
        BSP(bsplib_sync(other));
        STEP();
        CHECK_QUEUE(0, 0);
        CHECK_UNREGISTERED(&p);
    }
    lpf_pid_t sender;
    BSP(bsplib_move(other, &sender, sizeof sender));
    CHECK_EQ(sender, PREVIOUS);
    BSP(bsplib_destroy(other));
}

//! procs: 2 3 7
CASE(one_process_that_wants_safe_mode_gives_it_to_all) {
    WITH_OBJECT(s == p - 1, SIZE_MAX) {
        PUSH(p);
        STEP();
        REFUSED(bsplib_put(b, NEXT, &s, &p, 1, sizeof p), MEMORY_ACCESS_OUT_OF_RANGE);
    }
}

//! procs: 2 3 7
CASE(destroy_against_sync_is_fatal_for_all_but_no_fault) {
    for (int variant = 0; variant < 4; variant++) {
        bsplib_t b = create(ctx, s, p, variant % 2, SIZE_MAX);
        PUSH(p);
        STEP();
        if ((s == 0) == (variant < 2)) {
            PUSH(s);
            REFUSED(bsplib_sync(b), FATAL);
            REFUSED(bsplib_sync(b), FATAL);
        }
        REFUSED(bsplib_destroy(b), FATAL);
    }
    check_ring(ctx, s, p, args);
}

/* Process 0 makes every mistake from `first` on, so the code shows which of them decides. */
//! procs: 2 3 7
CASE(the_first_mismatch_decides_and_nothing_is_delivered) {
    const bsplib_err_t codes[] = {BSPLIB_ERR_PUSHREG_MISMATCH, BSPLIB_ERR_POPREG_MISMATCH,
                                  BSPLIB_ERR_TAGSIZE_MISMATCH, BSPLIB_ERR_POPREG_MISMATCH};
    IN_BOTH_MODES {
        lpf_pid_t value = p, got = 0, x, y, z;
        PUSH(value), PUSH(x), PUSH(y);
        STEP();
        for (int first = 0; first < 3 + safe; first++) {
            if (s == 0 && first <= 0) PUSH(z);
            POP(s == 0 ? &x : &y);
            if (s == 0 && first <= 1) POP(&value);
            if (s == 0 && first <= 2) bsplib_set_tagsize(b, 4);
            BSP(bsplib_put(b, NEXT, &s, &value, 0, sizeof s));
            BSP(bsplib_get(b, NEXT, &value, 0, &got, sizeof got));
            BSP(bsplib_send(b, NEXT, NULL, &s, sizeof s));
            CHECK_EQ(bsplib_sync(b), codes[first]);
            /* The object goes on as if that superstep had not been. */
            STEP();
            CHECK(value == p && got == 0 && bsplib_set_tagsize(b, 0) == 0);
            CHECK_QUEUE(0, 0);
            CHECK_UNREGISTERED(&z);
        }
    }
}

//! procs: 2 3
CASE(destroy_succeeds_straight_after_a_mismatch) {
    IN_BOTH_MODES {
        bsplib_set_tagsize(b, s);
        REFUSED(bsplib_sync(b), TAGSIZE_MISMATCH);
    }
}

//! procs: 2 3
CASE(only_safe_mode_minds_the_order_of_pops) {
    IN_BOTH_MODES {
        int x, y;
        PUSH(x), PUSH(y);
        STEP();
        POP(s ? &x : &y), POP(s ? &y : &x);
        CHECK_EQ(bsplib_sync(b), safe ? BSPLIB_ERR_POPREG_MISMATCH : BSPLIB_SUCCESS);
        STEP();
    }
}

//! procs: 2 3
CASE(an_address_pushed_twice_on_one_process_only) {
    IN_SAFE_MODE {
        int x, y;
        PUSH(x), PUSH(*(s ? &y : &x));
        STEP();
        POP(&x);
        REFUSED(bsplib_sync(b), POPREG_MISMATCH);
    }
}

//! procs: 2 3
//! debug: false
FAULT_CASE(a_peer_that_leaves_makes_sync_and_destroy_fatal) {
    /* The process that leaves cannot destroy its object. */
    static bsplib_t volatile abandoned;
    bsplib_t b = create(ctx, s, p, true, SIZE_MAX);
    if (s == 0) {
        expect_line("process 0 has left");
        abandoned = b;
        CHECK(abandoned);
        return;
    }
    REFUSED(bsplib_sync(b), FATAL);
    REFUSED(bsplib_destroy(b), FATAL);
}

//! procs: 1 3
//! debug: false
FAULT_CASE(create_with_a_wrong_pid) {
    bsplib_t b;
    expect_line("bsplib_create: this is process 0 of %u, not %u of", p, p);
    REFUSED(bsplib_create(ctx, s ? s : p, p, 1, 0, &b), FATAL);
}

//! procs: 1 3
//! debug: false
FAULT_CASE(fast_mode_finds_a_bad_range_at_the_sync) {
    char area[8] = "intact";
    bsplib_t b = create(ctx, s, p, false, SIZE_MAX);
    expect_line("out of range");
    BSP(bsplib_push_reg(b, area, 2));
    STEP();
    BSP(bsplib_put(b, NEXT, "abcd", area, 0, 4));
    REFUSED(bsplib_sync(b), FATAL);
    REFUSED(bsplib_destroy(b), FATAL);
    CHECK(strcmp(area, "intact") == 0);
}

//! procs: 2
//! debug: false
FAULT_CASE(fast_mode_finds_different_pops_at_the_sync_after) {
    int cells[2];
    bsplib_t b = create(ctx, s, p, false, SIZE_MAX);
    expect_line("disagree on their global deregistrations");
    PUSH(cells[0]), PUSH(cells[1]);
    STEP();
    POP(&cells[s]);
    STEP();
    REFUSED(bsplib_sync(b), FATAL);
    REFUSED(bsplib_destroy(b), FATAL);
}
