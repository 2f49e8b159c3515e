/* An lpf program that a job's process starts is a job of its own. */
//! procs: 2
//! on: plain
#define _POSIX_C_SOURCE 200809L
#include "check.h"

#include <lpf/topology.h>
#include <unistd.h>

#define AS_CHILD "CHILD_OF_A_JOB"

/* The child runs this case too, from the same environment. */
static void start_child(void) {
    char program[4096] = "", command[8192], line[256];
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    snprintf(command, sizeof command, AS_CHILD "=1 LPF_MAX_PROCS=3 '%s' a_child_runs_on_its_own 2>&1", program);
    FILE *output = popen(command, "r");
    CHECK(output);
    int reports = 0;
    while (fgets(line, sizeof line, output)) note("%s", line), reports += strcmp(line, "3 on pthread\n") == 0;
    CHECK_EQ(pclose(output), 0);
    CHECK_EQ(reports, 1);
}

CASE(a_child_runs_on_its_own) {
    if (!getenv(AS_CHILD))
        start_child();
    else if (s == 0)
        printf("%u on %s\n", p, lpf_engine_name(ctx));
    check_ring(ctx, s, p, args);
}
