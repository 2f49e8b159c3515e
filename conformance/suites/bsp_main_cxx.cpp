// bsp_begin in the main of a C++ program.
//! procs: 1 3
//! flags: -lbsplib
#include "parts/bsp_tour.h"

#include <string>

int main() {
    bsp_begin(bsp_nprocs());
    std::string line = "process " + std::to_string(bsp_pid());
    tour();
    // MPICH unbuffers the output, and puts would write the newline apart.
    printf("%s is done\n", line.c_str());
    if (bsp_pid() == 0) expect_line_count(bsp_nprocs());
    bsp_end();
    return 0;
}
