/* bsp_begin in main, which every process then enters without arguments. */
//! flags: -lmcbsp
#include "parts/bsp_tour.h"

int main(int argc, char **argv) {
    bsp_begin(bsp_nprocs());
    CHECK(argc == 0 && !argv);
    tour();
    printf("process %u\n", bsp_pid());
    if (bsp_pid() == 0) {
        expect_line("^process %u$", bsp_nprocs() - 1);
        expect_line_count(bsp_nprocs());
    }
    bsp_end();
    /* The program's status is 0 all the same. */
    return 3;
}
