/* Jobs whose profiles harness/profile.rs knows. The argument names one. */
#include <lpf/collectives.h>
#include <lpf/core.h>
#include <lpf/profile.h>
#include <lpf/pthread.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OK(call) ((call) == LPF_SUCCESS ? (void)0 : (fprintf(stderr, "%s failed\n", #call), abort()))
#define SYNC OK(lpf_sync(ctx, LPF_SYNC_DEFAULT))
#define SPMD(name) \
    static void name(lpf_t ctx, lpf_pid_t s, __attribute__((unused)) lpf_pid_t p, \
                     __attribute__((unused)) lpf_args_t args)

/* More than fit in two batches. */
enum { EMPTY_SUPERSTEPS = 2100 };

static void dawdle(const char *label) {
    lpf_label_superstep(label);
    usleep(600 * 1000);
}

SPMD(last_is_slow) {
    if (s == p - 1) dawdle("inner");
    SYNC;
}

/* In superstep 2, process 0 receives 1000 bytes from each peer and fetches 500 from process 2. */
SPMD(slow) {
    char bytes[4500] = {0};
    lpf_memslot_t slot;
    OK(lpf_resize_memory_register(ctx, 2));
    OK(lpf_resize_message_queue(ctx, 4 * p));
    SYNC;
    OK(lpf_register_global(ctx, bytes, sizeof bytes, &slot));
    SYNC;
    if (s == 1) dawdle("a \"slow\"\n\\one\xff");
    OK(lpf_put(ctx, slot, 0, 0, slot, 1000 * (s + 1), 1000, LPF_MSG_DEFAULT));
    if (s == 0) OK(lpf_get(ctx, 2, slot, 0, slot, 4000, 500, LPF_MSG_DEFAULT));
    SYNC;
    OK(lpf_rehook(ctx, last_is_slow, LPF_NO_ARGS));
    for (int i = 0; i < EMPTY_SUPERSTEPS; i++) SYNC;
}

SPMD(long_and_slow) {
    for (int i = 0; i < EMPTY_SUPERSTEPS; i++) SYNC;
    last_is_slow(ctx, s, p, args);
}

SPMD(last_starts_a_section) {
    if (s == p - 1) OK(lpf_exec(ctx, LPF_MAX_P, long_and_slow, LPF_NO_ARGS));
}

SPMD(deserter) {
    SYNC;
    if (s == 1) {
        dawdle("desertion");
        return;
    }
    for (int i = 0; i < 3; i++)
        if (lpf_sync(ctx, LPF_SYNC_DEFAULT) == LPF_SUCCESS) abort();
}

/* Only process 0 finds the fault, and in the very sync that fills a batch. */
SPMD(late_fault) {
    char byte[2] = {0};
    lpf_memslot_t slot;
    OK(lpf_resize_memory_register(ctx, 1));
    OK(lpf_resize_message_queue(ctx, 2));
    SYNC;
    OK(lpf_register_global(ctx, byte, s == 0 ? 1 : 2, &slot));
    for (int i = 1; i < 1023; i++) SYNC;
    if (s == 1) OK(lpf_put(ctx, slot, 0, 0, slot, 0, 2, LPF_MSG_DEFAULT));
    while (lpf_sync(ctx, LPF_SYNC_DEFAULT) == LPF_SUCCESS) continue;
}

SPMD(collective) {
    int value = 0;
    lpf_memslot_t slot;
    lpf_coll_t coll;
    OK(lpf_resize_memory_register(ctx, 2));
    OK(lpf_resize_message_queue(ctx, 2 * p));
    SYNC;
    OK(lpf_collectives_init(ctx, s, p, 1, 0, sizeof value, &coll));
    OK(lpf_register_global(ctx, &value, sizeof value, &slot));
    SYNC;
    OK(lpf_broadcast(coll, slot, slot, sizeof value, 0));
    SYNC;
    OK(lpf_collectives_destroy(coll));
}

static void *hooked(void *pid) {
    lpf_init_t init;
    OK(lpf_pthread_initialize((lpf_pid_t)(uintptr_t)pid, 2, &init));
    OK(lpf_hook(init, last_is_slow, LPF_NO_ARGS));
    OK(lpf_pthread_finalize(init));
    return NULL;
}

int main(int argc, char **argv) {
    const char *job = argv[argc - 1];
    lpf_label_superstep("outside any section");
    lpf_label_superstep(NULL);
    puts("main has begun");
    if (strcmp(job, "slow") == 0) OK(lpf_exec(LPF_ROOT, LPF_MAX_P, slow, LPF_NO_ARGS));
    if (strcmp(job, "nested") == 0) OK(lpf_exec(LPF_ROOT, 2, last_starts_a_section, LPF_NO_ARGS));
    if (strcmp(job, "failing") == 0) {
        if (lpf_exec(LPF_ROOT, LPF_MAX_P, late_fault, LPF_NO_ARGS) == LPF_SUCCESS) return 1;
        if (lpf_exec(LPF_ROOT, LPF_MAX_P, deserter, LPF_NO_ARGS) == LPF_SUCCESS) return 1;
        _exit(3);
    }
    if (strcmp(job, "libraries") == 0) {
        pthread_t other;
        OK(lpf_exec(LPF_ROOT, LPF_MAX_P, collective, LPF_NO_ARGS));
        if (pthread_create(&other, NULL, hooked, (void *)1) != 0) return 1;
        hooked(NULL);
        pthread_join(other, NULL);
    }
    return 0;
}
