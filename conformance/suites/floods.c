/* Supersteps whose letters leave while they are still being written, and whose loans come in several batches. */
#include "check.h"

#include <stdlib.h>
#include <string.h>

enum { WORD = 8, BLOCK = 136 };

/* Neighbours swap, so that no two requests merge. */
static size_t swapped(size_t index) { return index ^ 1; }

/* In one area, all at once: the words go to the successor's, the blocks of the first half are fetched from the
 * predecessor's, and those of the second half go to the process's own. Every source is thus a destination too. */
//! procs: 1 3
CASE(every_source_is_read_before_it_is_overwritten) {
    const size_t words = scaled(800000, 100000), blocks = scaled(20000, 9000);
    const size_t start[] = {words * WORD, words * WORD + blocks * BLOCK, words * WORD + 2 * blocks * BLOCK};
    char *area = filled(start[2], pattern(s));
    RESERVE(ctx, 1, 2 * words + 4 * blocks);
    const lpf_memslot_t slot = GLOBAL_SLOT(ctx, area, start[2]);
    SYNC(ctx);

    for (size_t i = 0; i < blocks; i++) {
        GET(ctx, PREVIOUS, slot, start[0] + i * BLOCK, slot, start[0] + swapped(i) * BLOCK, BLOCK);
        PUT(ctx, slot, start[1] + i * BLOCK, s, slot, start[1] + swapped(i) * BLOCK, BLOCK);
    }
    for (size_t i = 0; i < words; i++) PUT(ctx, slot, i * WORD, NEXT, slot, swapped(i) * WORD, WORD);
    SYNC(ctx);

    for (size_t i = 0; i < words; i++)
        CHECK_PATTERN(area + swapped(i) * WORD, WORD, pattern(PREVIOUS) + i * WORD);
    for (size_t i = 0; i < blocks; i++) {
        CHECK_PATTERN(area + start[0] + swapped(i) * BLOCK, BLOCK, pattern(PREVIOUS) + start[0] + i * BLOCK);
        CHECK_PATTERN(area + start[1] + swapped(i) * BLOCK, BLOCK, pattern(s) + start[1] + i * BLOCK);
    }
    OK(lpf_deregister(ctx, slot));
    free(area);
}

//! procs: 2
FAULT_CASE(a_fault_after_the_first_pieces_have_left) {
    const size_t words = scaled(800000, 100000);
    static char area[2 * WORD];
    RESERVE(ctx, 1, 2 * words + 2);
    const lpf_memslot_t slot = GLOBAL_SLOT(ctx, area, s == 0 ? sizeof area : 0);
    SYNC(ctx);
    expect_line("out of range");
    for (size_t i = 0; i < words && s == 0; i++) PUT(ctx, slot, 0, 0, slot, WORD, WORD);
    if (s == 0) GET(ctx, 1, slot, 0, slot, 0, WORD);
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}
