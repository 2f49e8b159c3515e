/* What BSPlib costs beside the core, how its look-up and the debug layer scale, and what waiting costs.
 *
 *   lpfcc -O2 costs.c -lbsplib && lpfrun -n 2 ./a.out               times in nanoseconds
 *   lpfcc -O2 costs.c -lbsplib -llpf_debug && lpfrun -n 2 ./a.out growth
 *   lpfrun -n 1024 ./a.out idle                                     a second's wait for process 0
 */
#define _POSIX_C_SOURCE 200809L
#include <bsp.h>
#include <lpf/core.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { WORDS = 4096, REGISTRATIONS = 10000, SAMPLES = 101, MOST_REQUESTS = 1000000 };

static double seconds(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints the median time of the statements, which end with a sync. */
#define TIME(pid, name, samples, repeats, ...)                                  \
    do {                                                                        \
        double times[samples];                                                  \
        for (int sample = 0; sample < (samples); ++sample) {                    \
            const double start = seconds(CLOCK_MONOTONIC);                      \
            for (int repeat = 0; repeat < (repeats); ++repeat) { __VA_ARGS__; } \
            times[sample] = (seconds(CLOCK_MONOTONIC) - start) / (repeats);     \
        }                                                                       \
        qsort(times, samples, sizeof *times, by_value);                         \
        if ((pid) == 0) printf("%s %.0f\n", name, 1e9 * times[(samples) / 2]);  \
    } while (0)

static size_t scattered(size_t word, size_t words) { return 16 * (word * 1237 % words); }

static void ok(lpf_err_t code) {
    if (code != LPF_SUCCESS) exit(1);
}

/* One area: the sources, and behind them room for scattered targets. */
static lpf_memslot_t set_up(lpf_t ctx, size_t words, char **memory) {
    lpf_memslot_t slot;
    *memory = calloc(words, 24);
    ok(lpf_resize_memory_register(ctx, 1)), ok(lpf_resize_message_queue(ctx, 2 * words));
    ok(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    ok(lpf_register_global(ctx, *memory, 24 * words, &slot)), ok(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    return slot;
}

static inline void put_all(lpf_t ctx, lpf_memslot_t slot, lpf_pid_t to, size_t words) {
    for (size_t w = 0; w < words; ++w)
        ok(lpf_put(ctx, slot, 8 * w, to, slot, 8 * words + scattered(w, words), 8, LPF_MSG_DEFAULT));
    ok(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

static void core(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    char *memory;
    const lpf_memslot_t slot = ((void)args, set_up(ctx, WORDS, &memory));
    TIME(s, "lpf_sync", SAMPLES, 100, ok(lpf_sync(ctx, LPF_SYNC_DEFAULT)));
    TIME(s, "lpf_put_4096", SAMPLES, 1, put_all(ctx, slot, (s + 1) % p, WORDS));
    ok(lpf_deregister(ctx, slot)), free(memory);
}

static void growth(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    char *memory, name[32];
    const lpf_memslot_t slot = ((void)args, set_up(ctx, MOST_REQUESTS, &memory));
    for (size_t words = 1000; words <= MOST_REQUESTS; words *= 10) {
        snprintf(name, sizeof name, "lpf_put_%zu", words);
        TIME(s, name, 5, 1, put_all(ctx, slot, (s + 1) % p, words));
    }
    ok(lpf_deregister(ctx, slot)), free(memory);
}

static void idle(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    (void)args, ok(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    const double start = seconds(CLOCK_THREAD_CPUTIME_ID);
    if (s == 0) sleep(1);
    ok(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    if (s == p - 1) {
        long resident = 0;
        FILE *memory = fopen("/proc/self/statm", "r");
        printf("cpu_while_waiting %.0f\n", 1e9 * (seconds(CLOCK_THREAD_CPUTIME_ID) - start));
        if (!memory || fscanf(memory, "%*d %ld", &resident) != 1) exit(1);
        printf("resident_KiB_of_os_process %ld\n", resident * sysconf(_SC_PAGESIZE) >> 10), fclose(memory);
    }
    ok(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

static void bsplib(void) {
    bsp_begin(bsp_nprocs());
    const int s = bsp_pid(), next = (s + 1) % bsp_nprocs();
    char *source = calloc(WORDS, 8), *target = calloc(WORDS, 16), *others = calloc(REGISTRATIONS, 1);
    bsp_push_reg(target, 16 * WORDS), bsp_sync();
    TIME(s, "bsp_sync", SAMPLES, 100, bsp_sync());
#define PUT_ALL for (int w = 0; w < WORDS; ++w) bsp_put(next, source + 8 * w, target, scattered(w, WORDS), 8)
    TIME(s, "bsp_put_4096", SAMPLES, 1, PUT_ALL; bsp_sync());
    TIME(s, "bsp_send_4096", SAMPLES, 1, for (int w = 0; w < WORDS; ++w) bsp_send(next, NULL, source + 8 * w, 8); bsp_sync());

    /* Alternating between two registrations makes every call look one up. */
#define PUT_BY_TURNS for (int w = 0; w < WORDS; ++w) bsp_put(next, source, w % 2 ? target : others, 0, 1)
    bsp_push_reg(others, 1), bsp_sync();
    TIME(s, "bsp_put_among_2", SAMPLES, 1, PUT_BY_TURNS; bsp_sync());
    for (int k = 1; k < REGISTRATIONS; ++k) bsp_push_reg(others + k, 1);
    bsp_sync();
    TIME(s, "bsp_put_among_10001", SAMPLES, 1, PUT_BY_TURNS; bsp_sync());
    free(source), free(target), free(others);
    bsp_end();
}

int main(int argc, char **argv) {
    bsp_init(bsplib, argc, argv);
    if (argc > 1) return lpf_exec(LPF_ROOT, LPF_MAX_P, strcmp(argv[1], "idle") ? growth : idle, LPF_NO_ARGS);
    ok(lpf_exec(LPF_ROOT, LPF_MAX_P, core, LPF_NO_ARGS));
    bsplib();
    return 0;
}
