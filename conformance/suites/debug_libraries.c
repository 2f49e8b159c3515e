/* The debug layer under BSMP and BSPlib: what it lets through, and the memory that it watches. */
//! procs: 2
//! on: plain
//! flags: -llpf_debug -llpf_hl
#include "parts/violations.h"

#include <lpf/bsmp.h>
#include <lpf/bsplib.h>
#include <lpf/collectives.h>

#define BSP_OK(call) CHECK_EQ(call, BSPLIB_SUCCESS)

/* Each library's sync must activate the slot and the capacities, and give the queue's entries back. */
//! procs: 1 3
CASE(the_syncs_of_libraries_count) {
    lpf_pid_t values[2] = {s, p};
    lpf_coll_t coll;
    lpf_bsmp_t bsmp;
    bsplib_t b;
    OK(lpf_resize_memory_register(ctx, 1));
    OK(lpf_resize_message_queue(ctx, 2));
    OK(lpf_collectives_init(ctx, s, p, 1, 0, 0, &coll));
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, values, sizeof values);
    OK(lpf_bsmp_create(ctx, s, p, 8, 0, 1, &bsmp));
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    OK(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT));
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    BSP_OK(bsplib_create(ctx, s, p, 1, SIZE_MAX, &b));
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    BSP_OK(bsplib_push_reg(b, &b, s + 1));
    BSP_OK(bsplib_sync(b));
    CHECK_EQ(values[1], PREVIOUS);
    OK(lpf_deregister(ctx, slot));
    OK(lpf_deregister(ctx, LOCAL_SLOT(ctx, NULL, 0)));
    BSP_OK(bsplib_destroy(b));
    OK(lpf_bsmp_destroy(&bsmp));
    OK(lpf_collectives_destroy(coll));
}

//! procs: 1 3
CASE(bsplib_may_read_and_write_the_same_bytes_and_buffers_its_puts) {
    lpf_pid_t value = s, got = p, *source = (lpf_pid_t *)filled(sizeof s, 0);
    bsplib_t b;
    BSP_OK(bsplib_create(ctx, s, p, 1, SIZE_MAX, &b));
    BSP_OK(bsplib_push_reg(b, &value, sizeof value));
    BSP_OK(bsplib_sync(b));
    *source = s + 100;
    BSP_OK(bsplib_get(b, NEXT, &value, 0, &got, sizeof got));
    BSP_OK(bsplib_put(b, NEXT, source, &value, 0, sizeof value));
    BSP_OK(bsplib_send(b, NEXT, NULL, source, sizeof value));
    free(source);
    BSP_OK(bsplib_sync(b));
    CHECK(got == NEXT && value == PREVIOUS + 100);
    /* Destroying drops the request. */
    char *dropped = filled(1, 0);
    BSP_OK(bsplib_hpput(b, NEXT, dropped, &value, 0, 1));
    BSP_OK(bsplib_destroy(b));
    free(dropped);
}

CASE(free_of_the_payload_of_a_bsmp_message) {
    lpf_bsmp_t bsmp;
    OK(lpf_bsmp_create(ctx, s, p, 8, 0, 1, &bsmp));
    ALONE_WITH(filled(8, 0), 8);
    EXPECT_RELEASE("lpf_send", "free", "read");
    OK(lpf_send(bsmp, 0, it.m.local, 0, it.slot, 0, 8));
    release(it.memory);
}

/* Declares `b`, with `area` registered, and `memory`. Only the last process goes on. */
#define ALONE_WITH_BSPLIB() \
    bsplib_t b; \
    char area[8], *memory = filled(8, 0); \
    CHECK_EQ(bsplib_create(ctx, s, p, 1, SIZE_MAX, &b), BSPLIB_SUCCESS); \
    CHECK_EQ(bsplib_push_reg(b, area, sizeof area), BSPLIB_SUCCESS); \
    CHECK_EQ(bsplib_sync(b), BSPLIB_SUCCESS); \
    leave_it_to(p - 1, ctx, s)

CASE(free_under_an_hpput) {
    ALONE_WITH_BSPLIB();
    EXPECT_RELEASE("bsplib_hpput", "free", "read");
    bsplib_hpput(b, 0, memory, area, 0, 8);
    release(memory);
}

CASE(free_under_an_hpget) {
    ALONE_WITH_BSPLIB();
    EXPECT_RELEASE("bsplib_hpget", "free", "write");
    bsplib_hpget(b, 0, area, 0, memory, 8);
    release(memory);
}

CASE(free_under_a_buffered_get) {
    ALONE_WITH_BSPLIB();
    EXPECT_RELEASE("bsplib_get", "free", "write");
    bsplib_get(b, 0, area, 0, memory, 8);
    release(memory);
}

CASE(free_under_an_hpsend) {
    ALONE_WITH_BSPLIB();
    EXPECT_RELEASE("bsplib_hpsend", "free", "read");
    bsplib_hpsend(b, 0, NULL, memory, 8);
    release(memory);
}

/* The parentheses keep the macro away, as if the call had been compiled without the layer. */
CASE(a_request_without_a_place_still_names_its_process) {
    ALONE_WITH_BSPLIB();
    expect_status(6);
    expect_line("process %u: a call compiled without -llpf_debug: free", s);
    (bsplib_hpput)(b, 0, memory, area, 0, 8);
    release(memory);
}
