/* BSPlib's pushes and pops. */
//! flags: -llpf_hl
//! debug: true
#include "parts/bsplib.h"

static char source[1000];

/* Checks in safe mode that `ident` has exactly `size` bytes on `pid`. */
#define CHECK_SIZE(pid, ident, size) \
    do { \
        if ((size) > 0) BSP(bsplib_put(b, pid, source, ident, (size) - 1, 1)); \
        REFUSED(bsplib_put(b, pid, source, ident, size, 1), MEMORY_ACCESS_OUT_OF_RANGE); \
    } while (0)

CASE(holds_from_the_next_sync_until_the_one_after_its_pop) {
    IN_BOTH_MODES {
        lpf_pid_t values[2] = {p, p};
        REFUSED(bsplib_pop_reg(b, values), MEMORY_NOT_REGISTERED);
        PUSH(values);
        CHECK_UNREGISTERED(values);
        STEP();
        BSP(bsplib_put(b, NEXT, &s, values, 0, sizeof s));
        POP(values);
        REFUSED(bsplib_pop_reg(b, values), MEMORY_NOT_REGISTERED);
        BSP(bsplib_put(b, NEXT, &s, values, sizeof s, sizeof s));
        STEP();
        CHECK(values[0] == PREVIOUS && values[1] == PREVIOUS);
        CHECK_UNREGISTERED(values);
    }
}

/* Every sequence of equal and unequal sizes, since each is announced in its own way. */
CASE(sizes_may_differ) {
    IN_SAFE_MODE {
        char area[32];
        for (const char *step = "01100010"; *step; step++) {
            size_t slope = *step == '1';
            BSP(bsplib_push_reg(b, area + 16, 5));
            BSP(bsplib_push_reg(b, area, 1 + slope * s));
            BSP(bsplib_send(b, NEXT, NULL, source, 3));
            STEP();
            CHECK_QUEUE(1, 3);
            for (lpf_pid_t pid = 0; pid < p; pid++) {
                CHECK_SIZE(pid, area, 1 + slope * pid);
                CHECK_SIZE(pid, area + 16, 5);
            }
            STEP();
        }
    }
}

CASE(the_newest_of_a_thousand_pushes_governs) {
    IN_SAFE_MODE {
        char area[1000];
        for (size_t size = 1000; size > 0; size--) BSP(bsplib_push_reg(b, area, size));
        STEP();
        for (size_t size = 1; size <= 1000; size += 100) {
            CHECK_SIZE(NEXT, area, size);
            for (int i = 0; i < 100; i++) POP(area);
            CHECK_SIZE(NEXT, area, size);
            STEP();
        }
        CHECK_UNREGISTERED(area);
    }
}

CASE(pops_apply_before_pushes) {
    IN_SAFE_MODE {
        char area[8];
        BSP(bsplib_push_reg(b, area, 2));
        STEP();
        BSP(bsplib_push_reg(b, area, 5));
        POP(area);
        STEP();
        CHECK_SIZE(NEXT, area, 5);
        POP(area);
        STEP();
        CHECK_UNREGISTERED(area);
    }
}

CASE(a_pop_cancels_the_newest_push_of_its_superstep) {
    IN_SAFE_MODE {
        char area[8];
        BSP(bsplib_push_reg(b, area, 2));
        BSP(bsplib_push_reg(b, area, 5));
        POP(area);
        STEP();
        CHECK_SIZE(NEXT, area, 2);
        PUSH(area);
        POP(area), POP(area);
        REFUSED(bsplib_pop_reg(b, area), MEMORY_NOT_REGISTERED);
        STEP();
        CHECK_UNREGISTERED(area);
    }
}

CASE(null_may_be_registered_with_size_0) {
    IN_BOTH_MODES {
        REFUSED(bsplib_pop_reg(b, NULL), MEMORY_NOT_REGISTERED);
        REFUSED(bsplib_push_reg(b, NULL, 1), NULL_POINTER);
        BSP(bsplib_push_reg(b, NULL, 0));
        BSP(bsplib_push_reg(b, NULL, 0));
        STEP();
        REFUSED(bsplib_put(b, s, source, NULL, 0, 1), NULL_POINTER);
        POP(NULL), POP(NULL);
        REFUSED(bsplib_pop_reg(b, NULL), MEMORY_NOT_REGISTERED);
        STEP();
    }
}

//! procs: 2 3 7
CASE(a_pop_of_null_matches_what_the_others_name) {
    IN_BOTH_MODES {
        lpf_pid_t values[3] = {0};
        for (int i = 0; i < 3; i++) BSP(bsplib_push_reg(b, s ? &values[i] : NULL, s ? sizeof s : 0));
        POP(s ? &values[1] : NULL);
        STEP();
        POP(s ? &values[0] : NULL);
        STEP();
        if (s) BSP(bsplib_put(b, s % (p - 1) + 1, &p, &values[2], 0, sizeof p));
        POP(s ? &values[2] : NULL);
        STEP();
        CHECK_EQ(values[2], s ? p : 0);
        REFUSED(bsplib_pop_reg(b, NULL), MEMORY_NOT_REGISTERED);

        PUSH(values);
        STEP();
        POP(s ? values : NULL);
        STEP();
        CHECK_UNREGISTERED(values);
    }
}

CASE(if_all_pop_null_it_is_the_registration_that_is_null_on_all) {
    IN_BOTH_MODES {
        BSP(bsplib_push_reg(b, NULL, 0));
        BSP(bsplib_push_reg(b, s ? NULL : &p, s ? 0 : sizeof p));
        STEP();
        POP(NULL);
        STEP();
        POP(NULL);
        REFUSED(bsplib_sync(b), POPREG_MISMATCH);
        POP(s ? NULL : &p);
        STEP();
        CHECK_UNREGISTERED(&p);
    }
}

CASE(ten_thousand_registrations) {
    size_t count = scaled(10000, 1000);
    IN_BOTH_MODES {
        size_t *cells = calloc(count, sizeof *cells);
        for (size_t i = 0; i < count; i++) PUSH(cells[i]);
        STEP();
        for (size_t i = 0; i < count; i++) {
            size_t value = i * p + s;
            BSP(bsplib_put(b, NEXT, &value, &cells[i], 0, sizeof value));
            POP(&cells[i]);
        }
        STEP();
        for (size_t i = 0; i < count; i++) CHECK_EQ(cells[i], i * p + PREVIOUS);
        free(cells);
    }
}
