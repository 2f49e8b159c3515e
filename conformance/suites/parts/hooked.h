/* What the suites of the MPI hooks run on a group. */
#ifndef HOOKED_H
#define HOOKED_H

#include <lpf/mpi.h>

#include "check.h"

const int LPF_MPI_AUTO_INITIALIZE = 0;

struct place {
    lpf_pid_t pid, nprocs;
};

/* Everybody puts a large block to each peer and gets one back, and reports its place to its own caller. */
SPMD(trade) {
    size_t size = scaled(1200 * KIB, 40 * KIB);
    char *mine = filled(size, pattern(s)), *theirs = filled(2 * p * size, 0);
    RESERVE(ctx, 2, 4 * p);
    lpf_memslot_t src = GLOBAL_SLOT(ctx, mine, size), dst = GLOBAL_SLOT(ctx, theirs, 2 * p * size);
    SYNC(ctx);
    for (lpf_pid_t peer = 0; peer < p; peer++) {
        PUT(ctx, src, 0, peer, dst, s * size, size);
        GET(ctx, peer, src, 0, dst, (p + peer) * size, size);
    }
    SYNC(ctx);
    for (lpf_pid_t block = 0; block < 2 * p; block++) CHECK_PATTERN(theirs + block * size, size, pattern(block % p));
    free(mine);
    free(theirs);

    lpf_machine_t machine;
    OK(lpf_probe(ctx, &machine));
    CHECK_EQ(machine.free_p, 1);
    *(struct place *)args.output = (struct place){s, p};
}

static void check_group(lpf_init_t init, int pid, int nprocs) {
    struct place place = {LPF_MAX_P, 0};
    OK(lpf_hook(init, trade, (lpf_args_t){NULL, 0, &place, sizeof place, NULL, 0}));
    CHECK_EQ(place.pid, pid);
    CHECK_EQ(place.nprocs, nprocs);
    OK(lpf_hook(init, check_ring, LPF_NO_ARGS));
}

/* Starts MPI, which the library must have left alone. */
static void start_mpi(int *rank, int *size) {
    int started, level;
    MPI_Initialized(&started);
    CHECK(!started);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, size);
}

#endif
