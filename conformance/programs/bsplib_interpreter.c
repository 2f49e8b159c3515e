/* Runs the random programs that harness/model/bsplib.rs writes to a file, and compares every return code,
 * and the memory and the messages after every sync, with the model's. */
#include "script.h"

#include <lpf/bsplib.h>

#define BSP(call) CHECK_EQ(call, BSPLIB_SUCCESS)

/* In the order of `Call` in the model. */
enum call { DO_PUT, DO_HPPUT, DO_GET, DO_HPGET, DO_SEND, DO_HPSEND, DO_SCRIBBLE };

struct machine {
    lpf_t ctx;
    lpf_pid_t s, p;
    FILE *file;
    bsplib_t b;
    size_t size;
    char *memory, *constants;
};

static void begin(struct machine *m) {
    size_t index = number(m->file), size = number(m->file);
    size_t safe = number(m->file), max_hp_regs = number(m->file);
    /* Once everyone is here, no earlier program can be blamed any more. */
    SYNC(m->ctx);
    if (m->s == 0) note("program %zu", index);
    BSP(bsplib_create(m->ctx, m->s, m->p, safe, max_hp_regs, &m->b));
    m->size = size;
    m->memory = initialise(malloc(size), size, m->s);
    m->constants = initialise(malloc(size), size, m->p);
}

static void change_registration(struct machine *m, bool is_push) {
    size_t pid = number(m->file), start = number(m->file), size = number(m->file);
    char *ident = start == SIZE_MAX ? NULL : m->memory + start;
    if (pid == m->s) BSP(INSIST(is_push ? bsplib_push_reg(m->b, ident, size) : bsplib_pop_reg(m->b, ident)));
}

static void set_tag_size(struct machine *m) {
    size_t current = bsplib_set_tagsize(m->b, number(m->file));
    CHECK_DATA(current, number(m->file));
}

static void issue(struct machine *m) {
    enum call call = number(m->file);
    size_t issuer = number(m->file), peer = number(m->file);
    size_t start = number(m->file), offset = number(m->file);
    size_t local = number(m->file), size = number(m->file), code = number(m->file);
    char *ident = m->memory + start, *own = m->memory + local, *constant = m->constants + local;
    if (issuer != m->s) return;
    switch (call) {
    case DO_PUT: CHECK_EQ(INSIST(bsplib_put(m->b, peer, own, ident, offset, size)), code); break;
    case DO_HPPUT: CHECK_EQ(INSIST(bsplib_hpput(m->b, peer, constant, ident, offset, size)), code); break;
    case DO_GET: CHECK_EQ(INSIST(bsplib_get(m->b, peer, ident, offset, own, size)), code); break;
    case DO_HPGET: CHECK_EQ(INSIST(bsplib_hpget(m->b, peer, ident, offset, own, size)), code); break;
    case DO_SEND: CHECK_EQ(INSIST(bsplib_send(m->b, peer, m->constants + offset, own, size)), code); break;
    case DO_HPSEND:
        CHECK_EQ(INSIST(bsplib_hpsend(m->b, peer, m->constants + offset, constant, size)), code);
        break;
    case DO_SCRIBBLE: memcpy(m->memory + offset, constant, size); break;
    }
}

/* Takes all messages, and adds up their checksums. */
static uint64_t read_mail(struct machine *m, size_t tag_size) {
    for (uint64_t sum = 0;;) {
        size_t size;
        BSP(bsplib_get_tag(m->b, &size, NULL));
        if (size == SIZE_MAX) return sum;
        char *message = calloc(tag_size + size + sizeof sum, 1);
        BSP(bsplib_get_tag(m->b, NULL, message));
        BSP(bsplib_move(m->b, message + tag_size, size));
        sum += checksum(message, tag_size + size);
        free(message);
    }
}

static void end_superstep(struct machine *m) {
    size_t tag_size = number(m->file), count, bytes;
    BSP(bsplib_sync(m->b));
    BSP(bsplib_qsize(m->b, &count, &bytes));
    for (lpf_pid_t pid = 0; pid < m->p; pid++) {
        uint64_t memory = number(m->file), expected_count = number(m->file);
        uint64_t expected_bytes = number(m->file), mail = number(m->file);
        if (pid != m->s) continue;
        CHECK_DATA(checksum(m->memory, m->size), memory);
        CHECK_DATA(count, expected_count);
        CHECK_DATA(bytes, expected_bytes);
        CHECK_DATA(read_mail(m, tag_size), mail);
    }
}

static void end(struct machine *m) {
    BSP(bsplib_destroy(m->b));
    free(m->memory);
    free(m->constants);
}

static void interpret(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, FILE *script) {
    struct machine m = {.ctx = ctx, .s = s, .p = p, .file = script};
    for (char command[8]; fscanf(script, "%7s", command) == 1;) {
        if (strcmp(command, "begin") == 0) begin(&m);
        else if (strcmp(command, "push") == 0) change_registration(&m, true);
        else if (strcmp(command, "pop") == 0) change_registration(&m, false);
        else if (strcmp(command, "tagsize") == 0) set_tag_size(&m);
        else if (strcmp(command, "call") == 0) issue(&m);
        else if (strcmp(command, "sync") == 0) end_superstep(&m);
        else if (strcmp(command, "end") == 0) end(&m);
        else FAIL("unknown command %s", command);
    }
}
