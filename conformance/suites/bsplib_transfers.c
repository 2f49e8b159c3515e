/* BSPlib's puts and gets, and the lifetime of the memory under unbuffered calls. */
//! flags: -llpf_hl
//! debug: true
#include "parts/bsplib.h"

/* One of the four calls, with the caller's side in `local`. */
static bsplib_err_t transfer(int call, bsplib_t b, lpf_pid_t pid, void *local, void *remote, size_t offset,
                             size_t size) {
    return call == 0   ? bsplib_put(b, pid, local, remote, offset, size)
           : call == 1 ? bsplib_hpput(b, pid, local, remote, offset, size)
           : call == 2 ? bsplib_get(b, pid, remote, offset, local, size)
                       : bsplib_hpget(b, pid, remote, offset, local, size);
}

CASE(the_checks_come_in_order_and_leave_no_trace) {
    IN_BOTH_MODES {
        char area[8] = "area", local[16] = "local";
        PUSH(area);
        STEP();
        for (int call = 0; call < 4; call++) {
            BSP(transfer(call, b, p, NULL, NULL, SIZE_MAX, 0));
            REFUSED(transfer(call, b, p, NULL, area + 1, 9, 1), NULL_POINTER);
            REFUSED(transfer(call, b, p, local, NULL, 9, 1), NULL_POINTER);
            REFUSED(transfer(call, b, p, local, area + 1, 9, 1), MEMORY_NOT_REGISTERED);
            REFUSED(transfer(call, b, p, local, area, 9, 1), PID_OUT_OF_RANGE);
            REFUSED(transfer(call, b, NEXT, local, area, SIZE_MAX, 2), MEMORY_ACCESS_OUT_OF_RANGE);
            if (safe) REFUSED(transfer(call, b, NEXT, local, area, 1, 8), MEMORY_ACCESS_OUT_OF_RANGE);
            if (!safe) REFUSED(transfer(call, b, NEXT, local, area, 0, SIZE_MAX), OUT_OF_MEMORY);
        }
        STEP();
        CHECK(strcmp(area, "area") == 0 && strcmp(local, "local") == 0);
    }
}

CASE(every_call_moves_every_size) {
    const size_t sizes[] = {1, 8, 100, 5000, scaled(3 * MIB, 100 * KIB)};
    IN_BOTH_MODES for (size_t i = 0; i < 4 * COUNT(sizes); i++) {
        size_t size = sizes[i / 4], call = i % 4;
        char *area = filled(size + 3, pattern(s)), *local = filled(size, pattern(p + s));
        BSP(bsplib_push_reg(b, area, size + 3));
        STEP();
        BSP(transfer(call, b, NEXT, local, area, 3, size));
        POP(area);
        STEP();
        CHECK_PATTERN(area, 3, pattern(s));
        CHECK_PATTERN(area + 3, size, call < 2 ? pattern(p + PREVIOUS) : pattern(s) + 3);
        CHECK_PATTERN(local, size, call < 2 ? pattern(p + s) : pattern(NEXT) + 3);
        free(area), free(local);
    }
}

CASE(a_put_copies_at_the_call_and_nothing_changes_before_the_sync) {
    IN_BOTH_MODES {
        lpf_pid_t values[3] = {s, p, p}, got = p;
        PUSH(values);
        STEP();
        BSP(bsplib_put(b, NEXT, values, values, 0, sizeof s));
        values[0] = 100;
        BSP(bsplib_put(b, s, values, values, sizeof s, sizeof s));
        BSP(bsplib_get(b, s, values, 0, &got, sizeof got));
        values[0] = 200;
        CHECK(values[1] == p && got == p);
        STEP();
        CHECK(values[0] == PREVIOUS && values[1] == 100 && values[2] == p && got == 200);
    }
}

CASE(gets_see_no_write_and_puts_win) {
    IN_BOTH_MODES for (size_t size = 8; size <= 256 * KIB; size *= 32) {
        char *area = filled(2 * size, pattern(s)), *own = filled(size, pattern(p + s));
        BSP(bsplib_push_reg(b, area, 2 * size));
        STEP();
        BSP(bsplib_put(b, NEXT, own, area, 0, size));
        BSP(bsplib_get(b, NEXT, area, 0, area, 2 * size));
        POP(area);
        STEP();
        CHECK_PATTERN(area, size, pattern(p + PREVIOUS));
        CHECK_PATTERN(area + size, size, pattern(NEXT) + size);
        free(area), free(own);
    }
}

CASE(calls_past_the_cap_are_buffered) {
    for (size_t cap = 0; cap < 3; cap++) WITH_OBJECT(cap % 2, cap) {
        size_t cells[4], source;
        PUSH(cells);
        STEP();
        for (int round = 0; round < 2; round++) {
            for (source = 0; source < 4; source++)
                BSP(bsplib_hpput(b, NEXT, &source, cells, source * sizeof source, sizeof source));
            STEP();
            for (size_t i = 0; i < 4; i++) CHECK_EQ(cells[i], i < cap ? 4 : i);
        }
    }
}

/* The full count also under valgrind. Every request has a block of its own, freed straight after the sync. */
//! procs: 1 3
//! timeout: 120
CASE(a_hundred_thousand_unbuffered_calls_then_free) {
    const size_t N = scaled(100000, 2000);
    IN_SAFE_MODE for (int call = 0; call < 3; call++) {
        size_t *area = malloc(N * sizeof *area), **blocks = malloc(N * sizeof *blocks);
        BSP(bsplib_push_reg(b, area, N * sizeof *area));
        bsplib_set_tagsize(b, sizeof(size_t));
        STEP();
        for (size_t i = 0; i < N; i++) {
            blocks[i] = malloc(sizeof i);
            *blocks[i] = area[i] = i * p + s;
            if (call == 0) BSP(bsplib_hpput(b, NEXT, blocks[i], area, i * sizeof i, sizeof i));
            if (call == 1) BSP(bsplib_hpget(b, PREVIOUS, area, i * sizeof i, blocks[i], sizeof i));
            if (call == 2) BSP(bsplib_hpsend(b, NEXT, &i, blocks[i], sizeof i));
        }
        POP(area);
        STEP();
        for (size_t i = 0; i < N; i++) {
            if (call == 1) area[i] = *blocks[i];
            free(blocks[i]);
        }
        for (size_t i = 0, size, tag; call == 2 && i < N; i++) {
            BSP(bsplib_get_tag(b, &size, &tag));
            CHECK(size == sizeof i && tag < N);
            BSP(bsplib_move(b, &area[tag], size));
        }
        for (size_t i = 0; i < N; i++) CHECK_EQ(area[i], i * p + PREVIOUS);
        free(area), free(blocks);
    }
}
