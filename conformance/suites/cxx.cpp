// C++ programs: exceptions, static objects and templates.
//! flags: -llpf_hl
#include "check.h"

#include <lpf/collectives.h>
#include <stdexcept>
#include <string>
#include <vector>

static const std::vector<std::string> constructed(3, std::string(100, 'x'));

CASE(static_constructors_have_run_everywhere) {
    CHECK_EQ(constructed.size(), 3);
    CHECK(constructed[2] == std::string(100, 'x'));
}

template <typename Output> SPMD(call_user_function) {
    Output unused;
    auto function = reinterpret_cast<void (*)(lpf_pid_t, Output &)>(args.f_symbols[0]);
    function(p, s == 0 ? *static_cast<Output *>(args.output) : unused);
}

namespace {
void grow(lpf_pid_t p, std::vector<int> &output) { output.assign(1000 * p, 7); }
} // namespace

MAIN_CASE(an_output_keeps_what_a_template_allocated) {
    std::vector<int> output;
    lpf_func_t symbol = reinterpret_cast<lpf_func_t>(grow);
    lpf_args_t args = {nullptr, 0, &output, sizeof output, &symbol, 1};
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, call_user_function<std::vector<int>>, args));
    CHECK(output == std::vector<int>(1000 * p, 7));
}

// The thrower's vector is freed on the way out, with a put from it still queued.
static void throw_on(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_pid_t thrower) {
    std::vector<char> area(200000);
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, area.data(), area.size());
    SYNC(ctx);
    PUT(ctx, slot, 0, NEXT, slot, 100000, 100000);
    expect_line("process %u\\b.*exception", thrower);
    if (s == thrower) throw std::runtime_error("on purpose");
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

FAULT_CASE(process_0_throws) { throw_on(ctx, s, p, 0); }
FAULT_CASE(the_last_process_throws) { throw_on(ctx, s, p, p - 1); }

FAULT_CASE(everyone_throws_an_int) {
    expect_line("exception");
    throw 42;
}

SPMD(throw_after_the_last_sync) {
    expect_line("exception");
    SYNC(ctx);
    if (s == p - 1) throw std::bad_alloc();
}

FAULT_CASE(an_exception_after_the_last_sync) { throw_after_the_last_sync(ctx, s, p, args); }

CASE(an_exception_stays_in_its_own_section) {
    FATAL(lpf_rehook(ctx, throw_after_the_last_sync, LPF_NO_ARGS));
    FATAL(lpf_exec(ctx, 1, throw_after_the_last_sync, LPF_NO_ARGS));
    check_ring(ctx, s, p, args);
}

static void throwing_operator(size_t, const void *, void *) { throw std::runtime_error("on purpose"); }

static void quiet_operator(size_t, const void *, void *) {}

// Process 0 folds in each of these, and only its operator throws.
template <typename Reduction> static void throw_in(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, Reduction reduction) {
    std::vector<char> area(scaled(MIB, 100000));
    lpf_memslot_t slot = GLOBAL_SLOT(ctx, area.data(), area.size());
    lpf_coll_t coll;
    OK(lpf_collectives_init(ctx, s, p, 1, 8, area.size(), &coll));
    expect_line("process 0\\b.*exception");
    lpf_err_t result = reduction(coll, area, slot, s == 0 ? throwing_operator : quiet_operator);
    if (s == 0) FATAL(result);
    FATAL(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    OK(lpf_collectives_destroy(coll));
}

//! procs: 2 3 7
FAULT_CASE(a_reducer_throws) {
    throw_in(ctx, s, p, [](lpf_coll_t coll, std::vector<char> &area, lpf_memslot_t slot, lpf_reducer_t fold) {
        return lpf_allreduce(coll, area.data(), slot, 8, fold);
    });
}

//! procs: 2 3 7
FAULT_CASE(a_combiner_of_long_arrays_throws) {
    throw_in(ctx, s, p,
             [](lpf_coll_t coll, std::vector<char> &area, lpf_memslot_t slot, lpf_combiner_t fold) {
                 return lpf_allcombine(coll, area.data(), slot, area.size(), 1, fold);
             });
}

// Constructed before main, and so destroyed after whatever the library sets up on its first call.
static struct UsesRootLast {
    bool is_armed = false;
    lpf_memslot_t slot = 0;

    ~UsesRootLast() {
        if (!is_armed) return;
        OK(lpf_deregister(LPF_ROOT, slot));
        check_ring(LPF_ROOT, 0, 1, LPF_NO_ARGS);
        fputs("the destructor is done\n", stderr);
    }
} uses_root_last;

MAIN_CASE(the_root_works_in_a_static_destructor) {
    expect_status(0);
    expect_line("^the destructor is done$");
    expect_line_count(1);
    uses_root_last.slot = GLOBAL_SLOT(LPF_ROOT, nullptr, 0);
    uses_root_last.is_armed = true;
    OK(lpf_exec(LPF_ROOT, p, check_ring, LPF_NO_ARGS));
    exit(0);
}
