/* The two programs of main.rs on MPI, with its arguments and output, after the way to communicate:
 *
 *   window      MPI_Put and a fence, on the program's own memory
 *   allocated   the same on memory from MPI_Win_allocate
 *   alltoallv   MPI_Alltoallv
 */
#include <math.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define ARRAY(type, count) ((type *)calloc((count) + 1, sizeof(type)))
enum { ITERATIONS = 101 };

static int s, p, is_one_sided, is_allocated;
static MPI_Win window;
/* For each peer, in words: how much goes there, from where, and to where in its window; and the same of what comes. */
static int *counts, *starts, *places, *incoming_counts, *incoming_starts;

static void *receiving_area(size_t words) {
    void *area = is_allocated ? NULL : ARRAY(double, words);
    /* MPICH 4.0 misplaces puts into an allocated window whose size is no multiple of 16. */
    if (is_allocated) MPI_Win_allocate((words + 7) / 8 * 64, 8, MPI_INFO_NULL, WORLD, &area, &window);
    else if (is_one_sided) MPI_Win_create(area, 8 * words, 8, MPI_INFO_NULL, WORLD, &window);
    if (is_one_sided) MPI_Win_fence(0, window);
    return area;
}

static void exchange(const void *outgoing, void *incoming, int shift) {
    if (!is_one_sided) {
        MPI_Alltoallv(outgoing, counts, starts, MPI_DOUBLE, incoming, incoming_counts, incoming_starts, MPI_DOUBLE, WORLD);
        return;
    }
    for (int t = 0; t < p; ++t)
        if (counts[t])
            MPI_Put((const double *)outgoing + starts[t], counts[t], MPI_DOUBLE, t, shift + places[t], counts[t], MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
}

#include "gups.h"
#include "pagerank.h"

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_it(void (*before)(void), void (*communicate)(void), void (*after)(void), double (*digest)(void)) {
    double phases[ITERATIONS], wholes[ITERATIONS];
    for (int i = 0; i < ITERATIONS; ++i) {
        double start = MPI_Wtime();
        before();
        const double computing = MPI_Wtime() - start;
        MPI_Barrier(WORLD);
        start = MPI_Wtime();
        communicate();
        phases[i] = MPI_Wtime() - start;
        after();
        wholes[i] = computing + MPI_Wtime() - start;
    }
    double sum = digest();
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    qsort(phases, ITERATIONS, sizeof *phases, by_value), qsort(wholes, ITERATIONS, sizeof *wholes, by_value);
    if (s == 0) printf("%.0f %.0f %.15e\n", 1e9 * phases[ITERATIONS / 2], 1e9 * wholes[ITERATIONS / 2], sum);
}

int main(int argc, char **argv) {
    if (argc != 4) return fprintf(stderr, "usage: window|allocated|alltoallv pagerank|gups SIZE\n"), 2;
    MPI_Init(NULL, NULL), MPI_Comm_rank(WORLD, &s), MPI_Comm_size(WORLD, &p);
    is_one_sided = strcmp(argv[1], "alltoallv") != 0, is_allocated = !strcmp(argv[1], "allocated");
    counts = ARRAY(int, p), starts = ARRAY(int, p), places = ARRAY(int, p);
    incoming_counts = ARRAY(int, p), incoming_starts = ARRAY(int, p);
    if (!strcmp(argv[2], "gups")) {
        set_up_table(atoi(argv[3]));
        time_it(draw, exchange_updates, apply, table_digest);
    } else {
        set_up_block(atoi(argv[3]));
        time_it(share_out, exchange_shares, take_in, block_digest);
    }
    if (is_one_sided) MPI_Win_free(&window);
    return MPI_Finalize();
}
