/* lpf_exec, lpf_rehook, and leaving a section. */
#include "check.h"

#include <unistd.h>

static lpf_args_t output_to(void *output, size_t size) {
    return (lpf_args_t){NULL, 0, output, size, NULL, 0};
}

static lpf_machine_t probe(lpf_t ctx) {
    lpf_machine_t machine = LPF_INVALID_MACHINE;
    OK(lpf_probe(ctx, &machine));
    return machine;
}

enum { MOST = 16 };

/* What process 0 learns of a section. */
struct census {
    lpf_pid_t p;
    struct {
        lpf_pid_t pid, job_p, free_p;
    } of[MOST];
};

/* It uses a global slot in the superstep that registers it, as the checks of LPF 1.0 do. */
SPMD(take_census) {
    CHECK(p <= MOST && s < p);
    struct census own = {p, {{s, probe(ctx).p, probe(ctx).free_p}}};
    RESERVE(ctx, 2, p + 1);
    lpf_memslot_t src = LOCAL_SLOT(ctx, &own, sizeof own),
                  dst = GLOBAL_SLOT(ctx, args.output, args.output_size);
    PUT(ctx, src, offsetof(struct census, of), 0, dst, offsetof(struct census, of[s]), sizeof own.of[0]);
    SYNC(ctx);
    if (s == 0) ((struct census *)args.output)->p = p;
}

/* Starts a section, and checks its size and how it shares out the processes of ctx. */
static void check_census(lpf_t ctx, lpf_pid_t asked) {
    lpf_machine_t parent = probe(ctx);
    struct census census = {0};
    OK(lpf_exec(ctx, asked, take_census, output_to(&census, sizeof census)));
    CHECK_EQ(census.p, asked < parent.free_p ? asked : parent.free_p);
    lpf_pid_t shared_out = 0, least = parent.free_p / census.p;
    for (lpf_pid_t k = 0; k < census.p; k++) {
        CHECK_EQ(census.of[k].pid, k);
        CHECK_EQ(census.of[k].job_p, parent.p);
        CHECK(census.of[k].free_p == least || census.of[k].free_p == least + 1);
        shared_out += census.of[k].free_p;
    }
    CHECK_EQ(shared_out, parent.free_p);
    CHECK_EQ(probe(ctx).free_p, parent.free_p);
}

/* The shares of a smaller section on hybrid are those of its OS processes; see hybrid.c. */
//! on: threads processes
MAIN_CASE(exec_takes_what_is_asked_and_free) {
    CHECK_EQ(probe(LPF_ROOT).free_p, p);
    for (lpf_pid_t asked = 1; asked <= p + 1; asked++) check_census(LPF_ROOT, asked);
    check_census(LPF_ROOT, LPF_MAX_P);
}

SPMD(nest) {
    check_census(ctx, LPF_MAX_P);
    check_census(ctx, 1);
    if (probe(ctx).free_p > 1) OK(lpf_exec(ctx, 2, nest, LPF_NO_ARGS));
    check_ring(ctx, s, p, args);
}

MAIN_CASE(nested_exec_uses_the_callers_share) {
    for (lpf_pid_t asked = 1; asked <= 3; asked++) OK(lpf_exec(LPF_ROOT, asked, nest, LPF_NO_ARGS));
}

SPMD(nest_on_the_last_only) {
    if (s == p - 1) check_census(ctx, LPF_MAX_P);
    check_ring(ctx, s, p, args);
}

MAIN_CASE(nested_exec_is_not_collective) { OK(lpf_exec(LPF_ROOT, 2, nest_on_the_last_only, LPF_NO_ARGS)); }

struct self_aware {
    const void *address;
    int *on_the_heap;
};

SPMD(check_args) {
    CHECK(args.f_size == 0);
    if (s != 0) {
        CHECK(!args.input && !args.input_size && !args.output && !args.output_size);
        return;
    }
    const struct self_aware *input = args.input;
    CHECK(input == input->address && args.output == input->address);
    CHECK(args.input_size == sizeof *input && args.output_size == sizeof *input);
    ++*input->on_the_heap;
}

MAIN_CASE(process_0_gets_args_by_address) {
    struct self_aware both = {&both, calloc(1, sizeof(int))};
    OK(lpf_exec(LPF_ROOT, p, check_args, (lpf_args_t){&both, sizeof both, &both, sizeof both, NULL, 0}));
    CHECK_EQ(*both.on_the_heap, 1);
    free(both.on_the_heap);
}

static __thread int mark_of_the_caller;

SPMD(check_caller) { CHECK_EQ(mark_of_the_caller, s == 0); }

MAIN_CASE(process_0_is_the_calling_thread) {
    mark_of_the_caller = 1;
    OK(lpf_exec(LPF_ROOT, p, check_caller, LPF_NO_ARGS));
}

SPMD(leave_late) {
    if (s != p - 1) return;
    usleep(50000);
    fputs("leaving\n", stderr);
}

/* The log keeps the order of lines, and would put a late one into the next case. */
MAIN_CASE(exec_waits_for_every_process) {
    expect_line("^leaving$");
    OK(lpf_exec(LPF_ROOT, p, leave_late, LPF_NO_ARGS));
}

SPMD(must_not_run) { FAIL("a refused section ran"); }

MAIN_CASE(exec_refuses_no_processes) {
    expect_line("exec");
    FATAL(lpf_exec(LPF_ROOT, 0, must_not_run, LPF_NO_ARGS));
    CHECK(lpf_last_error(LPF_ROOT));
    check_census(LPF_ROOT, p);
}

MAIN_CASE(null_is_refused_where_a_pointer_is_needed) {
    expect_line("exec");
    expect_line("rehook");
    FATAL(lpf_exec(LPF_ROOT, p, NULL, LPF_NO_ARGS));
    FATAL(lpf_exec(LPF_ROOT, p, must_not_run, (lpf_args_t){NULL, 0, NULL, 0, NULL, 1}));
    FATAL(lpf_rehook(LPF_ROOT, NULL, LPF_NO_ARGS));
    FATAL(lpf_hook(LPF_INIT_NONE, must_not_run, LPF_NO_ARGS));
    FATAL(lpf_sync(LPF_NONE, LPF_SYNC_DEFAULT));
    check_census(LPF_ROOT, p);
}

/* The input names the process that leaves after one sync. */
SPMD(lose_a_process) {
    lpf_pid_t leaver = s == 0 ? *(const lpf_pid_t *)args.input : 0;
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, &leaver, sizeof leaver);
    if (s == 0) *(int *)args.output = 42;
    GET(ctx, 0, slot, 0, slot, 0, sizeof leaver);
    SYNC(ctx);
    if (s == leaver) return;
    PUT(ctx, slot, 0, leaver, slot, 0, sizeof leaver);
    for (int i = 0; i < 3; i++) FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    OK(lpf_deregister(ctx, slot));
}

//! procs: 2 3 7
MAIN_CASE(a_sync_fails_once_a_peer_has_left) {
    for (lpf_pid_t leaver = 0; leaver < p; leaver++) {
        int output = 0;
        expect_line("process %u\\b", leaver);
        FATAL(lpf_exec(LPF_ROOT, p, lose_a_process,
                       (lpf_args_t){&leaver, sizeof leaver, &output, sizeof output, NULL, 0}));
        CHECK_EQ(output, 42);
        check_census(LPF_ROOT, p);
    }
}

//! procs: 2 3 7
FAULT_CASE(processes_leave_one_by_one) {
    expect_line("superstep 0\\b");
    for (lpf_pid_t i = 0; i < s; i++) FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

//! procs: 2 3 7
FAULT_CASE(a_peer_leaves_while_the_others_sleep_in_a_sync) {
    expect_line("process 1\\b");
    if (s == 1) usleep(100000);
    else FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

SPMD(leave_a_mess) {
    static const char zeros[8];
    lpf_memslot_t dst = GLOBAL_SLOT(ctx, args.output, args.output_size);
    lpf_memslot_t src = LOCAL_SLOT(ctx, (void *)zeros, sizeof zeros);
    SYNC(ctx);
    PUT(ctx, src, 0, 0, dst, 0, sizeof zeros);
    for (lpf_pid_t i = 0; i < s; i++) GLOBAL_SLOT(ctx, NULL, 0);
}

MAIN_CASE(leaving_drops_requests_and_checks_no_agreement) {
    char output[8];
    fill(output, sizeof output, pattern(0));
    OK(lpf_exec(LPF_ROOT, p, leave_a_mess, output_to(output, sizeof output)));
    check_census(LPF_ROOT, p);
    CHECK_PATTERN(output, sizeof output, pattern(0));
}

SPMD(check_own_args) {
    const lpf_pid_t *outer = args.input;
    CHECK(outer[0] == s && outer[1] == p && args.input_size == 2 * sizeof s);
    check_ring(ctx, s, p, args);
    *(lpf_pid_t *)args.output = s + 100;
}

CASE(rehook_keeps_pids_and_gives_each_its_args) {
    lpf_pid_t input[] = {s, p}, output = 0;
    OK(lpf_rehook(ctx, check_own_args, (lpf_args_t){input, sizeof input, &output, sizeof output, NULL, 0}));
    CHECK_EQ(output, s + 100);
}

/* Runs `inner`, which must give `result`, while the outer context has a put and a get queued. */
static void check_outer_waits(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, bool is_exec, lpf_spmd_t inner,
                              lpf_err_t result) {
    size_t size = 70000;
    char *src = filled(size, pattern(s)), *dst = filled(size + 8, pattern(p));
    lpf_memslot_t from = GLOBAL_SLOT(ctx, src, size), to = GLOBAL_SLOT(ctx, dst, size + 8);
    PUT(ctx, from, 0, NEXT, to, 0, size);
    GET(ctx, NEXT, from, 0, to, size, 8);
    CHECK(lpf_last_error(ctx) == NULL);
    CHECK_EQ(is_exec ? lpf_exec(ctx, LPF_MAX_P, inner, LPF_NO_ARGS) : lpf_rehook(ctx, inner, LPF_NO_ARGS),
             result);
    if (result == LPF_SUCCESS) CHECK(lpf_last_error(ctx) == NULL);
    else CHECK(lpf_last_error(ctx) && strstr(lpf_last_error(ctx), "987654"));
    CHECK_PATTERN(dst, size + 8, pattern(p));
    SYNC(ctx);
    CHECK_PATTERN(dst, size, pattern(PREVIOUS));
    CHECK_PATTERN(dst + size, 8, pattern(NEXT));
    free(src);
    free(dst);
}

SPMD(commit_a_fault) {
    expect_line("987654");
    if (s == p - 1) FATAL(lpf_deregister(ctx, 987654));
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

CASE(rehook_leaves_the_outer_queue_alone) { check_outer_waits(ctx, s, p, false, check_ring, LPF_SUCCESS); }
CASE(exec_leaves_the_outer_queue_alone) { check_outer_waits(ctx, s, p, true, check_ring, LPF_SUCCESS); }
CASE(a_failed_rehook_spares_its_caller) {
    check_outer_waits(ctx, s, p, false, commit_a_fault, LPF_ERR_FATAL);
}
CASE(a_failed_exec_spares_its_caller) { check_outer_waits(ctx, s, p, true, commit_a_fault, LPF_ERR_FATAL); }

SPMD(use_an_outer_slot) {
    expect_line("deregister");
    FATAL(lpf_deregister(ctx, *(const lpf_memslot_t *)args.input));
}

CASE(a_new_context_has_no_slots) {
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, &s, sizeof s);
    SYNC(ctx);
    FATAL(lpf_rehook(ctx, use_an_outer_slot, (lpf_args_t){&slot, sizeof slot, NULL, 0, NULL, 0}));
    OK(lpf_deregister(ctx, slot));
    SYNC(ctx);
}

SPMD(sync_unevenly) {
    if (s != 0) FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

//! procs: 2 3 7
CASE(leaving_a_rehook_early_fails_only_the_rehook) {
    expect_line("process 0\\b");
    FATAL(lpf_rehook(ctx, sync_unevenly, LPF_NO_ARGS));
    check_ring(ctx, s, p, args);
}

SPMD(descend) {
    size_t depth = args.input_size + 1;
    if (depth < 20) OK(lpf_rehook(ctx, descend, (lpf_args_t){&depth, depth, NULL, 0, NULL, 0}));
    check_ring(ctx, s, p, args);
}

CASE(rehooks_nest) { descend(ctx, s, p, args); }

SPMD(rehook_and_nest) { OK(lpf_rehook(ctx, nest, LPF_NO_ARGS)); }

MAIN_CASE(exec_works_inside_a_rehook) { OK(lpf_exec(LPF_ROOT, 2, rehook_and_nest, LPF_NO_ARGS)); }
