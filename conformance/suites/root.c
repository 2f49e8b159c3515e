/* LPF_ROOT is a complete context of one process. */
//! flags: -llpf_hl
#include "check.h"

#include <lpf/collectives.h>

MAIN_CASE(has_no_error_at_first) { CHECK(lpf_last_error(LPF_ROOT) == NULL); }

MAIN_CASE(puts_and_gets) {
    int values[] = {1, 0, 0};
    RESERVE(LPF_ROOT, 2, 4);
    lpf_memslot_t global = GLOBAL_SLOT(LPF_ROOT, values, sizeof values);
    lpf_memslot_t local = LOCAL_SLOT(LPF_ROOT, values, sizeof values);
    SYNC(LPF_ROOT);
    PUT(LPF_ROOT, local, 0, 0, global, sizeof(int), sizeof(int));
    GET(LPF_ROOT, 0, global, 0, local, 2 * sizeof(int), sizeof(int));
    CHECK(values[1] == 0 && values[2] == 0);
    SYNC(LPF_ROOT);
    CHECK(values[1] == 1 && values[2] == 1);
    OK(lpf_deregister(LPF_ROOT, local));
    OK(lpf_deregister(LPF_ROOT, global));
}

SPMD(check_alone) {
    CHECK(s == 0 && p == 1);
    check_ring(ctx, s, p, args);
    *(int *)args.output = 1;
}

MAIN_CASE(rehooks_one_process) {
    int ran = 0;
    OK(lpf_rehook(LPF_ROOT, check_alone, (lpf_args_t){NULL, 0, &ran, sizeof ran, NULL, 0}));
    CHECK(ran);
}

MAIN_CASE(keeps_its_slots_across_exec) {
    int values[] = {1, 0};
    lpf_memslot_t slot = GLOBAL_SLOT(LPF_ROOT, values, sizeof values);
    PUT(LPF_ROOT, slot, 0, 0, slot, sizeof(int), sizeof(int));
    OK(lpf_exec(LPF_ROOT, p, check_ring, LPF_NO_ARGS));
    CHECK_EQ(values[1], 0);
    SYNC(LPF_ROOT);
    CHECK_EQ(values[1], 1);
    OK(lpf_deregister(LPF_ROOT, slot));
}

static void add(size_t n, const void *array, void *value) {
    for (size_t i = 0; i < n; i++) *(int *)value += ((const int *)array)[i];
}

MAIN_CASE(runs_collectives) {
    int value = 5, gathered = 0;
    lpf_coll_t coll;
    lpf_memslot_t src = GLOBAL_SLOT(LPF_ROOT, &value, sizeof value);
    lpf_memslot_t dst = GLOBAL_SLOT(LPF_ROOT, &gathered, sizeof gathered);
    OK(lpf_collectives_init(LPF_ROOT, 0, 1, 1, sizeof value, sizeof value, &coll));
    OK(lpf_allreduce(coll, &value, src, sizeof value, add));
    OK(lpf_allgather(coll, src, dst, sizeof value, false));
    SYNC(LPF_ROOT);
    CHECK(value == 5 && gathered == 5);
    OK(lpf_collectives_destroy(coll));
    OK(lpf_deregister(LPF_ROOT, src));
    OK(lpf_deregister(LPF_ROOT, dst));
}

MAIN_CASE(the_sync_that_reports_a_fault_clears_it) {
    int value = 0;
    expect_line_count(2);
    lpf_memslot_t slot = GLOBAL_SLOT(LPF_ROOT, &value, sizeof value);
    FATAL(lpf_put(LPF_ROOT, slot, 0, 1, slot, 0, 1, LPF_MSG_DEFAULT));
    FATAL(lpf_sync(LPF_ROOT, LPF_SYNC_DEFAULT));
    CHECK(lpf_last_error(LPF_ROOT));
    SYNC(LPF_ROOT);

    lpf_put(LPF_ROOT, slot, 0, 0, slot, sizeof value, 1, LPF_MSG_DEFAULT);
    FATAL(lpf_sync(LPF_ROOT, LPF_SYNC_DEFAULT));
    OK(lpf_deregister(LPF_ROOT, slot));
    check_ring(LPF_ROOT, 0, 1, LPF_NO_ARGS);
}

SPMD(name_an_unknown_slot) {
    if (s == 0) FATAL(lpf_deregister(ctx, *(const lpf_memslot_t *)args.input));
}

MAIN_CASE(last_error_is_that_of_the_last_failed_section) {
    expect_line_count(2);
    for (lpf_memslot_t slot = 987654; slot <= 987655; slot++) {
        FATAL(
            lpf_exec(LPF_ROOT, p, name_an_unknown_slot, (lpf_args_t){&slot, sizeof slot, NULL, 0, NULL, 0}));
        CHECK(strstr(lpf_last_error(LPF_ROOT), slot == 987654 ? "987654" : "987655"));
        SYNC(LPF_ROOT);
    }
}

static void use_root_at_exit(void) {
    check_ring(LPF_ROOT, 0, 1, LPF_NO_ARGS);
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, check_ring, LPF_NO_ARGS));
    fputs("the handler is done\n", stderr);
}

MAIN_CASE(works_in_an_atexit_handler) {
    expect_status(0);
    expect_line("^the handler is done$");
    expect_line_count(1);
    atexit(use_root_at_exit);
    OK(lpf_exec(LPF_ROOT, p, check_ring, LPF_NO_ARGS));
    exit(0);
}
