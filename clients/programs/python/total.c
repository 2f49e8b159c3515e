/* A plug-in whose sections add up pid + 1. Its functions return 0 on failure. */
#include "../check.h"

#include <lpf/collectives.h>
#include <lpf/pthread.h>

static void add(size_t n, const void *array, void *value) {
    for (size_t i = 0; i < n; ++i) *(unsigned *)value += ((const unsigned *)array)[i];
}

static void section(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    unsigned total = s + 1;
    lpf_memslot_t slot;
    lpf_coll_t coll;
    OK(lpf_register_global(ctx, &total, sizeof total, &slot));
    OK(lpf_collectives_init(ctx, s, p, 1, sizeof total, 0, &coll));
    OK(lpf_allreduce(coll, &total, slot, sizeof total, add));
    OK(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    OK(lpf_collectives_destroy(coll));
    if (args.output) *(unsigned *)args.output = total;
}

unsigned total_by_exec(unsigned p) {
    unsigned total = 0;
    lpf_args_t args = {NULL, 0, &total, sizeof total, NULL, 0};
    return lpf_exec(LPF_ROOT, p, section, args) ? 0 : total;
}

unsigned total_by_hook(unsigned s, unsigned p) {
    unsigned total = 0;
    lpf_args_t args = {NULL, 0, &total, sizeof total, NULL, 0};
    lpf_init_t init;
    return lpf_pthread_initialize(s, p, &init) || lpf_hook(init, section, args) || lpf_pthread_finalize(init)
               ? 0
               : total;
}
