/* Preloaded by the soak test. It refuses some of the memory that lpf asks for, and holds up some of its
 * copies, allocations and waits. Calls from MPI and from C programs pass untouched.
 *
 * LPF_HAVOC holds a seed, the odds against a refusal, the smallest size refused, and the odds against a
 * delay. Odds of 0 mean never. */
#define _GNU_SOURCE
#include <errno.h>
#include <link.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

#define CALLER ((uintptr_t)__builtin_return_address(0))

static unsigned long seed, refusal_odds, smallest_refused, delay_odds;
/* The addresses of lpf's code. */
static uintptr_t code_start, code_size;

static int find_lpf(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    const char *name = *object->dlpi_name ? object->dlpi_name : program_invocation_name;
    if (!strstr(name, "/liblpf.so") && !strstr(name, "/lpf-rust-suite")) return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            code_start = object->dlpi_addr + part->p_vaddr, code_size = part->p_memsz;
    return 1;
}

__attribute__((constructor)) static void start(void) {
    const char *havoc = getenv("LPF_HAVOC");
    if (sscanf(havoc, "%lu,%lu,%lu,%lu", &seed, &refusal_odds, &smallest_refused, &delay_odds) != 4) abort();
    /* Each process gets its own fate. Its rank is in a variable of MPI's launcher, or ends lpfrun's. */
    const char *ticket = getenv("LPF_JOB"), *rank = getenv("OMPI_COMM_WORLD_RANK");
    if (!rank) rank = getenv("PMI_RANK");
    if (!rank && ticket) rank = strrchr(ticket, ':') + 1;
    if (rank) seed += strtoul(rank, NULL, 10) << 32;
    dl_iterate_phdr(find_lpf, NULL);
}

/* SplitMix64, with a stream for each thread. */
static uint64_t below(uint64_t bound) {
    static atomic_ulong threads;
    static _Thread_local uint64_t state __attribute__((tls_model("initial-exec")));
    if (!state) state = seed + (++threads << 48);
    uint64_t word = state += 0x9e3779b97f4a7c15u;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9u;
    word = (word ^ word >> 27) * 0x94d049bb133111ebu;
    return (word ^ word >> 31) % bound;
}

static bool strikes(uintptr_t caller, uint64_t odds) {
    return caller - code_start < code_size && odds && below(odds) == 0;
}

static void dawdle(uintptr_t caller) {
    int error = errno;
    if (strikes(caller, delay_odds)) nanosleep(&(struct timespec){.tv_nsec = 1000L << below(13)}, NULL);
    errno = error;
}

static bool refuses(uintptr_t caller, size_t size) {
    static const char note[] = "\n@@ note refused\n";
    dawdle(caller);
    if (size < smallest_refused || !strikes(caller, refusal_odds)) return false;
    if (write(STDERR_FILENO, note, sizeof note - 1) < 0) abort();
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size) { return refuses(CALLER, size) ? NULL : __libc_malloc(size); }

void *calloc(size_t count, size_t size) {
    return refuses(CALLER, count * size) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size) { return refuses(CALLER, size) ? NULL : __libc_realloc(old, size); }

int posix_memalign(void **memory, size_t alignment, size_t size) {
    return refuses(CALLER, size) || !(*memory = __libc_memalign(alignment, size)) ? ENOMEM : 0;
}

void *mmap64(void *at, size_t size, int protection, int flags, int file, off64_t offset) {
    /* Rust's runtime maps a stack for signals, and panics without one. */
    if (!(flags & MAP_STACK) && refuses(CALLER, size)) return MAP_FAILED;
    return mmap(at, size, protection, flags, file, offset);
}

void *memcpy(void *restrict to, const void *restrict from, size_t size) {
    dawdle(CALLER);
    return memmove(to, from, size);
}

int sched_yield(void) {
    dawdle(CALLER);
    return (int)syscall(SYS_sched_yield);
}
