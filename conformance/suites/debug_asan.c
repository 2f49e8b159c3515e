/* The debug layer beside AddressSanitizer, which takes free and realloc for itself. */
//! procs: 2
//! on: pthread shm
//! flags: -llpf_debug -fsanitize=address
#include "parts/violations.h"

CASE(a_correct_program_passes) {
    struct areas m;
    set_up(ctx, &m, 2);
    char *memory = filled(8, pattern(s));
    lpf_memslot_t slot = LOCAL_SLOT(ctx, memory, 8);
    PUT(ctx, slot, 0, NEXT, m.a, 0, 8);
    free(realloc(filled(8, 0), 100));
    unmap_guarded(map_guarded(8, 0), 8);
    SYNC(ctx);
    free(memory);
    CHECK_PATTERN(m.bytes[0], 8, pattern(PREVIOUS));
    OK(lpf_deregister(ctx, slot));
    tear_down(ctx, &m);
}

CASE(a_violation_is_reported) {
    leave_it_to(1, ctx, s);
    EXPECT_VIOLATION("lpf_register_local: no slot is free");
    LOCAL_SLOT(ctx, NULL, 0);
    NOT_REACHED();
}
