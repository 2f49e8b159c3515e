/* What the interpreters of harness/model share. Every process reads the whole script, and obeys the commands
 * that concern it. */
#include "check.h"

#include <inttypes.h>

/* Repeats a call that has found no memory, and so has had no effect. BSPlib's code for that is the same. */
#define INSIST(call) \
    __extension__({ \
        int result, tries = 100; \
        while ((result = call) == LPF_ERR_OUT_OF_MEMORY && --tries) {} \
        result; \
    })
#undef OK
#define OK(call) check_equal(__FILE__, __LINE__, #call, INSIST(call), LPF_SUCCESS)

/* Unlike a failed call, this is never excused by scarce memory. */
#define CHECK_DATA(actual, expected) \
    check_equal(__FILE__, __LINE__, "wrong data: " #actual, (intmax_t)(actual), (intmax_t)(expected))

static void interpret(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, FILE *script);

static uint64_t number(FILE *script) {
    uint64_t value;
    CHECK_EQ(fscanf(script, "%" SCNu64, &value), 1);
    return value;
}

/* These two follow harness/model/script.rs. */
static char *initialise(char *memory, size_t size, uint64_t arena) {
    uint64_t word = arena + 1, *words = (uint64_t *)memory;
    for (size_t i = 0; i < size / sizeof word; i++) {
        word = word * 6364136223846793005u + 1442695040888963407u;
        words[i] = word ^ word >> 32;
    }
    return memory;
}

/* The last word may be partly beyond `size`. */
static uint64_t checksum(const char *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t at = 0; at < size; at += sizeof sum)
        sum = (sum ^ sum >> 29 ^ *(const uint64_t *)(bytes + at)) * 0x100000001b3;
    return sum;
}

SPMD(run_script) {
    FILE *script = fopen(input_path(), "r");
    CHECK(script);
    interpret(ctx, s, p, script);
    fclose(script);
}

int main(void) {
    expect_line("^done$");
    expect_line_count(1);
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, run_script, LPF_NO_ARGS));
    puts("done");
    return 0;
}
