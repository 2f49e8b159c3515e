/* Many textbook programs end main with exit, which every process of the section then calls. */
//! procs: 1 3
//! on: pthread shm mpirma-openmpi mpimsg-mpich
//! flags: -lbsplib
#include "parts/bsp_tour.h"

#include <stdlib.h>

int main(void) {
    /* With three processes, one stays outside the section. */
    bsp_begin(2);
    tour();
    printf("process %d\n", bsp_pid());
    if (bsp_pid() == 0) expect_line_count(bsp_nprocs());
    bsp_end();
    exit(0);
}
