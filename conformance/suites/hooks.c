/* lpf/pthread.h: sections on the program's own threads, under every engine. */
//! procs: 1 2
#include "check.h"

#include <lpf/pthread.h>
#include <lpf/topology.h>
#include <pthread.h>
#include <unistd.h>

struct member {
    pthread_t thread;
    lpf_pid_t s, p;
    void (*use)(lpf_init_t init, struct member *self);
    bool finalizes;
    pthread_t self;
    int sections;
};

static void *join_group(void *argument) {
    struct member *member = argument;
    lpf_init_t init = LPF_INIT_NONE;
    member->self = pthread_self();
    OK(lpf_pthread_initialize(member->s, member->p, &init));
    CHECK(init != LPF_INIT_NONE);
    member->use(init, member);
    if (member->finalizes) OK(lpf_pthread_finalize(init));
    return NULL;
}

/* The threads arrive by falling pid, and main is the last. */
static void run_group(lpf_pid_t p, void (*use)(lpf_init_t, struct member *), bool finalizes) {
    struct member members[p];
    for (lpf_pid_t s = p; s--;) {
        members[s] = (struct member){.s = s, .p = p, .use = use, .finalizes = finalizes};
        if (s == 0) join_group(&members[s]);
        else CHECK_EQ(pthread_create(&members[s].thread, NULL, join_group, &members[s]), 0);
        usleep(500);
    }
    for (lpf_pid_t s = 1; s < p; s++) CHECK_EQ(pthread_join(members[s].thread, NULL), 0);
}

static const lpf_func_t symbols[] = {free};

SPMD(check_member) {
    struct member *member = args.output;
    CHECK(s == member->s && p == member->p && pthread_equal(member->self, pthread_self()));
    CHECK(args.input == &member->s && args.input_size == sizeof s && args.output_size == sizeof *member);
    CHECK(args.f_size == 1 && args.f_symbols == symbols);
    lpf_machine_t machine;
    OK(lpf_probe(ctx, &machine));
    CHECK_EQ(machine.free_p, 1);
    CHECK(strcmp(lpf_engine_name(ctx), "pthread") == 0);
    check_ring(ctx, s, p, args);
    member->sections++;
}

static void hook_once(lpf_init_t init, struct member *self) {
    int before = self->sections;
    OK(lpf_hook(init, check_member, (lpf_args_t){&self->s, sizeof self->s, self, sizeof *self, symbols, 1}));
    CHECK_EQ(self->sections, before + 1);
}

MAIN_CASE(each_thread_runs_with_its_own_args) {
    const lpf_pid_t sizes[] = {1, 2, 3, 7, 16};
    for (size_t i = 0; i < COUNT(sizes); i++) run_group(sizes[i], hook_once, true);
}

static void hook_often(lpf_init_t init, struct member *self) {
    for (size_t i = 0; i < scaled(200, 10); i++) hook_once(init, self);
}

MAIN_CASE(a_group_serves_many_hooks) { run_group(3, hook_often, true); }

SPMD(check_alone) { CHECK_EQ(p, 1); }

SPMD(start_sections) {
    OK(lpf_exec(ctx, LPF_MAX_P, check_alone, LPF_NO_ARGS));
    OK(lpf_rehook(ctx, check_member, args));
}

static void hook_and_nest(lpf_init_t init, struct member *self) {
    OK(lpf_hook(init, start_sections,
                (lpf_args_t){&self->s, sizeof self->s, self, sizeof *self, symbols, 1}));
    CHECK_EQ(self->sections, 1);
}

MAIN_CASE(sections_nest_in_a_hook) { run_group(3, hook_and_nest, true); }

SPMD(lose_process_1) {
    if (s != 1) FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

static void fail_and_recover(lpf_init_t init, struct member *self) {
    expect_line("process 1\\b");
    FATAL(lpf_hook(init, lose_process_1, LPF_NO_ARGS));
    hook_once(init, self);
}

MAIN_CASE(a_failed_hook_fails_everywhere_and_the_next_works) { run_group(3, fail_and_recover, true); }

MAIN_CASE(exec_works_between_hooks) {
    run_group(2, hook_once, true);
    OK(lpf_exec(LPF_ROOT, p, check_ring, LPF_NO_ARGS));
    run_group(2, hook_once, true);
}

MAIN_CASE(bad_arguments_are_refused) {
    lpf_init_t init;
    expect_line("pthread_initialize");
    FATAL(lpf_pthread_initialize(0, 0, &init));
    FATAL(lpf_pthread_initialize(2, 2, &init));
    FATAL(lpf_pthread_initialize(0, 1, NULL));
    run_group(2, hook_once, true);
}

/* Valgrind would rightly call the group lost. */
//! on: native
MAIN_CASE(a_program_may_exit_without_finalizing) {
    expect_status(0);
    expect_line_count(0);
    run_group(3, hook_once, false);
    exit(0);
}
