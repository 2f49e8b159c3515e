/* BSPlib on an lpf context, with an explicit handle and error codes. Link with -llpf_hl.
 *
 * A call that returns an error has had no effect, prints nothing and leaves the object usable. Any call that
 * allocates may give BSPLIB_ERR_OUT_OF_MEMORY. Below, error names go without their BSPLIB_ERR_ prefix. */
#ifndef LPF_BSPLIB_H
#define LPF_BSPLIB_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One process's BSPlib state. */
typedef struct BSPlib *bsplib_t;

typedef enum bsplib_err {
    BSPLIB_SUCCESS,
    BSPLIB_ERR_OUT_OF_MEMORY,
    BSPLIB_ERR_MEMORY_NOT_REGISTERED,
    BSPLIB_ERR_PUSHREG_MISMATCH,
    BSPLIB_ERR_POPREG_MISMATCH,
    BSPLIB_ERR_TAGSIZE_MISMATCH,
    BSPLIB_ERR_NULL_POINTER,
    BSPLIB_ERR_PID_OUT_OF_RANGE,
    BSPLIB_ERR_MEMORY_ACCESS_OUT_OF_RANGE,
    BSPLIB_ERR_EMPTY_MESSAGE_QUEUE,
    BSPLIB_ERR_FATAL
} bsplib_err_t;

/** Creates the object. Collective; it syncs, and manages the capacities of ctx from then on. A non-zero
 *  safemode checks remote bounds at the call and that pops agree. max_hp_regs caps the unbuffered hp requests
 *  of a superstep; further ones are buffered.
 *
 *  Cost: O(nprocs) + O(1)*l. */
bsplib_err_t bsplib_create(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, int safemode, size_t max_hp_regs,
                           bsplib_t *bsplib);

/** Frees the object with its queued requests, registrations and messages. Collective. If a peer syncs
 *  instead, that sync and every destroy give FATAL.
 *
 *  Cost: l. */
bsplib_err_t bsplib_destroy(bsplib_t b);

/** Seconds since bsplib_create; positive and strictly increasing. Cost: O(1). */
double bsplib_time(bsplib_t b);
/** The number of processes. Cost: O(1). */
lpf_pid_t bsplib_nprocs(bsplib_t b);
/** The caller's process id. Cost: O(1). */
lpf_pid_t bsplib_pid(bsplib_t b);

/** Ends the superstep. Collective. Gets read, gets land, puts land, the new messages replace the old, pops
 *  apply and pushes apply, in that order. If the processes disagree on pushes, pops or the tag size, all get
 *  the same MISMATCH error and nothing is delivered.
 *
 *  Cost: h*g + l. */
bsplib_err_t bsplib_sync(bsplib_t b);

/** Registers size bytes at ident, from the next sync on. The n-th pushes of all processes form one
 *  registration, which each names by its own ident. Pushes of one address stack up, and the newest governs.
 *  NULL is valid with size 0.
 *
 *  Cost: amortised O(1); in safe mode also O(nprocs) bytes of h. */
bsplib_err_t bsplib_push_reg(bsplib_t b, const void *ident, size_t size);

/** Removes the newest registration of ident when the next sync ends. With no active one left it cancels a
 *  push of this superstep. NULL matches whichever registration the others name. Collective.
 *
 *  Cost: amortised O(1). */
bsplib_err_t bsplib_pop_reg(bsplib_t b, const void *ident);

/** Copies nbytes from src now, and at the sync stores them at offset in dst_pid's area of the registration
 *  dst. 0 bytes always succeed. Errors, in order: NULL_POINTER, MEMORY_NOT_REGISTERED, PID_OUT_OF_RANGE and,
 *  in safe mode, MEMORY_ACCESS_OUT_OF_RANGE.
 *
 *  Cost: O(nbytes), and nbytes of h. */
bsplib_err_t bsplib_put(bsplib_t b, lpf_pid_t dst_pid, const void *src, void *dst, size_t offset,
                        size_t nbytes);

/** bsplib_put without the copy: leave both ranges alone until the sync ends. Cost: O(1), and nbytes of h. */
bsplib_err_t bsplib_hpput(bsplib_t b, lpf_pid_t dst_pid, const void *src, void *dst, size_t offset,
                          size_t nbytes);

/** At the sync, copies nbytes from offset in src_pid's area of the registration src to dst, seeing no write
 *  of that sync. Errors are those of bsplib_put.
 *
 *  Cost: O(1), and nbytes of h. */
bsplib_err_t bsplib_get(bsplib_t b, lpf_pid_t src_pid, const void *src, size_t offset, void *dst,
                        size_t nbytes);

/** bsplib_get at any moment until the sync ends: leave both ranges alone. Cost: O(1), and nbytes of h. */
bsplib_err_t bsplib_hpget(bsplib_t b, lpf_pid_t src_pid, const void *src, size_t offset, void *dst,
                          size_t nbytes);

/** Sets the tag size for sends after the next sync, and returns the one in force now, at first 0.
 *  Collective. Cost: O(1). */
size_t bsplib_set_tagsize(bsplib_t b, size_t tagsize);

/** Copies tag and payload now, and delivers them at the sync. Errors: NULL_POINTER, PID_OUT_OF_RANGE.
 *
 *  Cost: O(nbytes), and tag and payload of h. */
bsplib_err_t bsplib_send(bsplib_t b, lpf_pid_t dst_pid, const void *tag, const void *payload, size_t nbytes);

/** bsplib_send that copies only the tag: leave the payload alone until the sync ends.
 *
 *  Cost: O(1), and tag and payload of h. */
bsplib_err_t bsplib_hpsend(bsplib_t b, lpf_pid_t dst_pid, const void *tag, const void *payload,
                           size_t nbytes);

/** Counts the unread messages and their payload bytes. Either pointer may be NULL. Cost: O(1). */
bsplib_err_t bsplib_qsize(bsplib_t b, size_t *nmessages, size_t *accum_bytes);

/** Copies the first message's tag and stores its payload size in *status, or SIZE_MAX if there is none. The
 *  message stays. Either pointer may be NULL. Cost: O(tag size). */
bsplib_err_t bsplib_get_tag(bsplib_t b, size_t *status, void *tag);

/** Takes the first message and copies at most reception_bytes of its payload. Errors: EMPTY_MESSAGE_QUEUE,
 *  NULL_POINTER. Cost: O(bytes copied). */
bsplib_err_t bsplib_move(bsplib_t b, void *payload, size_t reception_bytes);

/** Takes the first message and returns its payload size, or SIZE_MAX if there is none. The pointers are
 *  valid until the next sync; an empty tag is NULL. Cost: O(1). */
size_t bsplib_hpmove(bsplib_t b, const void **tag_ptr, const void **payload_ptr);

#ifdef __cplusplus
}
#endif

#endif
