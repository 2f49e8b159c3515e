/* liblpf_debug. Its presence turns the debug layer in liblpf on, and it shows that layer all memory that is
 * about to be released. The work itself is left to the next definition of each function. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

bool lpf_debug_is_watching(void);
void lpf_debug_check_release(const char *function, const void *start, size_t size);

void lpf_debug_is_linked(void) {}

static void (*_Atomic next_free)(void *);
static void *(*_Atomic next_realloc)(void *, size_t);
static int (*_Atomic next_munmap)(void *, size_t);

/* Other models of thread-local storage may allocate. It is volatile because dlsym is declared never to call
 * back into this file. */
static _Thread_local volatile bool is_looking_up __attribute__((tls_model("initial-exec")));

/* The constructors of other libraries may need the three functions before this one has run. */
__attribute__((constructor)) static void look_up(void) {
    is_looking_up = true;
    next_free = dlsym(RTLD_NEXT, "free");
    next_realloc = dlsym(RTLD_NEXT, "realloc");
    next_munmap = dlsym(RTLD_NEXT, "munmap");
    is_looking_up = false;
}

static void check_block(const char *function, void *block) {
    if (block && lpf_debug_is_watching()) lpf_debug_check_release(function, block, malloc_usable_size(block));
}

void free(void *block) {
    if (!next_free) {
        /* dlsym frees the text of an earlier error, which there is no way to do yet. */
        if (is_looking_up) return;
        look_up();
    }
    check_block("free", block);
    next_free(block);
}

void *realloc(void *block, size_t size) {
    if (!next_realloc) look_up();
    check_block("realloc", block);
    return next_realloc(block, size);
}

/* UCX overwrites the munmap that dlsym finds. A hidden version is bound by programs, but not found that way. */
__asm__(".symver checked_munmap, munmap@" MUNMAP_VERSION);
int checked_munmap(void *start, size_t size) {
    if (!next_munmap) look_up();
    if (lpf_debug_is_watching()) {
        /* The kernel takes whole pages, and refuses a start inside one. A size that wraps becomes 0. */
        size_t mask = (size_t)sysconf(_SC_PAGESIZE) - 1;
        if (((uintptr_t)start & mask) == 0) lpf_debug_check_release("munmap", start, (size + mask) & ~mask);
    }
    return next_munmap(start, size);
}
