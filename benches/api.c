/* The C side of api.rs: `api CASE REPEATS` prints the nanoseconds that so many supersteps take on threads. */
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <lpf/collectives.h>
#include <lpf/core.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WORD = sizeof(uint64_t), WORDS = (1 << 20) / WORD, SCATTERED = 4096, WARM_UP = 10 };

#define OK(call) ((call) == 0 ? (void)0 : abort())

struct ring {
    lpf_t ctx;
    lpf_coll_t coll;
    lpf_pid_t p, next, previous;
    lpf_memslot_t source, target;
    uint64_t *sources, *targets;
};

static size_t scatter(size_t word) { return 2 * (word * 1237 % SCATTERED); }

static void sync_only(const struct ring *r) { OK(lpf_sync(r->ctx, LPF_SYNC_DEFAULT)); }

static void put_8B(const struct ring *r) {
    OK(lpf_put(r->ctx, r->source, 0, r->next, r->target, 0, WORD, LPF_MSG_DEFAULT));
    sync_only(r);
}

static void put_4096_scattered(const struct ring *r) {
    for (size_t i = 0; i < SCATTERED; i++)
        OK(lpf_put(r->ctx, r->source, i * WORD, r->next, r->target, scatter(i) * WORD, WORD, LPF_MSG_DEFAULT));
    sync_only(r);
}

static void get_4096_scattered(const struct ring *r) {
    for (size_t i = 0; i < SCATTERED; i++)
        OK(lpf_get(r->ctx, r->previous, r->source, i * WORD, r->target, scatter(i) * WORD, WORD,
                   LPF_MSG_DEFAULT));
    sync_only(r);
}

static void put_1MiB(const struct ring *r) {
    OK(lpf_put(r->ctx, r->source, 0, r->next, r->target, 0, WORDS * WORD, LPF_MSG_DEFAULT));
    sync_only(r);
}

static void add(size_t n, const void *array, void *sum) {
    for (size_t i = 0; i < n; i++) *(uint64_t *)sum += ((const uint64_t *)array)[i];
}

static void allreduce_8B(const struct ring *r) {
    r->targets[0] = 1;
    OK(lpf_allreduce(r->coll, r->targets, r->target, WORD, add));
    assert(r->targets[0] == r->p);
}

static const struct test_case {
    const char *name;
    void (*superstep)(const struct ring *);
} CASES[] = {
    {"sync", sync_only},
    {"put_8B", put_8B},
    {"put_4096_scattered", put_4096_scattered},
    {"get_4096_scattered", get_4096_scattered},
    {"put_1MiB", put_1MiB},
    {"allreduce_8B", allreduce_8B},
};

/* The processes are threads, so they see these. */
static const struct test_case *chosen;
static long long repeats;

static long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void measure(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    (void)args;
    struct ring r = {.ctx = ctx, .p = p, .next = (s + 1) % p, .previous = (s + p - 1) % p};
    r.sources = malloc(WORDS * WORD);
    r.targets = calloc(WORDS, WORD);
    assert(r.sources && r.targets);
    for (size_t i = 0; i < WORDS; i++) r.sources[i] = s + 1;
    OK(lpf_resize_memory_register(ctx, 3));
    OK(lpf_resize_message_queue(ctx, 2 * SCATTERED));
    sync_only(&r);
    OK(lpf_register_global(ctx, r.sources, WORDS * WORD, &r.source));
    OK(lpf_register_global(ctx, r.targets, WORDS * WORD, &r.target));
    OK(lpf_collectives_init(ctx, s, p, 1, WORD, 0, &r.coll));

    for (int i = 0; i < WARM_UP; i++) chosen->superstep(&r);
    long long start = nanoseconds();
    for (long long i = 0; i < repeats; i++) chosen->superstep(&r);
    if (s == 0) printf("%lld\n", nanoseconds() - start);
    if (!strncmp(chosen->name, "put", 3) || !strncmp(chosen->name, "get", 3))
        assert(r.targets[0] == r.previous + 1);

    OK(lpf_collectives_destroy(r.coll));
    OK(lpf_deregister(ctx, r.source));
    OK(lpf_deregister(ctx, r.target));
    free(r.sources);
    free(r.targets);
}

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 3 && i < sizeof CASES / sizeof *CASES; i++)
        if (strcmp(CASES[i].name, argv[1]) == 0) chosen = &CASES[i];
    if (!chosen) {
        fputs("usage: api CASE REPEATS\n", stderr);
        return 2;
    }
    repeats = atoll(argv[2]);
    return lpf_exec(LPF_ROOT, LPF_MAX_P, measure, LPF_NO_ARGS);
}
