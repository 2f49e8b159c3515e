/* The inner product of (1, 2, ..., n) with itself, on lpf/core.h.
 *
 *     lpfrun -n 4 ./inner_product [n] */
#include <inttypes.h>
#include <lpf/core.h>
#include <stdio.h>
#include <stdlib.h>

/* Up to here n(n+1)(2n+1) fits in 64 bits. */
#define LARGEST 2000000

/* Returns from the function at the first call that fails. */
#define TRY(call) \
    do { \
        lpf_err_t error = call; \
        if (error != LPF_SUCCESS) return error; \
    } while (0)

/* Only process 0 knows n. Afterwards every process has each one's share of the sum in `parts`. */
static lpf_err_t exchange_parts(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, uint64_t n, uint64_t *parts) {
    uint64_t own = 0;
    lpf_memslot_t n_slot, own_slot, parts_slot;

    TRY(lpf_resize_memory_register(ctx, 3));
    TRY(lpf_resize_message_queue(ctx, 2 * (size_t)p));
    TRY(lpf_sync(ctx, LPF_SYNC_DEFAULT));

    TRY(lpf_register_global(ctx, &n, sizeof n, &n_slot));
    TRY(lpf_register_global(ctx, parts, p * sizeof *parts, &parts_slot));
    TRY(lpf_register_local(ctx, &own, sizeof own, &own_slot));
    TRY(lpf_sync(ctx, LPF_SYNC_DEFAULT));

    if (s != 0) TRY(lpf_get(ctx, 0, n_slot, 0, n_slot, 0, sizeof n, LPF_MSG_DEFAULT));
    TRY(lpf_sync(ctx, LPF_SYNC_DEFAULT));

    for (uint64_t i = s + 1; i <= n; i += p) own += i * i;
    for (lpf_pid_t t = 0; t < p; t++)
        TRY(lpf_put(ctx, own_slot, 0, t, parts_slot, s * sizeof own, sizeof own, LPF_MSG_DEFAULT));
    TRY(lpf_sync(ctx, LPF_SYNC_DEFAULT));

    TRY(lpf_deregister(ctx, own_slot));
    TRY(lpf_deregister(ctx, parts_slot));
    return lpf_deregister(ctx, n_slot);
}

/* A process that gives up just returns: its peers' syncs then fail, and so does lpf_exec. */
static void spmd(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    uint64_t n = s == 0 ? *(const uint64_t *)args.input : 0, *parts = calloc(p, sizeof *parts);
    if (parts && exchange_parts(ctx, s, p, n, parts) == LPF_SUCCESS && s == 0)
        for (lpf_pid_t t = 0; t < p; t++) *(uint64_t *)args.output += parts[t];
    free(parts);
}

int main(int argc, char **argv) {
    char *rest = "";
    uint64_t n = argc > 1 ? strtoull(argv[1], &rest, 10) : 1000000, sum = 0;
    if (argc > 2 || *rest || n < 1 || n > LARGEST) {
        fprintf(stderr, "usage: %s [n], with n from 1 to %d\n", argv[0], LARGEST);
        return 2;
    }

    lpf_args_t args = {.input = &n, .input_size = sizeof n, .output = &sum, .output_size = sizeof sum};
    if (lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, args) != LPF_SUCCESS) return 1;

    int is_right = sum == n * (n + 1) * (2 * n + 1) / 6;
    printf("the inner product is %" PRIu64 ", which is %s\n", sum, is_right ? "right" : "wrong");
    return !is_right;
}
