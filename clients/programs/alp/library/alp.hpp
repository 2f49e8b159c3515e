// Starts a user's function on all processes in the way of ALP/GraphBLAS.
#pragma once

#include <lpf/bsmp.h>
#include <lpf/collectives.h>
#include <lpf/core.h>
#include <lpf/mpi.h>
#include <mpi.h>

#include <check.h>

namespace alp {

/// Sets up the calling process, and does all that ALP relies on beyond the documented rules.
void begin(lpf_t ctx, lpf_pid_t s, lpf_pid_t p);
void end();
/// Collective.
long sum(long value);
/// Copies process 0's bytes to all others.
void broadcast(void *data, size_t size);

template <class In, class Out> void spmd(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    CHECK(args.f_size == 1);
    begin(ctx, s, p);
    Out dropped;
    reinterpret_cast<void (*)(lpf_pid_t, const In *, Out &)>(args.f_symbols[0])(
        s, static_cast<const In *>(args.input), args.output ? *static_cast<Out *>(args.output) : dropped);
    end();
}

/// Hooks `init`, or without one starts all processes. Those that are started get no input.
template <class In, class Out>
void launch(lpf_init_t init, void (*function)(lpf_pid_t, const In *, Out &), const In &in, Out &out) {
    const lpf_func_t symbol = reinterpret_cast<lpf_func_t>(function);
    const lpf_args_t args = {&in, sizeof in, &out, sizeof out, &symbol, 1};
    OK(init == LPF_INIT_NONE ? lpf_exec(LPF_ROOT, LPF_MAX_P, &spmd<In, Out>, args)
                             : lpf_hook(init, &spmd<In, Out>, args));
}

} // namespace alp
