/* Runs the random programs that harness/model/bsplib.rs writes to a file, and compares every return code,
 * and the memory and the messages after every sync, with the model's. */
#include "check.h"

#include <inttypes.h>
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

static uint64_t number(struct machine *m) {
    uint64_t value;
    CHECK_EQ(fscanf(m->file, "%" SCNu64, &value), 1);
    return value;
}

static char *initial(uint64_t arena, size_t size) {
    uint64_t word = arena + 1, *words = malloc(size);
    for (size_t i = 0; i < size / sizeof word; i++) {
        word = word * 6364136223846793005u + 1442695040888963407u;
        words[i] = word ^ word >> 32;
    }
    return (char *)words;
}

/* The last word may be partly beyond `size`. */
static uint64_t checksum(const char *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t at = 0; at < size; at += sizeof sum)
        sum = (sum ^ sum >> 29 ^ *(const uint64_t *)(bytes + at)) * 0x100000001b3;
    return sum;
}

static void begin(struct machine *m) {
    size_t index = number(m), size = number(m), safe = number(m), max_hp_regs = number(m);
    /* Once everyone is here, no earlier program can be blamed any more. */
    SYNC(m->ctx);
    if (m->s == 0) note("program %zu", index);
    BSP(bsplib_create(m->ctx, m->s, m->p, safe, max_hp_regs, &m->b));
    m->size = size;
    m->memory = initial(m->s, size);
    m->constants = initial(m->p, size);
}

static void change_registration(struct machine *m, bool is_push) {
    size_t pid = number(m), start = number(m), size = number(m);
    char *ident = start == SIZE_MAX ? NULL : m->memory + start;
    if (pid == m->s) BSP(is_push ? bsplib_push_reg(m->b, ident, size) : bsplib_pop_reg(m->b, ident));
}

static void set_tag_size(struct machine *m) {
    size_t current = bsplib_set_tagsize(m->b, number(m));
    CHECK_EQ(current, number(m));
}

static void issue(struct machine *m) {
    enum call call = number(m);
    size_t issuer = number(m), peer = number(m), start = number(m), offset = number(m), local = number(m);
    size_t size = number(m), code = number(m);
    char *ident = m->memory + start, *own = m->memory + local, *constant = m->constants + local;
    if (issuer != m->s) return;
    switch (call) {
    case DO_PUT: CHECK_EQ(bsplib_put(m->b, peer, own, ident, offset, size), code); break;
    case DO_HPPUT: CHECK_EQ(bsplib_hpput(m->b, peer, constant, ident, offset, size), code); break;
    case DO_GET: CHECK_EQ(bsplib_get(m->b, peer, ident, offset, own, size), code); break;
    case DO_HPGET: CHECK_EQ(bsplib_hpget(m->b, peer, ident, offset, own, size), code); break;
    case DO_SEND: CHECK_EQ(bsplib_send(m->b, peer, m->constants + offset, own, size), code); break;
    case DO_HPSEND: CHECK_EQ(bsplib_hpsend(m->b, peer, m->constants + offset, constant, size), code); break;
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
    size_t tag_size = number(m), count, bytes;
    BSP(bsplib_sync(m->b));
    BSP(bsplib_qsize(m->b, &count, &bytes));
    for (lpf_pid_t pid = 0; pid < m->p; pid++) {
        uint64_t memory = number(m), expected_count = number(m), expected_bytes = number(m), mail = number(m);
        if (pid != m->s) continue;
        CHECK_EQ(checksum(m->memory, m->size), memory);
        CHECK_EQ(count, expected_count);
        CHECK_EQ(bytes, expected_bytes);
        CHECK_EQ(read_mail(m, tag_size), mail);
    }
}

static void end(struct machine *m) {
    BSP(bsplib_destroy(m->b));
    free(m->memory);
    free(m->constants);
}

SPMD(interpret) {
    struct machine m = {.ctx = ctx, .s = s, .p = p, .file = fopen(input_path(), "r")};
    CHECK(m.file);
    for (char command[8]; fscanf(m.file, "%7s", command) == 1;) {
        if (strcmp(command, "begin") == 0) begin(&m);
        else if (strcmp(command, "push") == 0) change_registration(&m, true);
        else if (strcmp(command, "pop") == 0) change_registration(&m, false);
        else if (strcmp(command, "tagsize") == 0) set_tag_size(&m);
        else if (strcmp(command, "call") == 0) issue(&m);
        else if (strcmp(command, "sync") == 0) end_superstep(&m);
        else if (strcmp(command, "end") == 0) end(&m);
        else FAIL("unknown command %s", command);
    }
    fclose(m.file);
}

int main(void) {
    expect_line("^done$");
    expect_line_count(1);
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, interpret, LPF_NO_ARGS));
    puts("done");
    return 0;
}
