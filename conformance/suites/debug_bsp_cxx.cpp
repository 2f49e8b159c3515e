/* The debug layer under BSPlib in C++. */
//! procs: 2
//! on: plain
//! flags: -llpf_debug -lbsplib
#include "parts/violations.h"

#include <bsp.h>
#include <lpf/bsplib.h>

CASE(the_macros_keep_the_types_of_the_calls) {
    bsplib_t b;
    bsplib_err_t created = ::bsplib_create(ctx, s, p, 1, 0, &b);
    bsplib_err_t (*sync)(bsplib_t) = bsplib_sync;
    CHECK(created == BSPLIB_SUCCESS && sync(b) == BSPLIB_SUCCESS);
    CHECK_EQ(bsplib_hpput(b, p, &s, &s, 0, 1), BSPLIB_ERR_MEMORY_NOT_REGISTERED);
    CHECK_EQ(bsplib_destroy(b), BSPLIB_SUCCESS);
}

static void delete_under_an_hpput() {
    bsp_begin(2);
    int area = 0, *value = new int(1);
    bsp_push_reg(&area, sizeof area);
    bsp_sync();
    if (bsp_pid() == 1) {
        expect_status(6);
        expect_line(PLACE ": process 1: bsp_hpput: free", __LINE__ + 1);
        bsp_hpput(0, value, &area, 0, sizeof area);
        delete value;
    }
    bsp_sync();
    NOT_REACHED();
    bsp_end();
}

MAIN_CASE(delete_under_bsp_hpput) {
    bsp_init(delete_under_an_hpput, 0, nullptr);
    delete_under_an_hpput();
}
