#include "check.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINE = 1024 };

static bool is_light;
static const char *input;

/* A constructor, because only process 0 enters main. All processes append to one log, which keeps their
 * lines in order whatever a launcher does with output. */
__attribute__((constructor(101))) static void read_options(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--light") == 0) is_light = true;
        if (strncmp(argv[i], "--input=", 8) == 0) input = argv[i] + 8;
        if (strncmp(argv[i], "--log=", 6) == 0) {
            int log = open(argv[i] + 6, O_WRONLY | O_APPEND);
            CHECK(log >= 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0);
            close(log);
        }
    }
}

size_t scaled(size_t full, size_t light) { return is_light ? light : full; }

const char *input_path(void) { return input; }

void tell_harness(const char *verb, const char *text) {
    /* One write, on a line of its own even if somebody left theirs unfinished. */
    char line[3 * LINE];
    int length = snprintf(line, sizeof line, "\n@@ %s %s\n", verb, text);
    if (write(STDERR_FILENO, line, (size_t)length) != length) abort();
}

#define FORMAT(text, format) \
    char text[LINE]; \
    va_list values; \
    va_start(values, format); \
    vsnprintf(text, sizeof text, format, values); \
    va_end(values)

void fail_at(const char *file, int line, const char *format, ...) {
    FORMAT(text, format);
    char located[2 * LINE];
    snprintf(located, sizeof located, "%s:%d: %s", file, line, text);
    tell_harness("failed", located);
    abort();
}

void expect_line(const char *format, ...) {
    FORMAT(text, format);
    tell_harness("line", text);
}

void note(const char *format, ...) {
    FORMAT(text, format);
    tell_harness("note", text);
}

static void tell_number(const char *verb, long number) {
    char text[24];
    snprintf(text, sizeof text, "%ld", number);
    tell_harness(verb, text);
}

void expect_line_count(unsigned count) { tell_number("lines", count); }

void expect_status(int status) { tell_number("status", status); }

void skip(const char *reason) { tell_harness("skip", reason); }

void check_equal(const char *file, int line, const char *what, intmax_t actual, intmax_t expected) {
    if (actual != expected) fail_at(file, line, "%s is %jd, not %jd", what, actual, expected);
}

uint64_t pattern(uint64_t id) { return (id + 1) << 36; }

static unsigned char pattern_byte(uint64_t at) {
    at *= 0x9e3779b97f4a7c15u;
    return (unsigned char)((at ^ at >> 32) * 0xd6e8feb86659fd93u >> 56);
}

void fill(void *memory, size_t size, uint64_t from) {
    unsigned char *bytes = memory;
    for (size_t i = 0; i < size; i++) bytes[i] = pattern_byte(from + i);
}

void check_pattern(const char *file, int line, const void *memory, size_t size, uint64_t from) {
    const unsigned char *bytes = memory;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != pattern_byte(from + i))
            fail_at(file, line, "byte %zu of %zu is %d, not %d", i, size, bytes[i], pattern_byte(from + i));
}

char *filled(size_t size, uint64_t from) {
    char *memory = malloc(size ? size : 1);
    CHECK(memory);
    fill(memory, size, from);
    return memory;
}

static size_t page_size(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static size_t whole_pages(size_t size) { return (size + page_size() - 1) / page_size() * page_size(); }

char *map_guarded(size_t size, uint64_t from) {
    size_t page = page_size(), inner = whole_pages(size);
    char *mapping = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mapping != MAP_FAILED);
    CHECK_EQ(mprotect(mapping + page, inner, PROT_READ | PROT_WRITE), 0);
    char *memory = mapping + page + inner - size;
    fill(memory, size, from);
    return memory;
}

void unmap_guarded(char *memory, size_t size) {
    size_t page = page_size(), inner = whole_pages(size);
    CHECK_EQ(munmap(memory + size - inner - page, inner + 2 * page), 0);
}

size_t proc_bytes(const char *path, const char *key) {
    FILE *file = fopen(path, "r");
    CHECK(file);
    for (char line[LINE]; fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0) {
            fclose(file);
            return strtoull(line + strlen(key), NULL, 10) * KIB;
        }
    FAIL("%s has no %s", path, key);
}

void check_ring(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args UNUSED) {
    lpf_pid_t values[2] = {s, LPF_MAX_P};
    RESERVE(ctx, 1, 2);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, values, sizeof values);
    SYNC(ctx);
    PUT(ctx, slot, 0, NEXT, slot, sizeof s, sizeof s);
    SYNC(ctx);
    CHECK_EQ(values[1], PREVIOUS);
    OK(lpf_deregister(ctx, slot));
}

SPMD(compare_with_next) {
    size_t size = args.input_size;
    char *theirs = filled(size, pattern(0));
    RESERVE(ctx, 2, 2);
    lpf_memslot_t src = GLOBAL_SLOT(ctx, (void *)args.input, size), dst = LOCAL_SLOT(ctx, theirs, size);
    SYNC(ctx);
    GET(ctx, NEXT, src, 0, dst, 0, size);
    SYNC(ctx);
    if (memcmp(theirs, args.input, size) != 0) FAIL("processes %u and %u hold different bytes", s, NEXT);
    free(theirs);
}

void check_same_everywhere(lpf_t ctx, const void *memory, size_t size) {
    OK(lpf_rehook(ctx, compare_with_next, (lpf_args_t){memory, size, NULL, 0, NULL, 0}));
}
