/* Memory that the engine moves fastest, and that cannot be freed under a transfer. */
#ifndef LPF_MEMORY_H
#define LPF_MEMORY_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Stores the address of size zeroed bytes, aligned to 64, in *memory. Not collective. Register the block
 *  like any other memory. What is not freed is released when the section of ctx ends.
 *
 *  Cost: O(size) at most. */
lpf_err_t lpf_alloc(lpf_t ctx, size_t size, void **memory);

/** Gives back a block that lpf_alloc gave ctx. This is safe at any time: the block stays valid until no live
 *  slot and no queued request covers it. NULL is ignored. An unknown or freed pointer is a fault.
 *
 *  Cost: up to a pass over the live slots. */
lpf_err_t lpf_free(lpf_t ctx, void *memory);

#ifdef __cplusplus
}
#endif

#endif
