/* Where the hybrid engine puts its threads, and how one of them ends the job. */
//! on: mixed
//! procs: 7
#define _GNU_SOURCE
#include "check.h"

#include <lpf/abort.h>
#include <sched.h>
#include <unistd.h>

enum { MOST = 7 };

struct place {
    pid_t os_process;
    lpf_pid_t free_p;
};

static lpf_pid_t free_p(lpf_t ctx) {
    lpf_machine_t machine;
    OK(lpf_probe(ctx, &machine));
    return machine.free_p;
}

SPMD(report_place) {
    struct place own = {getpid(), free_p(ctx)};
    lpf_memslot_t src = LOCAL_SLOT(ctx, &own, sizeof own),
                  dst = GLOBAL_SLOT(ctx, args.output, args.output_size);
    PUT(ctx, src, 0, 0, dst, s * sizeof own, sizeof own);
    SYNC(ctx);
}

/* Starts a section, and fills in a place for each of its pids. */
static void find_places(lpf_t ctx, lpf_pid_t asked, struct place *places) {
    memset(places, 0, MOST * sizeof *places);
    OK(lpf_exec(ctx, asked, report_place, (lpf_args_t){NULL, 0, places, MOST * sizeof *places, NULL, 0}));
}

static lpf_pid_t threads_of(pid_t os_process, const struct place *places) {
    lpf_pid_t count = 0;
    for (int k = 0; k < MOST; k++) count += places[k].os_process == os_process;
    return count;
}

MAIN_CASE(the_job_is_split_evenly_with_consecutive_pids) {
    struct place places[MOST];
    find_places(LPF_ROOT, p, places);
    lpf_pid_t most = threads_of(getpid(), places), threads = 0;
    for (lpf_pid_t first = 0; first < p; first += threads) {
        threads = threads_of(places[first].os_process, places);
        CHECK(threads == most || threads == most - 1);
        for (lpf_pid_t k = 0; k < threads; k++) CHECK_EQ(places[first + k].os_process, places[first].os_process);
    }
    /* The configuration has several OS processes, and uneven thread counts. */
    CHECK_EQ(threads, most - 1);
}

MAIN_CASE(a_smaller_section_fills_one_os_process_after_another) {
    struct place all[MOST], some[MOST];
    find_places(LPF_ROOT, p, all);
    for (lpf_pid_t asked = 1; asked <= p; asked++) {
        find_places(LPF_ROOT, asked, some);
        for (lpf_pid_t k = 0; k < asked; k++) {
            CHECK_EQ(some[k].os_process, all[k].os_process);
            lpf_pid_t shared_out = 0;
            for (lpf_pid_t j = 0; j < asked; j++)
                if (some[j].os_process == some[k].os_process) shared_out += some[j].free_p;
            CHECK_EQ(shared_out, threads_of(some[k].os_process, all));
        }
    }
}

SPMD(nest) {
    struct place places[MOST];
    find_places(ctx, LPF_MAX_P, places);
    CHECK_EQ(threads_of(getpid(), places), free_p(ctx));
    check_ring(ctx, s, p, args);
}

MAIN_CASE(a_nested_exec_takes_the_free_threads_of_its_own_os_process) {
    for (lpf_pid_t asked = 1; asked <= p; asked++) OK(lpf_exec(LPF_ROOT, asked, nest, LPF_NO_ARGS));
}

/* Process 1 follows process 0, the leader of their OS process, which alone may call MPI. */
static void let_a_follower_go_on(lpf_t ctx, lpf_pid_t s) {
    if (s == 1) return;
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
    for (;;) pause();
}

CASE(an_abort_on_a_follower_ends_the_job) {
    let_a_follower_go_on(ctx, s);
    expect_status(6);
    lpf_abort(ctx);
}

CASE(an_exit_with_0_on_a_follower_fails_the_job) {
    let_a_follower_go_on(ctx, s);
    expect_status(1);
    exit(0);
}

//! lpfrun: -timeout 10
CASE(a_timeout_names_the_thread_that_is_late) {
    let_a_follower_go_on(ctx, s);
    expect_status(124);
    expect_line("waiting in superstep 0: processes 0, 2-6$");
    expect_line("computing in superstep 0: process 1$");
    for (;;) pause();
}

/* The CPUs of a pid in LPF_PROC_PINNING, whose masks are words of 32 bits, the highest first. */
static cpu_set_t pinning_of(lpf_pid_t pid) {
    char *first = getenv("LPF_PROC_PINNING"), *at = first;
    while (pid-- > 0) at = strchr(at, '+') ? strchr(at, '+') + 1 : first;
    int words = 1;
    for (size_t i = 0; i < strcspn(at, "+"); i++) words += at[i] == ',';
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (; words-- > 0; at++) {
        unsigned long word = strtoul(at, &at, 16);
        for (int bit = 0; bit < 32; bit++)
            if (word >> bit & 1) CPU_SET(32 * words + bit, &cpus);
    }
    return cpus;
}

//! lpfrun: -pinning compact
CASE(each_thread_is_pinned_by_its_pid) {
    cpu_set_t actual, expected = pinning_of(s);
    CHECK_EQ(sched_getaffinity(0, sizeof actual, &actual), 0);
    CHECK(CPU_EQUAL(&actual, &expected));
}
