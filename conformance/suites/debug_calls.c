/* The debug layer's checks at a call. One process breaks the rule while the others are in a sync. */
//! procs: 3
//! on: pthread shm mpirma-openmpi mpimsg-mpich matrix
//! flags: -llpf_debug
#include "parts/violations.h"

#include <lpf/abort.h>
#include <lpf/pthread.h>
#include <signal.h>

SPMD(never_runs) { FAIL("the section started"); }

static const lpf_args_t no_input = {.input_size = 1}, no_output = {.output_size = 2};
static const lpf_args_t no_symbols = {.f_size = 3};

/* Declares the areas `m`, and lets only the last process go on. */
#define ALONE_WITH_AREAS(requests) \
    struct areas m; \
    set_up(ctx, &m, requests); \
    leave_it_to(p - 1, ctx, s)

CASE(exec_without_function) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_exec: the SPMD function is NULL");
    lpf_exec(ctx, 1, NULL, LPF_NO_ARGS);
    NOT_REACHED();
}

CASE(exec_without_input) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_exec: args.input is NULL, but its size is 1");
    lpf_exec(ctx, 1, never_runs, no_input);
    NOT_REACHED();
}

CASE(exec_without_output) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_exec: args.output is NULL, but its size is 2");
    lpf_exec(ctx, 1, never_runs, no_output);
    NOT_REACHED();
}

CASE(exec_without_symbols) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_exec: args.f_symbols is NULL, but its size is 3");
    lpf_exec(ctx, 1, never_runs, no_symbols);
    NOT_REACHED();
}

CASE(exec_on_no_process) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_exec: P is 0");
    lpf_exec(ctx, 0, never_runs, LPF_NO_ARGS);
    NOT_REACHED();
}

CASE(rehook_without_function) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_rehook: the SPMD function is NULL");
    lpf_rehook(ctx, NULL, LPF_NO_ARGS);
    NOT_REACHED();
}

CASE(rehook_without_input) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_rehook: args.input is NULL, but its size is 1");
    lpf_rehook(ctx, never_runs, no_input);
    NOT_REACHED();
}

CASE(rehook_without_output) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_rehook: args.output is NULL, but its size is 2");
    lpf_rehook(ctx, never_runs, no_output);
    NOT_REACHED();
}

CASE(rehook_without_symbols) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_rehook: args.f_symbols is NULL, but its size is 3");
    lpf_rehook(ctx, never_runs, no_symbols);
    NOT_REACHED();
}

static void hook_badly(lpf_spmd_t spmd, lpf_args_t args, const char *text) {
    lpf_init_t init;
    OK(lpf_pthread_initialize(0, 1, &init));
    expect_status(128 + SIGABRT);
    expect_line(PLACE ": process 0: lpf_hook: %s", __LINE__ + 1, text);
    lpf_hook(init, spmd, args);
    NOT_REACHED();
}

MAIN_CASE(hook_without_function) { hook_badly(NULL, LPF_NO_ARGS, "the SPMD function is NULL"); }
MAIN_CASE(hook_without_input) { hook_badly(never_runs, no_input, "args.input is NULL"); }
MAIN_CASE(hook_without_output) { hook_badly(never_runs, no_output, "args.output is NULL"); }
MAIN_CASE(hook_without_symbols) { hook_badly(never_runs, no_symbols, "args.f_symbols is NULL"); }

MAIN_CASE(hook_without_a_group) {
    expect_status(128 + SIGABRT);
    expect_line(PLACE ": .*lpf_hook: .*LPF_INIT_NONE", __LINE__ + 1);
    lpf_hook(LPF_INIT_NONE, never_runs, LPF_NO_ARGS);
    NOT_REACHED();
}

static void sync_in_unknown(lpf_t ctx) {
    expect_status(128 + SIGABRT);
    expect_line(PLACE ": .*lpf_sync: \\w+ is no context", __LINE__ + 1);
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
    NOT_REACHED();
}

SPMD(keep_context) { *(lpf_t *)args.output = ctx; }

MAIN_CASE(no_context) { sync_in_unknown(LPF_NONE); }
MAIN_CASE(a_forged_context) { sync_in_unknown(&p); }

MAIN_CASE(the_context_of_a_section_that_has_ended) {
    lpf_t stale;
    OK(lpf_exec(LPF_ROOT, 1, keep_context, (lpf_args_t){.output = &stale, .output_size = sizeof stale}));
    sync_in_unknown(stale);
}

CASE(abort_names_its_caller) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_abort: ");
    lpf_abort(ctx);
    NOT_REACHED();
}

//! procs: 1 3
CASE(a_global_slot_without_capacity) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_register_global: no slot is free: 0 are in use, and the capacity is 0");
    GLOBAL_SLOT(ctx, NULL, 0);
    NOT_REACHED();
}

CASE(a_local_slot_past_the_capacity) {
    ALONE_WITH_AREAS(0);
    LOCAL_SLOT(ctx, NULL, 0);
    EXPECT_VIOLATION("lpf_register_local: no slot is free: 4 are in use, and the capacity is 4");
    LOCAL_SLOT(ctx, NULL, 0);
    NOT_REACHED();
}

CASE(slot_capacity_waits_for_the_sync) {
    leave_it_to(p - 1, ctx, s);
    OK(lpf_resize_memory_register(ctx, 1));
    EXPECT_VIOLATION("lpf_register_local: .*capacity is 0");
    LOCAL_SLOT(ctx, NULL, 0);
    NOT_REACHED();
}

CASE(slot_capacity_is_the_least_of_all) {
    RESERVE(ctx, s == 0 ? 1 : 10, 0);
    leave_it_to(p - 1, ctx, s);
    LOCAL_SLOT(ctx, NULL, 0);
    EXPECT_VIOLATION("lpf_register_local: .*capacity is 1");
    LOCAL_SLOT(ctx, NULL, 0);
    NOT_REACHED();
}

MAIN_CASE(the_root_context_is_checked_too) {
    const lpf_pid_t s = 0;
    EXPECT_VIOLATION("lpf_register_local: no slot is free");
    LOCAL_SLOT(LPF_ROOT, NULL, 0);
    NOT_REACHED();
}

SPMD(register_without_reserving) {
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_register_local: .*capacity is 0");
    LOCAL_SLOT(ctx, NULL, 0);
    NOT_REACHED();
}

CASE(a_rehook_starts_without_capacity) {
    RESERVE(ctx, 4, 4);
    lpf_rehook(ctx, register_without_reserving, LPF_NO_ARGS);
}

CASE(deregistering_a_forged_slot) {
    RESERVE(ctx, 2, 0);
    GLOBAL_SLOT(ctx, &s, sizeof s);
    SYNC(ctx);
    leave_it_to(p - 1, ctx, s);
    EXPECT_VIOLATION("lpf_deregister: slot 1 is unknown");
    lpf_deregister(ctx, LPF_INVALID_MEMSLOT + 2);
    NOT_REACHED();
}

CASE(deregistering_twice) {
    ALONE_WITH_AREAS(4);
    OK(lpf_deregister(ctx, m.local));
    EXPECT_VIOLATION("lpf_deregister: slot \\d+ has been deregistered");
    lpf_deregister(ctx, m.local);
    NOT_REACHED();
}

CASE(deregistering_the_source_of_a_put) {
    ALONE_WITH_AREAS(4);
    PUT(ctx, m.local, 0, 0, m.b, 0, 4);
    EXPECT_VIOLATION("lpf_deregister: slot \\d+ is in use until the next sync by lpf_put at .*calls.c:");
    lpf_deregister(ctx, m.local);
    NOT_REACHED();
}

CASE(deregistering_the_destination_of_a_put) {
    ALONE_WITH_AREAS(4);
    PUT(ctx, m.local, 0, 0, m.b, 0, 4);
    EXPECT_VIOLATION("lpf_deregister: slot \\d+ is in use until the next sync by lpf_put at .*calls.c:");
    lpf_deregister(ctx, m.b);
    NOT_REACHED();
}

CASE(put_with_a_pid_out_of_range) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: pid 3 is out of range");
    PUT(ctx, m.a, 0, p, m.b, 0, 1);
    NOT_REACHED();
}

CASE(put_whose_source_overflows) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the source: offset \\d+ plus size 2 overflows");
    PUT(ctx, m.a, SIZE_MAX, 0, m.b, 0, 2);
    NOT_REACHED();
}

CASE(put_whose_source_is_unknown) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the source: slot 72340172838076673 is unknown");
    PUT(ctx, 0x0101010101010101, 0, 0, m.b, 0, 1);
    NOT_REACHED();
}

CASE(put_whose_source_is_deregistered) {
    ALONE_WITH_AREAS(4);
    OK(lpf_deregister(ctx, m.a));
    EXPECT_VIOLATION("lpf_put: the source: slot 0 has been deregistered");
    PUT(ctx, m.a, 0, 0, m.b, 0, 1);
    NOT_REACHED();
}

CASE(put_whose_source_is_not_active) {
    ALONE_WITH_AREAS(4);
    lpf_memslot_t early = GLOBAL_SLOT(ctx, &s, sizeof s);
    EXPECT_VIOLATION("lpf_put: the source: global slot 2 is not active");
    PUT(ctx, early, 0, 0, m.b, 0, 1);
    NOT_REACHED();
}

CASE(put_whose_destination_overflows) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the destination: offset \\d+ plus size 2 overflows");
    PUT(ctx, m.b, 0, 0, m.a, SIZE_MAX, 2);
    NOT_REACHED();
}

CASE(put_whose_destination_is_unknown) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the destination: slot 72340172838076673 is unknown");
    PUT(ctx, m.b, 0, 0, 0x0101010101010101, 0, 1);
    NOT_REACHED();
}

CASE(put_whose_destination_is_deregistered) {
    ALONE_WITH_AREAS(4);
    OK(lpf_deregister(ctx, m.a));
    EXPECT_VIOLATION("lpf_put: the destination: slot 0 has been deregistered");
    PUT(ctx, m.b, 0, 0, m.a, 0, 1);
    NOT_REACHED();
}

CASE(put_whose_destination_is_not_active) {
    ALONE_WITH_AREAS(4);
    lpf_memslot_t early = GLOBAL_SLOT(ctx, &s, sizeof s);
    EXPECT_VIOLATION("lpf_put: the destination: global slot 2 is not active");
    PUT(ctx, m.b, 0, 0, early, 0, 1);
    NOT_REACHED();
}

CASE(put_with_a_local_slot_on_the_remote_side) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the destination: slot \\d+ is local");
    PUT(ctx, m.a, 0, s, m.local, 0, 1);
    NOT_REACHED();
}

CASE(put_past_the_local_area) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the source: bytes 9..17 of slot 0 .* on process 2 is 16");
    PUT(ctx, m.a, 9, 0, m.b, 0, 8);
    NOT_REACHED();
}

CASE(put_past_the_remote_area) {
    char bytes[16];
    RESERVE(ctx, 1, 4);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, bytes, s == 1 ? 7 : 16);
    SYNC(ctx);
    leave_it_to(p - 1, ctx, s);
    PUT(ctx, slot, 8, 0, slot, 0, 8);
    EXPECT_VIOLATION("lpf_put: the destination: bytes 0..8 of slot 0 .* on process 1 is 7");
    PUT(ctx, slot, 8, 1, slot, 0, 8);
    NOT_REACHED();
}

//! procs: 1 3
CASE(put_into_a_full_queue) {
    ALONE_WITH_AREAS(1);
    PUT(ctx, m.local, 0, 0, m.b, 0, 4);
    EXPECT_VIOLATION("lpf_put: the queue is full: its capacity is 1");
    PUT(ctx, m.local, 0, 0, m.b, 0, 4);
    NOT_REACHED();
}

CASE(deregistering_the_destination_of_a_get) {
    ALONE_WITH_AREAS(4);
    GET(ctx, 0, m.b, 0, m.local, 0, 4);
    EXPECT_VIOLATION("lpf_deregister: slot \\d+ is in use until the next sync by lpf_get at .*calls.c:");
    lpf_deregister(ctx, m.local);
    NOT_REACHED();
}

CASE(deregistering_the_source_of_a_get) {
    ALONE_WITH_AREAS(4);
    GET(ctx, 0, m.b, 0, m.local, 0, 4);
    EXPECT_VIOLATION("lpf_deregister: slot \\d+ is in use until the next sync by lpf_get at .*calls.c:");
    lpf_deregister(ctx, m.b);
    NOT_REACHED();
}

CASE(get_with_a_pid_out_of_range) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: pid 3 is out of range");
    GET(ctx, p, m.b, 0, m.a, 0, 1);
    NOT_REACHED();
}

CASE(get_whose_destination_overflows) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: the destination: offset \\d+ plus size 2 overflows");
    GET(ctx, 0, m.b, 0, m.a, SIZE_MAX, 2);
    NOT_REACHED();
}

CASE(get_whose_destination_is_unknown) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: the destination: slot 72340172838076673 is unknown");
    GET(ctx, 0, m.b, 0, 0x0101010101010101, 0, 1);
    NOT_REACHED();
}

CASE(get_whose_destination_is_deregistered) {
    ALONE_WITH_AREAS(4);
    OK(lpf_deregister(ctx, m.a));
    EXPECT_VIOLATION("lpf_get: the destination: slot 0 has been deregistered");
    GET(ctx, 0, m.b, 0, m.a, 0, 1);
    NOT_REACHED();
}

CASE(get_whose_destination_is_not_active) {
    ALONE_WITH_AREAS(4);
    lpf_memslot_t early = GLOBAL_SLOT(ctx, &s, sizeof s);
    EXPECT_VIOLATION("lpf_get: the destination: global slot 2 is not active");
    GET(ctx, 0, m.b, 0, early, 0, 1);
    NOT_REACHED();
}

CASE(get_whose_source_overflows) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: the source: offset \\d+ plus size 2 overflows");
    GET(ctx, 0, m.a, SIZE_MAX, m.b, 0, 2);
    NOT_REACHED();
}

CASE(get_whose_source_is_unknown) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: the source: slot 72340172838076673 is unknown");
    GET(ctx, 0, 0x0101010101010101, 0, m.b, 0, 1);
    NOT_REACHED();
}

CASE(get_whose_source_is_deregistered) {
    ALONE_WITH_AREAS(4);
    OK(lpf_deregister(ctx, m.a));
    EXPECT_VIOLATION("lpf_get: the source: slot 0 has been deregistered");
    GET(ctx, 0, m.a, 0, m.b, 0, 1);
    NOT_REACHED();
}

CASE(get_whose_source_is_not_active) {
    ALONE_WITH_AREAS(4);
    lpf_memslot_t early = GLOBAL_SLOT(ctx, &s, sizeof s);
    EXPECT_VIOLATION("lpf_get: the source: global slot 2 is not active");
    GET(ctx, 0, early, 0, m.b, 0, 1);
    NOT_REACHED();
}

CASE(get_with_a_local_slot_on_the_remote_side) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: the source: slot \\d+ is local");
    GET(ctx, s, m.local, 0, m.a, 0, 1);
    NOT_REACHED();
}

CASE(get_past_the_local_area) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: the destination: bytes 9..17 of slot 0 .* on process 2 is 16");
    GET(ctx, 0, m.b, 0, m.a, 9, 8);
    NOT_REACHED();
}

CASE(get_past_the_remote_area) {
    char bytes[16];
    RESERVE(ctx, 1, 4);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, bytes, s == 1 ? 7 : 16);
    SYNC(ctx);
    leave_it_to(p - 1, ctx, s);
    GET(ctx, 0, slot, 0, slot, 8, 8);
    EXPECT_VIOLATION("lpf_get: the source: bytes 0..8 of slot 0 .* on process 1 is 7");
    GET(ctx, 1, slot, 0, slot, 8, 8);
    NOT_REACHED();
}

//! procs: 1 3
CASE(get_into_a_full_queue) {
    ALONE_WITH_AREAS(1);
    GET(ctx, 0, m.b, 0, m.local, 0, 4);
    EXPECT_VIOLATION("lpf_get: the queue is full: its capacity is 1");
    GET(ctx, 0, m.b, 0, m.local, 0, 4);
    NOT_REACHED();
}

CASE(queue_capacity_is_the_least_of_all) {
    ALONE_WITH_AREAS(s == 0 ? 0 : 10);
    EXPECT_VIOLATION("lpf_put: the queue is full: its capacity is 0");
    PUT(ctx, m.a, 0, 1, m.b, 0, 1);
    NOT_REACHED();
}

CASE(queue_capacity_waits_for_the_sync) {
    ALONE_WITH_AREAS(0);
    OK(lpf_resize_message_queue(ctx, 10));
    EXPECT_VIOLATION("lpf_put: the queue is full: its capacity is 0");
    PUT(ctx, m.a, 0, 1, m.b, 0, 1);
    NOT_REACHED();
}

CASE(an_empty_request_needs_slots) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the source: slot \\d+ is unknown");
    PUT(ctx, LPF_INVALID_MEMSLOT, 0, 0, m.b, 0, 0);
    NOT_REACHED();
}

CASE(an_empty_request_needs_a_pid) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_get: pid 3 is out of range");
    GET(ctx, p, m.b, 0, m.a, 0, 0);
    NOT_REACHED();
}

CASE(an_empty_request_starts_within_the_area) {
    ALONE_WITH_AREAS(4);
    EXPECT_VIOLATION("lpf_put: the destination: bytes 17..17 of slot 1 are out of range");
    PUT(ctx, m.a, 0, 0, m.b, 17, 0);
    NOT_REACHED();
}

CASE(an_empty_request_takes_an_entry) {
    ALONE_WITH_AREAS(1);
    PUT(ctx, m.a, 0, 0, m.b, 0, 0);
    EXPECT_VIOLATION("lpf_put: the queue is full");
    PUT(ctx, m.a, 0, 0, m.b, 0, 0);
    NOT_REACHED();
}
