/* The debug layer in C++. */
//! procs: 2
//! on: plain
//! flags: -llpf_debug
#include "parts/violations.h"

#include <vector>

CASE(a_vector_goes_out_of_scope_under_a_put) {
    areas m;
    set_up(ctx, &m, 2);
    leave_it_to(0, ctx, s);
    {
        std::vector<char> bytes(8);
        lpf_memslot_t slot = LOCAL_SLOT(ctx, bytes.data(), bytes.size());
        expect_status(6);
        expect_line(PLACE ": process 0: lpf_put: free", __LINE__ + 1);
        ::lpf_put(ctx, slot, 0, 1, m.a, 0, 8, LPF_MSG_DEFAULT);
    }
    NOT_REACHED();
}
