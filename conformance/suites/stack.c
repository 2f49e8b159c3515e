/* Every process has the stack that `ulimit -s` gives the main thread. */
//! procs: 3
//! on: native
#include "check.h"

/* Touches every page from the top down, so that a short stack cannot be jumped over. */
static void use_stack(size_t size) {
    volatile char frame[size];
    for (size_t at = size; at > 0; at -= KIB) frame[at - 1] = 1;
    CHECK_EQ(frame[KIB - 1], 1);
}

//! before: prlimit --stack=8388608:
CASE(the_usual_limit) { use_stack(7 * MIB + 512 * KIB); }

SPMD(use_a_large_stack) { use_stack(63 * MIB); }

SPMD(nest) { OK(lpf_exec(ctx, LPF_MAX_P, use_a_large_stack, LPF_NO_ARGS)); }

//! before: prlimit --stack=67108864:
MAIN_CASE(a_raised_limit) {
    OK(lpf_exec(LPF_ROOT, p, use_a_large_stack, LPF_NO_ARGS));
    OK(lpf_exec(LPF_ROOT, 2, nest, LPF_NO_ARGS));
}

//! before: prlimit --stack=unlimited:
CASE(no_limit_gives_at_least_8_mib) { use_stack(7 * MIB + 512 * KIB); }
