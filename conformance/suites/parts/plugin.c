/* A shared library that holds SPMD functions. */
#include "plugin.h"

static void hidden_answer(int *answer) { *answer = 43; }

static void hidden_section(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    plugin_section(ctx, s, p, args);
}

void plugin_section(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    check_ring(ctx, s, p, args);
    if (s == 0) *(lpf_pid_t *)args.output = p;
}

void plugin_answer(int *answer) { *answer = 42; }

lpf_spmd_t plugin_hidden_section(void) { return hidden_section; }

lpf_func_t plugin_hidden_answer(void) { return hidden_answer; }
