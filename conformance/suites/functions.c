/* Function pointers reach every process, wherever the function lives. */
//! shared: parts/plugin.c
#include "parts/plugin.h"

static void static_answer(int *answer) { *answer = 40; }

void exported_answer(int *answer) { *answer = 41; }

static int answer_of(lpf_func_t symbol) {
    int answer = 0;
    ((void (*)(int *))symbol)(&answer);
    return answer;
}

SPMD(call_symbols) {
    CHECK_EQ(args.f_size, 5);
    for (int i = 0; i < 4; i++) CHECK_EQ(answer_of(args.f_symbols[i]), 40 + i);
    CHECK(args.f_symbols[4] == (lpf_func_t)perror);
}

MAIN_CASE(symbols_from_everywhere) {
    lpf_func_t symbols[] = {static_answer, exported_answer, plugin_answer, plugin_hidden_answer(), perror};
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, call_symbols, (lpf_args_t){NULL, 0, NULL, 0, symbols, COUNT(symbols)}));
}

enum { MANY = 5000 };

SPMD(call_many_symbols) {
    CHECK_EQ(args.f_size, MANY);
    for (int i = 0; i < MANY; i++) CHECK_EQ(answer_of(args.f_symbols[i]), i % 3 ? 40 : 42);
}

MAIN_CASE(thousands_of_symbols) {
    lpf_func_t symbols[MANY];
    for (int i = 0; i < MANY; i++) symbols[i] = i % 3 ? static_answer : plugin_answer;
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, call_many_symbols, (lpf_args_t){NULL, 0, NULL, 0, symbols, MANY}));
}

static void check_runs(lpf_spmd_t section, lpf_pid_t p) {
    lpf_pid_t count = 0;
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, section, (lpf_args_t){NULL, 0, &count, sizeof count, NULL, 0}));
    CHECK_EQ(count, p);
}

MAIN_CASE(spmd_in_a_shared_library) { check_runs(plugin_section, p); }

MAIN_CASE(static_spmd_in_a_shared_library) { check_runs(plugin_hidden_section(), p); }
