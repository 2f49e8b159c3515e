/* A BSPlib program's profile. */
//! lpfrun: -profile
//! procs: 3
#include "check.h"

#include <bsp/bsp.h>
#include <lpf/profile.h>
#include <unistd.h>

int main(void) {
    bsp_begin(bsp_nprocs());
    char bytes[1000] = {0};
    expect_line(" 1000 +process 2 +\\S+ +the slow one$");
    bsp_push_reg(bytes, sizeof bytes);
    bsp_sync();
    if (bsp_pid() == 2) {
        lpf_label_superstep("the slow one");
        usleep(600 * 1000);
        bsp_put(0, bytes, bytes, 0, sizeof bytes);
    }
    bsp_sync();
    bsp_end();
    return 0;
}
