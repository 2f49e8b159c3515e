/* Teams of more than eight take letters from any source, and all teams share one communicator. */
//! on: mpi
//! procs: 19
//! timeout: 120
#include "check.h"

/* Everybody tells everybody else its pid and the size of its team. */
SPMD(greet_all) {
    lpf_pid_t mine = 100 * p + s, heard[32] = {0};
    RESERVE(ctx, 2, 2 * p);
    lpf_memslot_t src = LOCAL_SLOT(ctx, &mine, sizeof mine), dst = GLOBAL_SLOT(ctx, heard, sizeof heard);
    SYNC(ctx);
    for (lpf_pid_t peer = 0; peer < p; peer++) PUT(ctx, src, 0, peer, dst, s * sizeof mine, sizeof mine);
    SYNC(ctx);
    for (lpf_pid_t peer = 0; peer < p; peer++) CHECK_EQ(heard[peer], 100 * p + peer);
}

MAIN_CASE(teams_of_changing_sizes_follow_each_other) {
    for (lpf_pid_t round = 0; round < 40; round++)
        OK(lpf_exec(LPF_ROOT, p - round * 7 % (p - 1), greet_all, LPF_NO_ARGS));
}

SPMD(lead_teams) {
    for (int round = 0; round < 5; round++) {
        OK(lpf_exec(ctx, LPF_MAX_P, greet_all, LPF_NO_ARGS));
        OK(lpf_rehook(ctx, greet_all, LPF_NO_ARGS));
    }
}

MAIN_CASE(disjoint_teams_work_at_once) {
    OK(lpf_exec(LPF_ROOT, 2, lead_teams, LPF_NO_ARGS));
    OK(lpf_exec(LPF_ROOT, 9, lead_teams, LPF_NO_ARGS));
}
