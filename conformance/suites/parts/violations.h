/* For cases in which the debug layer ends the job. */
#include "check.h"

#include <unistd.h>

/* Matches a file of these suites, and takes a line number. */
#define PLACE "debug_\\w+\\.c(pp)?:%d"

/* The call on the next line is reported by process s, with a text that matches. */
#define EXPECT_VIOLATION(text) \
    (expect_status(6), expect_line(PLACE ": process %u, superstep \\d+: %s", __LINE__ + 1, s, text))

/* Only the process `culprit` goes on. The others are in a sync that must not succeed. */
static inline void leave_it_to(lpf_pid_t culprit, lpf_t ctx, lpf_pid_t s) {
    if (s == culprit) return;
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    for (;;) pause();
}

#define NOT_REACHED() FAIL("the call returned")

/* Two active global slots and a local one, with one slot to spare. */
struct areas {
    char bytes[3][16];
    lpf_memslot_t a, b, local;
};

static inline void set_up(lpf_t ctx, struct areas *areas, size_t requests) {
    memset(areas, 0, sizeof *areas);
    RESERVE(ctx, 4, requests);
    areas->a = GLOBAL_SLOT(ctx, areas->bytes[0], 16);
    areas->b = GLOBAL_SLOT(ctx, areas->bytes[1], 16);
    areas->local = LOCAL_SLOT(ctx, areas->bytes[2], 16);
    SYNC(ctx);
}

static inline void tear_down(lpf_t ctx, const struct areas *areas) {
    OK(lpf_deregister(ctx, areas->a));
    OK(lpf_deregister(ctx, areas->b));
    OK(lpf_deregister(ctx, areas->local));
}

/* The request on the next line is reported when `function` releases its memory. */
#define EXPECT_RELEASE(call, function, verb) \
    (expect_status(6), \
     expect_line(PLACE ": process %u: %s: %s\\(0x\\w+\\) releases .* will %s \\d+ bytes", __LINE__ + 1, s, \
                 call, function, verb))

struct scene {
    struct areas m;
    char *memory;
    lpf_memslot_t slot;
};

static inline void set_scene(lpf_t ctx, struct scene *scene, char *memory, size_t size) {
    set_up(ctx, &scene->m, 100010);
    scene->memory = memory;
    scene->slot = LOCAL_SLOT(ctx, memory, size);
}

/* Declares `it`, and lets only the last process go on. */
#define ALONE_WITH(memory, size) \
    struct scene it; \
    set_scene(ctx, &it, memory, size); \
    leave_it_to(p - 1, ctx, s)

static inline void *release(void *memory) {
    free(memory);
    NOT_REACHED();
}
