/* Ways in which one process ends the whole job. */
//! procs: 1 3
#include "check.h"

#include <lpf/abort.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void must_not_run(void) { FAIL("an atexit handler ran"); }

static void wait_for_the_end(lpf_t ctx) {
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
    /* A peer may learn of the end from its sync. It must not need to do anything about it. */
    for (;;) pause();
}

MAIN_CASE(is_available) { CHECK_EQ(LPF_HAS_ABORT, 2); }

CASE(while_peers_are_in_a_sync) {
    if (s != p - 1) wait_for_the_end(ctx);
    expect_status(6);
    atexit(must_not_run);
    lpf_abort(ctx);
    FAIL("lpf_abort returned");
}

CASE(while_peers_never_sync) {
    while (s != 0) pause();
    expect_status(6);
    lpf_abort(ctx);
    FAIL("lpf_abort returned");
}

static void *read_input(void *unused) { return getchar(), unused; }

MAIN_CASE(while_a_thread_waits_for_input) {
    int silent[2];
    pthread_t reader;
    CHECK(pipe(silent) == 0 && dup2(silent[0], STDIN_FILENO) == STDIN_FILENO);
    CHECK_EQ(pthread_create(&reader, NULL, read_input, NULL), 0);
    while (ftrylockfile(stdin) == 0) funlockfile(stdin), usleep(1000);
    expect_status(6);
    lpf_abort(LPF_ROOT);
    FAIL("lpf_abort returned");
}

MAIN_CASE(outside_a_section) {
    expect_status(6);
    atexit(must_not_run);
    lpf_abort(LPF_ROOT);
    FAIL("lpf_abort returned");
}

CASE(a_signal_gives_128_plus_its_number) {
    if (s != p - 1) wait_for_the_end(ctx);
    expect_status(128 + SIGABRT);
    expect_line("^last words$");
    fputs("last words\n", stderr);
    abort();
}

CASE(an_exit_gives_its_status) {
    if (s != p - 1) wait_for_the_end(ctx);
    expect_status(42);
    _exit(42);
}

MAIN_CASE(main_gives_its_status) {
    expect_status(3);
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, check_ring, LPF_NO_ARGS));
    exit(3);
}
