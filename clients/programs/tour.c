/* Uses each library correctly, on short and long data. An argument names a mistake to make as well. */
#include "check.h"

#include <limits.h>
#include <lpf/bsmp.h>
#include <lpf/bsplib.h>
#include <lpf/collectives.h>
#include <lpf/memory.h>
#include <string.h>

static void sync_all(lpf_t ctx) { OK(lpf_sync(ctx, LPF_SYNC_DEFAULT)); }

static void reserve(lpf_t ctx, lpf_pid_t p) {
    OK(lpf_resize_memory_register(ctx, 8));
    OK(lpf_resize_message_queue(ctx, 8 * p));
    sync_all(ctx);
}

static void transfers(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t size) {
    unsigned char *heap = malloc(size), *block;
    lpf_memslot_t heap_slot, block_slot;
    OK(lpf_alloc(ctx, size, (void **)&block));
    memset(heap, s + 1, size);
    OK(lpf_register_global(ctx, heap, size, &heap_slot));
    OK(lpf_register_global(ctx, block, size, &block_slot));
    sync_all(ctx);
    OK(lpf_put(ctx, heap_slot, 0, (s + 1) % p, block_slot, 0, size, LPF_MSG_DEFAULT));
    sync_all(ctx);
    CHECK(block[size - 1] == (s + p - 1) % p + 1);
    memset(heap, 0, size);
    OK(lpf_get(ctx, (s + 1) % p, block_slot, 0, heap_slot, 0, size, LPF_MSG_DEFAULT));
    sync_all(ctx);
    CHECK(heap[size - 1] == s + 1);
    OK(lpf_deregister(ctx, heap_slot));
    OK(lpf_deregister(ctx, block_slot));
    free(heap);
    OK(lpf_free(ctx, block));
}

static void add(size_t n, const void *from, void *into) {
    for (size_t i = 0; i < n; ++i) ((long double *)into)[i] += ((const long double *)from)[i];
}

static void collective(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t n) {
    long double *array = calloc(n, sizeof *array);
    lpf_memslot_t slot;
    lpf_coll_t coll;
    array[n - 1] = 1;
    OK(lpf_register_global(ctx, array, n * sizeof *array, &slot));
    OK(lpf_collectives_init(ctx, s, p, 1, 0, n * sizeof *array, &coll));
    OK(lpf_allcombine(coll, array, slot, n, sizeof *array, add));
    sync_all(ctx);
    CHECK(array[n - 1] == p);
    OK(lpf_collectives_destroy(coll));
    OK(lpf_deregister(ctx, slot));
    free(array);
}

static void messages(lpf_t ctx, lpf_pid_t s, lpf_pid_t p) {
    lpf_bsmp_t queue;
    lpf_memslot_t slot;
    void *tag, *payload;
    size_t size;
    lpf_pid_t next = (s + 1) % p;
    OK(lpf_register_local(ctx, &next, sizeof next, &slot));
    OK(lpf_bsmp_create(ctx, s, p, sizeof s, sizeof s, 1, &queue));
    OK(lpf_send(queue, next, slot, 0, slot, 0, sizeof s));
    OK(lpf_bsmp_sync(queue, LPF_SYNC_DEFAULT));
    OK(lpf_move(queue, &tag, &payload, &size));
    CHECK(size == sizeof s && !memcmp(tag, &s, size) && !memcmp(payload, &s, size));
    OK(lpf_bsmp_destroy(&queue));
    OK(lpf_deregister(ctx, slot));
}

static void with_bsplib(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    bsplib_t bsp;
    const void *tag, *payload;
    long double received = -1, next = (s + 1) % p;
    OK(bsplib_create(ctx, s, p, 1, 4, &bsp));
    OK(bsplib_push_reg(bsp, &received, sizeof received));
    OK(bsplib_sync(bsp));
    OK(bsplib_hpput(bsp, (s + 1) % p, &next, &received, 0, sizeof next));
    OK(bsplib_send(bsp, (s + 1) % p, NULL, &next, sizeof next));
    OK(bsplib_sync(bsp));
    CHECK(bsplib_hpmove(bsp, &tag, &payload) == sizeof next);
    CHECK(received == s && *(const long double *)payload == s);
    OK(bsplib_destroy(bsp));
}

static void make_mistake(const char *name) {
    volatile int most = INT_MAX;
    char *volatile block = malloc(8);
    if (!strcmp(name, "overrun")) block[8] = 1;
    if (!strcmp(name, "overflow")) most = most + 1;
    free(block);
}

static void tour(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args) {
    if (s == 0) make_mistake(args.input);
    reserve(ctx, p);
    for (size_t size = 1; size < 5000000; size = 31 * size + 2) transfers(ctx, s, p, size);
    collective(ctx, s, p, 1);
    collective(ctx, s, p, 100001);
    messages(ctx, s, p);
    OK(lpf_rehook(ctx, with_bsplib, LPF_NO_ARGS));
    OK(lpf_exec(ctx, 1, with_bsplib, LPF_NO_ARGS));
    if (s == 0) snprintf(args.output, args.output_size, "%u processes", p);
}

int main(int argc, char **argv) {
    /* One buffer may be both input and output. */
    char text[32];
    snprintf(text, sizeof text, "%s", argc > 1 ? argv[1] : "");
    lpf_args_t args = {text, sizeof text, text, sizeof text, NULL, 0};
    OK(lpf_exec(LPF_ROOT, LPF_MAX_P, tour, args));
    puts(text);
    return 0;
}
