/* Prints how a section ran. It compiles as C and as C++. */
#include <lpf/core.h>
#include <stdio.h>

/* Only threads share this with process 0. */
static int set_by_last_process;

static void section(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    if (s == p - 1) set_by_last_process = 1;
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
    if (s == 0) printf("%u %s\n", p, set_by_last_process ? "threads" : "processes");
    (void)args;
}

int report(void) { return lpf_exec(LPF_ROOT, LPF_MAX_P, section, LPF_NO_ARGS); }
