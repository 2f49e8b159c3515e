/* Transfers whose sizes and offsets do not fit 32 bits. */
//! procs: 2
//! on: pthread shm mpirma-openmpi mpimsg-mpich matrix
//! timeout: 300
#include "check.h"

#include <sys/mman.h>

/* The source is zero but for a mark at this distance, so only the destination takes up memory. The distance
 * divides no power of two, so a piece that lands in the wrong place shows. */
#define MARK_DISTANCE (MIB / sizeof(uint64_t) - 1)

static uint64_t *map_sparse(size_t size) {
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

/* Process 0 puts `size` bytes to process 1. */
static void transfer(lpf_t ctx, lpf_pid_t s, size_t size) {
    size_t words = size / sizeof(uint64_t);
    uint64_t *area = map_sparse(size);
    if (s == 0) {
        madvise(area, size, MADV_NOHUGEPAGE);
        for (size_t i = 0; i < words; i += MARK_DISTANCE) area[i] = i + 1;
    } else {
        madvise(area, size, MADV_HUGEPAGE);
        memset(area, 0xff, size);
    }
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, area, size);
    SYNC(ctx);
    if (s == 0) PUT(ctx, slot, 0, 1, slot, 0, size);
    SYNC(ctx);

    for (size_t mark = 0; mark < words && s == 1; mark += MARK_DISTANCE) {
        CHECK_EQ(area[mark], mark + 1);
        for (size_t i = mark + 1; i < words && i < mark + MARK_DISTANCE; i++) CHECK(area[i] == 0);
    }
    size_t peak = proc_bytes("/proc/self/status", "VmHWM:");
    if (peak > size + GIB) FAIL("%zu MiB were in use at once, so there was a second copy", peak / MIB);
    OK(lpf_deregister(ctx, slot));
    munmap(area, size);
}

#define OVER(gib) ((gib) * GIB + 4104)

SPMD(transfer_4_gib) { transfer(ctx, s, OVER(4)); }
SPMD(transfer_8_gib) { transfer(ctx, s, OVER(8)); }

static void run_if_it_fits(lpf_spmd_t section, size_t size) {
    if (proc_bytes("/proc/meminfo", "MemAvailable:") < size + 2 * GIB) skip("too little memory is free");
    else OK(lpf_exec(LPF_ROOT, 2, section, LPF_NO_ARGS));
}

CASE(offsets_past_4_gib) {
    char *area = (char *)map_sparse(6 * GIB);
    size_t src = OVER(4), dst = OVER(5), size = MIB;
    fill(area + src, size, pattern(s));
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, area, 6 * GIB);
    PUT(ctx, slot, src, NEXT, slot, dst, 8);
    GET(ctx, NEXT, slot, src + 8, slot, dst + 8, 8);
    PUT(ctx, slot, src + 16, NEXT, slot, dst + 16, size - 16);
    SYNC(ctx);
    CHECK_PATTERN(area + dst, size, pattern(NEXT));
    munmap(area, 6 * GIB);
}

/* The smaller one comes first, because a process's peak never falls. */
MAIN_CASE(over_4_gib) { run_if_it_fits(transfer_4_gib, OVER(4)); }

/* Processes that may be sharing cores read through the kernel, which takes under 2 GiB a call. */
//! on: shm
//! lpfrun: -spinlock yield
MAIN_CASE(over_4_gib_through_the_kernel) { run_if_it_fits(transfer_4_gib, OVER(4)); }

//! on: pthread
MAIN_CASE(over_8_gib) { run_if_it_fits(transfer_8_gib, OVER(8)); }
