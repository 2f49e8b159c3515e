/* Runs the random programs that harness/model writes to a file, and compares each superstep's outcome with
 * the model's checksums. */
#include "script.h"

#include <lpf/memory.h>

/* Areas 0 and 1 are the two arenas, and 2 and 3 alias them from a shift that differs by process. */
enum { ARENAS = 2, AREAS = 4 };

/* How a request names its own side. In the order of `Side` in harness/model/program.rs. */
enum side { GLOBAL, LOCAL, RETIRING_GLOBAL, RETIRING_MALLOC, RETIRING_ALLOC };

struct machine {
    lpf_t ctx;
    lpf_pid_t s;
    FILE *file;
    size_t size, superstep;
    char *arenas[ARENAS], *areas[AREAS];
    lpf_memslot_t global[AREAS], local[AREAS], retiring[AREAS];
};

static size_t area_size(const struct machine *m, size_t area) {
    return m->size - (size_t)(m->areas[area] - m->arenas[area % ARENAS]);
}

static char *allocate(struct machine *m, size_t size) {
    void *memory;
    OK(lpf_alloc(m->ctx, size, &memory));
    return memory;
}

static void register_retiring(struct machine *m) {
    for (size_t i = 0; i < AREAS; i++) m->retiring[i] = GLOBAL_SLOT(m->ctx, m->areas[i], area_size(m, i));
}

static void deregister_all(struct machine *m, const lpf_memslot_t *slots) {
    for (size_t i = 0; i < AREAS; i++) OK(lpf_deregister(m->ctx, slots[i]));
}

static void begin(struct machine *m) {
    size_t index = number(m->file);
    /* Once everyone is here, no earlier program can be blamed any more. */
    SYNC(m->ctx);
    if (m->s == 0) note("program %zu", index);
    SYNC(m->ctx);
    m->size = number(m->file);
    m->superstep = 0;
    m->arenas[0] = malloc(m->size);
    m->arenas[1] = allocate(m, m->size);
    for (size_t i = 0; i < ARENAS; i++) initialise(m->arenas[i], m->size, m->s * ARENAS + i);
    for (size_t i = 0; i < AREAS; i++) {
        m->areas[i] = m->arenas[i % ARENAS] + (i < ARENAS ? 0 : 1 + m->s % 8);
        m->global[i] = GLOBAL_SLOT(m->ctx, m->areas[i], area_size(m, i));
        m->local[i] = LOCAL_SLOT(m->ctx, m->areas[i], area_size(m, i));
    }
    register_retiring(m);
}

static void issue(struct machine *m, bool is_put) {
    lpf_pid_t issuer = number(m->file), peer = number(m->file);
    enum side side = number(m->file);
    size_t size = number(m->file), count = number(m->file);
    size_t here = number(m->file), here_offset = number(m->file), here_stride = number(m->file);
    size_t there = number(m->file), there_offset = number(m->file), there_stride = number(m->file);
    if (issuer != m->s) return;

    lpf_memslot_t slot = side == GLOBAL  ? m->global[here]
                         : side == LOCAL ? m->local[here]
                                         : m->retiring[here];
    size_t span = (count - 1) * here_stride + size;
    char *copy = side == RETIRING_MALLOC ? malloc(span) : side == RETIRING_ALLOC ? allocate(m, span) : NULL;
    if (copy) {
        memcpy(copy, m->areas[here] + here_offset, span);
        slot = LOCAL_SLOT(m->ctx, copy, span);
        here_offset = 0;
    }
    for (size_t i = 0; i < count; i++, here_offset += here_stride, there_offset += there_stride) {
        if (is_put) PUT(m->ctx, slot, here_offset, peer, m->global[there], there_offset, size);
        else GET(m->ctx, peer, m->global[there], there_offset, slot, here_offset, size);
    }
    if (side == RETIRING_ALLOC) OK(lpf_free(m->ctx, copy));
    if (copy) OK(lpf_deregister(m->ctx, slot));
    if (side == RETIRING_MALLOC) {
        explicit_bzero(copy, span);
        free(copy);
    }
}

static void end_superstep(struct machine *m, lpf_pid_t p) {
    deregister_all(m, m->retiring);
    register_retiring(m);
    SYNC(m->ctx);
    for (size_t i = 0; i < p * ARENAS; i++) {
        uint64_t expected = number(m->file);
        if (i / ARENAS == m->s && checksum(m->arenas[i % ARENAS], m->size) != expected)
            FAIL("wrong data: arena %zu of process %u, superstep %zu", i % ARENAS, m->s, m->superstep);
    }
    m->superstep++;
}

static void end(struct machine *m) {
    deregister_all(m, m->global);
    deregister_all(m, m->local);
    deregister_all(m, m->retiring);
    free(m->arenas[0]);
    OK(lpf_free(m->ctx, m->arenas[1]));
}

static void interpret(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, FILE *script) {
    struct machine m = {.ctx = ctx, .s = s, .file = script};
    for (char command[8]; fscanf(script, "%7s", command) == 1;) {
        if (strcmp(command, "begin") == 0) begin(&m);
        else if (strcmp(command, "put") == 0) issue(&m, true);
        else if (strcmp(command, "get") == 0) issue(&m, false);
        else if (strcmp(command, "sync") == 0) end_superstep(&m, p);
        else if (strcmp(command, "end") == 0) end(&m);
        else FAIL("unknown command %s", command);
    }
}
