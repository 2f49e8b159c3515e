/* What a conformance suite is written with. docs/testing.md describes the `//!` facts and the harness. */
#ifndef CHECK_H
#define CHECK_H

#include <lpf/core.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define UNUSED __attribute__((unused))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, at + 1)))

/* Cases. Each of the three macros starts a line, and a body follows it. */

/* Defines an SPMD function, whose body sees ctx, s, p and args. */
#define SPMD(name) \
    static void name(lpf_t ctx UNUSED, lpf_pid_t s UNUSED, lpf_pid_t p UNUSED, lpf_args_t args UNUSED)

/* A section on all processes, which must succeed. */
#define CASE(name) \
    SPMD(case_##name); \
    ENROL(name, case_##name, NULL, false) SPMD(case_##name)
/* A section on all processes, which must fail. The section after it must work. */
#define FAULT_CASE(name) \
    SPMD(case_##name); \
    ENROL(name, case_##name, NULL, true) SPMD(case_##name)
/* Code that main runs, outside any section. Its body sees p, the size of the job. */
#define MAIN_CASE(name) \
    static void case_##name(lpf_pid_t p); \
    ENROL(name, NULL, case_##name, false) static void case_##name(lpf_pid_t p UNUSED)

struct test_case {
    const char *name;
    lpf_spmd_t section;
    void (*in_main)(lpf_pid_t p);
    bool faults;
    struct test_case *next;
};
void enrol(struct test_case *entry);
#define ENROL(name, section, in_main, faults) \
    __attribute__((constructor)) static void enrol_##name(void) { \
        static struct test_case entry = {#name, section, in_main, faults, NULL}; \
        enrol(&entry); \
    }

/* Checks. One that fails, on any process, ends the job; the harness starts another for the other cases. */

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQ(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual, (intmax_t)(actual), (intmax_t)(expected))
#define OK(call) check_equal(__FILE__, __LINE__, #call, call, LPF_SUCCESS)
#define FATAL(call) check_equal(__FILE__, __LINE__, #call, call, LPF_ERR_FATAL)
#define CHECK_PATTERN(memory, size, from) check_pattern(__FILE__, __LINE__, memory, size, from)

void fail_at(const char *file, int line, const char *format, ...) PRINTF_LIKE(3) __attribute__((noreturn));
void check_equal(const char *file, int line, const char *what, intmax_t actual, intmax_t expected);
void check_pattern(const char *file, int line, const void *memory, size_t size, uint64_t from);

/* Expectations, stated by any process before the event. A case that states none must print nothing. */

/* The case prints a line that this regular expression matches. */
void expect_line(const char *format, ...) PRINTF_LIKE(1);
/* The case prints exactly so many lines. */
void expect_line_count(unsigned count);
/* The case ends the job, and lpfrun exits with this status. */
void expect_status(int status);
/* The case cannot run on this machine. Return after saying so. */
void skip(const char *reason);
/* Says what the case is doing. It is shown if the case fails. */
void note(const char *format, ...) PRINTF_LIKE(1);
/* Writes one line of the protocol between a program and the harness. */
void tell_harness(const char *verb, const char *text);

/* Data. */

/* `full`, or `light` in a slow configuration such as valgrind. */
size_t scaled(size_t full, size_t light);
/* The file that the harness gave the program, or NULL. */
const char *input_path(void);
/* The start of stream `id` of pseudo-random bytes. Add an offset to start further on. */
uint64_t pattern(uint64_t id);
void fill(void *memory, size_t size, uint64_t from);
/* Memory from malloc, filled. */
char *filled(size_t size, uint64_t from);
/* A filled mapping that ends at an inaccessible page and has one before its first page. */
char *map_guarded(size_t size, uint64_t from);
void unmap_guarded(char *memory, size_t size);
/* A line of /proc/self/status or /proc/meminfo, such as "VmRSS:", in bytes. */
size_t proc_bytes(const char *path, const char *key);

/* Core calls that must succeed. They are macros so that a failure, or the debug layer, names the caller. */

#define SYNC(ctx) OK(lpf_sync(ctx, LPF_SYNC_DEFAULT))
#define RESERVE(ctx, slots, requests) \
    (OK(lpf_resize_memory_register(ctx, slots)), OK(lpf_resize_message_queue(ctx, requests)), SYNC(ctx))
#define PUT(ctx, src, src_offset, pid, dst, dst_offset, size) \
    OK(lpf_put(ctx, src, src_offset, pid, dst, dst_offset, size, LPF_MSG_DEFAULT))
#define GET(ctx, pid, src, src_offset, dst, dst_offset, size) \
    OK(lpf_get(ctx, pid, src, src_offset, dst, dst_offset, size, LPF_MSG_DEFAULT))
#define GLOBAL_SLOT(ctx, memory, size) NEW_SLOT(lpf_register_global, ctx, memory, size)
#define LOCAL_SLOT(ctx, memory, size) NEW_SLOT(lpf_register_local, ctx, memory, size)
#define NEW_SLOT(call, ctx, memory, size) \
    __extension__({ \
        lpf_memslot_t new_slot = LPF_INVALID_MEMSLOT; \
        OK(call(ctx, memory, size, &new_slot)); \
        new_slot; \
    })

/* The neighbours of process s in a ring of p. */
#define NEXT ((s + 1) % p)
#define PREVIOUS ((s + p - 1) % p)

/* Passes a value round the ring and checks it, which shows that a context works. */
void check_ring(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args);
/* Checks that all processes hold the same bytes. */
void check_same_everywhere(lpf_t ctx, const void *memory, size_t size);

#ifdef __cplusplus
}
#endif

#endif
