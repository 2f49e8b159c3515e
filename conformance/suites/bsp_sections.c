/* Sections of bsp.h that bsp_init names, in the `int` form. */
//! flags: -lbsplib
//! debug: true
#include "parts/bsp_tour.h"

/* Only main sets the first, and only process 0 the second. */
static int wanted, found;

static void count(void) {
    bsp_begin(wanted);
    /* The macro must be able to jump past this. */
    int cells[bsp_nprocs()];
    tour();
    bsp_push_reg(cells, (int)sizeof cells);
    bsp_sync();
    bsp_put(0, &(int){1}, cells, bsp_pid() * (int)sizeof *cells, sizeof *cells);
    bsp_sync();
    for (int pid = 0; bsp_pid() == 0 && pid < bsp_nprocs(); pid++) found += cells[pid];
    bsp_end();
}

MAIN_CASE(one_section_after_another) {
    CHECK(sizeof(bsp_size_t) == sizeof(int) && (bsp_pid_t)-1 < 0);
    bsp_init(count, 0, NULL);
    for (wanted = 1; wanted <= (int)p + 1; wanted++) {
        found = 0;
        count();
        CHECK_EQ(found, wanted < (int)p ? wanted : (int)p);
        CHECK_EQ(bsp_nprocs(), p);
    }
}

static _Thread_local int inner_size;

static void inner(void) {
    bsp_begin(1000);
    tour();
    if (bsp_pid() == 0) inner_size = bsp_nprocs();
    bsp_end();
}

static void outer(void) {
    bsp_begin(2);
    int s = bsp_pid(), sizes[2] = {0};
    bsp_push_reg(sizes, sizeof sizes);
    bsp_sync();
    bsp_send(s, NULL, NULL, 0);
    for (int round = 0; round < 2; round++) {
        bsp_init(inner, 0, NULL);
        inner();
    }
    CHECK_EQ(bsp_pid(), s);
    bsp_put(0, &inner_size, sizes, s * (int)sizeof s, sizeof s);
    bsp_sync();
    bsp_move(NULL, 0);
    if (s == 0) found = sizes[0] + sizes[1];
    bsp_end();
}

/* On hybrid a nested section may be smaller than its share. */
MAIN_CASE(nested_sections_share_the_job) {
    bsp_init(outer, 0, NULL);
    outer();
    CHECK(found >= (p < 2 ? 1 : 2) && found <= (int)p);
    found = 0;
    outer();
    CHECK(found > 0);
}

static void returns_early(void) {
    bsp_begin(bsp_nprocs());
    if (bsp_pid() == 0) found = -1;
    if (bsp_pid() % 2) return;
    bsp_end();
}

MAIN_CASE(a_return_ends_the_section_too) {
    bsp_init(returns_early, 0, NULL);
    returns_early();
    CHECK_EQ(found, -1);
}

static void overwrite_the_source(void) {
    bsp_begin(bsp_nprocs());
    int source = 1, cells[2];
    bsp_push_reg(cells, sizeof cells);
    bsp_sync();
    for (int i = 0; i < 2; i++) bsp_hpput(bsp_pid(), &source, cells, i * (int)sizeof i, sizeof i);
    source = 2;
    bsp_sync();
    CHECK(cells[0] == 2 && cells[1] == 1);
    tour();
    bsp_end();
}

//! procs: 3
//! lpfrun: -bsplib fast:1
MAIN_CASE(the_launcher_caps_the_unbuffered_calls) {
    bsp_init(overwrite_the_source, 0, NULL);
    overwrite_the_source();
}

static void pop_in_any_order(void) {
    bsp_begin(bsp_nprocs());
    int cells[2];
    bsp_push_reg(&cells[0], 1), bsp_push_reg(&cells[1], 1);
    bsp_sync();
    bsp_pop_reg(&cells[bsp_pid() % 2]), bsp_pop_reg(&cells[1 - bsp_pid() % 2]);
    bsp_sync();
    tour();
    bsp_end();
}

//! procs: 3
//! lpfrun: -bsplib fast:1
MAIN_CASE(the_launcher_chooses_fast_mode) {
    bsp_init(pop_in_any_order, 0, NULL);
    pop_in_any_order();
}
