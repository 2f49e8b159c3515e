/* Many textbook programs end main with exit, which every process of the section then calls. */
//! procs: 1 3 7
//! on: pthread shm mpirma-openmpi mpimsg-mpich hybrid-openmpi hybrid-openmpi-shim
//! flags: -lbsplib
#include "parts/bsp_tour.h"

#include <stdlib.h>

int main(void) {
    /* One process stays outside the section, unless it is the only one. */
    bsp_begin(bsp_nprocs() - (bsp_nprocs() > 1));
    tour();
    printf("process %d\n", bsp_pid());
    if (bsp_pid() == 0) expect_line_count(bsp_nprocs());
    bsp_end();
    exit(0);
}
