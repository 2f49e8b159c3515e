/* Times and checks one operation on one shape of requests, through C or on MPI. `run` builds and starts it.
 *
 *   driver OPERATION SHAPE COUNTxSIZE...
 *
 * It prints a line for each point: the point, the median nanoseconds of a superstep on process 0, and by how many
 * bytes its OS process grew at most and still had grown 20 supersteps later. driver.rs does the same in Rust.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "shapes.h"

typedef struct team team_t;
typedef enum { PUTS, GETS, BOTH, MESSAGES, BROADCAST, SCATTER, GATHER, ALLGATHER, ALLTOALL, REDUCE, ALLREDUCE, NOTHING } effect_t;
typedef struct { const char *name; effect_t effect; void (*superstep)(team_t *); } operation_t;

static int n_arguments;
static char **arguments;
static void run(team_t *t);

#define TEAM plan_t plan; unsigned char *src, *dst; size_t tally
#define OK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(1)))
/* Runs the statements for each of the process's requests `r`, whose number is `i`. */
#define EACH(t, ...)                                               \
    do {                                                           \
        const plan_t plan = (t)->plan;                             \
        for (size_t i = 0; i < plan.count; ++i) {                  \
            const request_t r = request(&plan, plan.s, i);         \
            __VA_ARGS__;                                           \
        }                                                          \
    } while (0)

static size_t worth(const void *message, size_t len) { return len + *(const unsigned char *)message; }

/* Each gives team_t, OPERATIONS, launch(), barrier(), from_root(), open_areas() and close_areas(). */
#if defined PEER_MPI
#include "on_mpi.h"
#elif defined WITH_BSPLIB
#include "on_bsplib.h"
#else
#include "on_core.h"
#endif

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static long status_bytes(const char *key) {
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, key, strlen(key))) kib = atol(line + strlen(key));
    return fclose(status), kib << 10;
}

/* Process k's source is `pattern + k`. This works out from that alone what the caller must have got. */
static int has_arrived(const team_t *t, const operation_t *op, const unsigned char *pattern, size_t extent) {
    const plan_t *plan = &t->plan;
    const size_t s = plan->s, p = plan->p, size = plan->size;
    const effect_t effect = op->effect;
    if (effect == NOTHING) return 1;
    if (effect == REDUCE || effect == ALLREDUCE) {
        for (size_t at = 0; at < size && (s == 0 || effect == ALLREDUCE); at += 1 + at / 1024) {
            unsigned char sum = 0;
            for (size_t k = 0; k < p; ++k) sum ^= pattern[k + at];
            if (t->src[at] != sum) return 0;
        }
        return 1;
    }
    if (effect == BROADCAST || effect == SCATTER)
        return s == 0 || !memcmp(t->dst, pattern + (effect == SCATTER ? s * size : 0), size);
    if (effect >= GATHER) {
        for (size_t k = 0; k < p && (s == 0 || effect != GATHER); ++k)
            if (k != s && memcmp(t->dst + k * size, pattern + k + (effect == ALLTOALL ? s * size : 0), size)) return 0;
        return 1;
    }

    size_t tally = 0;
    unsigned char *due = calloc(extent, 1);
    if (plan->shape == IN_PLACE) memcpy(due, pattern + s, extent);
    for (size_t i = 0; i < plan->count && (effect == GETS || effect == BOTH); i += effect == BOTH ? 2 : 1) {
        const request_t r = request(plan, s, i);
        memcpy(due + r.to, pattern + r.peer + r.from, r.len);
    }
    for (size_t k = 0; k < p && effect != GETS; ++k)
        for (size_t i = effect == BOTH; i < plan->count; i += effect == BOTH ? 2 : 1) {
            const request_t r = request(plan, k, i);
            if (r.peer == s && effect == MESSAGES) tally += worth(pattern + k + r.from, r.len);
            else if (r.peer == s) memcpy(due + r.to, pattern + k + r.from, r.len);
        }
    const int is_right = effect == MESSAGES ? tally == t->tally : !memcmp(due, t->dst, extent);
    return free(due), is_right;
}

static void measure(team_t *t, const operation_t *op, const unsigned char *pattern, size_t extent) {
    enum { MOST_SAMPLES = 101 };
    double samples[MOST_SAMPLES];
    /* The clock is too coarse for one short superstep. */
    const int repeats = t->plan.count * t->plan.size <= 256 ? 20 : 1;
    memset(t->dst, 0, extent), memcpy(t->src, pattern + t->plan.s, extent);
    barrier(t), barrier(t);
    const long before = status_bytes("VmRSS:");
    barrier(t);

    long n = 1;
    for (long sample = -1; sample < n; ++sample) {
        /* A source that has just been written is in no other core's cache. */
        memcpy(t->src, pattern + t->plan.s, extent), barrier(t);
        const double start = now();
        for (int repeat = 0; repeat < repeats; ++repeat) op->superstep(t);
        const double seconds = now() - start;
        barrier(t);
        if (sample >= 0) samples[sample] = seconds / repeats;
        if (sample == 0) n = from_root(t, seconds > 0.003 ? 3 : seconds > 0.0001 ? 0.01 / seconds : MOST_SAMPLES);
    }
    const long peak = status_bytes("VmHWM:") - before;
    for (int superstep = 0; superstep < 20; ++superstep) barrier(t);
    const long kept = status_bytes("VmRSS:") - before;
    barrier(t);

    /* Repeats change a source that is also a destination. */
    if (repeats > 1) memcpy(t->src, pattern + t->plan.s, extent), barrier(t), op->superstep(t), barrier(t);
    if (!has_arrived(t, op, pattern, extent))
        fprintf(stderr, "%s: wrong data on process %zu\n", op->name, t->plan.s), exit(1);
    qsort(samples, n, sizeof *samples, by_value);
    if (t->plan.s == 0) printf("%zux%zu %.0f %ld %ld\n", t->plan.count, t->plan.size, 1e9 * samples[n / 2], peak, kept);
}

static size_t choose_point(team_t *t, const operation_t *op, const char *point) {
    OK(sscanf(point, "%zux%zu", &t->plan.count, &t->plan.size) - 2);
    const int has_blocks = op->effect >= SCATTER && op->effect <= ALLTOALL;
    return has_blocks ? t->plan.p * t->plan.size : extent_of(&t->plan);
}

static void run(team_t *t) {
    const operation_t *op = OPERATIONS;
    while (op->name && strcmp(op->name, arguments[1])) ++op;
    t->plan.shape = shape_named(arguments[2]);
    OK(!op->name);

    size_t longest = 0;
    for (int k = 3; k < n_arguments; ++k) {
        const size_t extent = choose_point(t, op, arguments[k]);
        longest = extent > longest ? extent : longest;
    }
    unsigned char *pattern = malloc(longest + t->plan.p);
    for (size_t at = 0; at < longest + t->plan.p; ++at) pattern[at] = pattern_at(at);
    open_areas(t, longest);
    for (int k = 3; k < n_arguments; ++k) measure(t, op, pattern, choose_point(t, op, arguments[k]));
    close_areas(t), free(pattern), fflush(stdout);
}

/* Only process 0 of an lpf job enters main. */
__attribute__((constructor)) static void keep_arguments(int argc, char **argv) { n_arguments = argc, arguments = argv; }

int main(void) {
    OK(n_arguments < 4);
    return launch();
}
