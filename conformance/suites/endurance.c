/* Many requests, slots, supersteps and sections. */
//! timeout: 120
#include "check.h"

#include <dirent.h>

/* Word i goes to or comes from a scattered place, so that no two requests can be merged. */
static void scatter_words(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, bool by_puts) {
    size_t n = scaled(100000, 10000);
    char *src = filled(8 * n, pattern(s)), *dst = filled(8 * n, pattern(p));
    RESERVE(ctx, 2, 2 * n);
    lpf_memslot_t from = GLOBAL_SLOT(ctx, src, 8 * n), to = GLOBAL_SLOT(ctx, dst, 8 * n);
    SYNC(ctx);
    for (size_t i = 0; i < n; i++) {
        size_t j = i * 7919 % n;
        if (by_puts) PUT(ctx, from, 8 * j, (s + i) % p, to, 8 * i, 8);
        else GET(ctx, (s + p - i % p) % p, from, 8 * j, to, 8 * i, 8);
    }
    SYNC(ctx);
    free(src);
    for (size_t i = 0; i < n; i++)
        CHECK_PATTERN(dst + 8 * i, 8, pattern((s + p - i % p) % p) + 8 * (i * 7919 % n));
    free(dst);
}

CASE(a_hundred_thousand_puts) { scatter_words(ctx, s, p, true); }
CASE(a_hundred_thousand_gets) { scatter_words(ctx, s, p, false); }

CASE(ten_thousand_live_slots) {
    size_t n = scaled(10000, 1000);
    char *src = filled(n, pattern(s)), *dst = filled(n, pattern(p));
    lpf_memslot_t from[n], to[n];
    RESERVE(ctx, 2 * n, 2 * n);
    for (size_t i = 0; i < n; i++) {
        from[i] = LOCAL_SLOT(ctx, src + i, 1);
        to[i] = GLOBAL_SLOT(ctx, dst + i, 1);
    }
    SYNC(ctx);
    for (size_t i = 0; i < n; i++) PUT(ctx, from[i], 0, NEXT, to[i], 0, 1);
    for (size_t i = 0; i < n; i += 2) OK(lpf_deregister(ctx, from[i]));
    SYNC(ctx);
    CHECK_PATTERN(dst, n, pattern(PREVIOUS));
    for (size_t i = 0; i < n; i++) OK(lpf_deregister(ctx, to[i * 7919 % n]));
    SYNC(ctx);
    free(src);
    free(dst);
}

CASE(two_hundred_large_puts_from_separate_areas) {
    enum { N = 200 };
    size_t size = scaled(100000, 20000);
    char *src[N], *dst[N];
    for (size_t i = 0; i < N; i++) {
        src[i] = map_guarded(size, pattern(s) + i);
        dst[i] = malloc(size);
        lpf_memslot_t from = LOCAL_SLOT(ctx, src[i], size), to = GLOBAL_SLOT(ctx, dst[i], size);
        PUT(ctx, from, 0, NEXT, to, 0, size);
    }
    SYNC(ctx);
    for (size_t i = 0; i < N; i++) {
        unmap_guarded(src[i], size);
        CHECK_PATTERN(dst[i], size, pattern(PREVIOUS) + i);
        free(dst[i]);
    }
}

/* Supersteps of different kinds take different numbers of exchanges, and reuse each other's mailboxes. */
CASE(thousands_of_supersteps) {
    size_t values[2];
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, values, sizeof values);
    for (size_t step = 0; step < scaled(3000, 100); step++) {
        lpf_pid_t shift = step % p, source = (s + p - shift) % p;
        values[0] = step * p + s;
        values[1] = SIZE_MAX;
        if (step % 5 < 2) PUT(ctx, slot, 0, (s + shift) % p, slot, sizeof step, sizeof step);
        if (step % 5 == 2) GET(ctx, source, slot, 0, slot, sizeof step, sizeof step);
        SYNC(ctx);
        CHECK_EQ(values[1], step % 5 <= 2 ? step * p + source : SIZE_MAX);
    }
}

static size_t open_files(void) {
    DIR *directory = opendir("/proc/self/fd");
    size_t count = 0;
    while (readdir(directory)) count++;
    closedir(directory);
    return count;
}

static void run_sections(lpf_pid_t p, size_t count) {
    for (size_t i = 0; i < count; i++) OK(lpf_exec(LPF_ROOT, p - i % 2 * (i % p), check_ring, LPF_NO_ARGS));
}

//! procs: 2 3
MAIN_CASE(five_thousand_sections) {
    run_sections(p, 20);
    size_t files = open_files(), memory = proc_bytes("/proc/self/status", "VmRSS:");
    run_sections(p, scaled(5000, 20));
    CHECK_EQ(open_files(), files);
    CHECK(proc_bytes("/proc/self/status", "VmRSS:") < memory + 16 * MIB);
}

//! procs: 2 3
CASE(five_thousand_rehooks) {
    for (size_t i = 0; i < scaled(5000, 20); i++) OK(lpf_rehook(ctx, check_ring, LPF_NO_ARGS));
}
