/* A short job for harness/kills.rs to disturb. It says so once all its work is done. */
#include "check.h"

SPMD(work) {
    size_t size = 100000;
    char *area = filled(2 * size, pattern(s));
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, area, 2 * size);
    for (int step = 0; step < 20; step++) {
        PUT(ctx, slot, 0, NEXT, slot, size, step % 2 ? size : 8);
        SYNC(ctx);
    }
    CHECK_PATTERN(area + size, size, pattern(PREVIOUS));
    free(area);
}

int main(void) {
    for (int section = 0; section < 3; section++) OK(lpf_exec(LPF_ROOT, LPF_MAX_P, work, LPF_NO_ARGS));
    note("finished");
    return 0;
}
