/* What the suites of lpf/bsplib.h share. */
#include "check.h"

#include <lpf/bsplib.h>

#define BSP(call) CHECK_EQ(call, BSPLIB_SUCCESS)
#define REFUSED(call, error) CHECK_EQ(call, BSPLIB_ERR_##error)

static inline bsplib_t create(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, bool safe, size_t max_hp_regs) {
    bsplib_t b;
    BSP(bsplib_create(ctx, s, p, safe, max_hp_regs, &b));
    return b;
}

/* Each runs the statement after it with a fresh object `b`, whose destruction must succeed. */
#define WITH_OBJECT(safe, max_hp_regs) \
    for (bsplib_t b = create(ctx, s, p, safe, max_hp_regs); b; BSP(bsplib_destroy(b)), b = NULL)
#define IN_SAFE_MODE WITH_OBJECT(true, SIZE_MAX)
#define IN_FAST_MODE WITH_OBJECT(false, SIZE_MAX)
#define IN_BOTH_MODES for (int safe = 0; safe < 2; safe++) WITH_OBJECT(safe, SIZE_MAX)

#define STEP() BSP(bsplib_sync(b))
#define PUSH(variable) BSP(bsplib_push_reg(b, &(variable), sizeof(variable)))
#define POP(address) BSP(bsplib_pop_reg(b, address))
#define CHECK_UNREGISTERED(address) REFUSED(bsplib_put(b, s, &s, address, 0, 1), MEMORY_NOT_REGISTERED)
#define CHECK_QUEUE(messages, bytes) \
    do { \
        size_t queued = 99, accumulated = 99; \
        BSP(bsplib_qsize(b, &queued, &accumulated)); \
        CHECK_EQ(queued, messages); \
        CHECK_EQ(accumulated, bytes); \
    } while (0)
