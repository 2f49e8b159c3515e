/* Bulk-synchronous message passing on an lpf context. Link with -llpf_hl.
 *
 * An object alternates between two modes, so a round is: send, lpf_bsmp_sync, move, lpf_bsmp_sync.
 * P is the number of processes. "Queue" is the lpf_resize_message_queue reservation that a call needs. */
#ifndef LPF_BSMP_H
#define LPF_BSMP_H

#include <lpf/core.h>

#define _LPF_BMSP_VERSION 201500L /* Misspelled in LPF 1.0, whose programs test this name. */

#ifdef __cplusplus
extern "C" {
#endif

/** Messages are sent in WRITE mode and received in READ mode. */
enum lpf_bsmp_mode { READ, WRITE };

/** A message queue on every process. */
typedef struct lpf_bsmp_buffer *lpf_bsmp_t;

extern const lpf_bsmp_t LPF_INVALID_BSMP;  /**< NULL */
extern const lpf_err_t LPF_ERR_BSMP_FULL;  /**< 777: the message does not fit; the call had no effect. */
extern const lpf_err_t LPF_ERR_BSMP_INVAL; /**< 778: the object cannot take messages. */
extern const size_t LPF_INVALID_SIZE;      /**< SIZE_MAX: there is no message. */

/** Creates an object in WRITE mode on the p processes of ctx, s being the caller. Collective. It syncs once,
 *  and takes up to 4 slots and no queue entries. In one round a process sends, and receives, at most
 *  max_messages messages with buffer_size bytes of payload in all. Every tag has tag_size bytes. On
 *  LPF_ERR_OUT_OF_MEMORY it stores LPF_INVALID_BSMP.
 *
 *  Cost: O(p) + l. */
lpf_err_t lpf_bsmp_create(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t buffer_size, size_t tag_size,
                          size_t max_messages, lpf_bsmp_t *bsmp);

/** Frees the object and its slots, without a sync, and stores LPF_INVALID_BSMP. Collective; never fails.
 *
 *  Cost: O(1). */
lpf_err_t lpf_bsmp_destroy(lpf_bsmp_t *bsmp);

/** In WRITE mode, queues a message to pid. Tag and payload lie in local or global slots and must not change
 *  until the sync. Gives LPF_ERR_BSMP_FULL if the caller's messages to pid would exceed the object's bounds,
 *  and LPF_ERR_BSMP_INVAL if max_messages is 0 or a core call has failed since the last lpf_bsmp_sync.
 *
 *  Queue: 3 on each side. Cost: O(1), and tag, payload and one size_t of the superstep's h. */
lpf_err_t lpf_send(lpf_bsmp_t bsmp, lpf_pid_t pid, lpf_memslot_t tag, size_t tag_offset,
                   lpf_memslot_t payload, size_t payload_offset, size_t payload_size);

/** Makes exactly one lpf_sync and flips the mode. Entering READ delivers the messages, and entering WRITE
 *  drops the unread ones. Collective. A plain lpf_sync leaves the mode alone.
 *
 *  Queue: 2P. Cost: (h + O(P))*g + l. */
lpf_err_t lpf_bsmp_sync(lpf_bsmp_t bsmp, lpf_sync_attr_t hint);

/** lpf_bsmp_sync for num_objects objects of one context, in a single lpf_sync.
 *
 *  Queue: 2P per object. Cost: (h + O(P*num_objects))*g + l. */
lpf_err_t lpf_bsmp_syncall(lpf_bsmp_t *bsmp, size_t num_objects, lpf_sync_attr_t hint);

/** In READ mode, takes one message, in no promised order. The pointers may be unaligned, and are valid until
 *  the mode flips. With no message left it stores NULL, NULL and LPF_INVALID_SIZE. Never fails.
 *
 *  Cost: amortised O(1). */
lpf_err_t lpf_move(lpf_bsmp_t bsmp, void **tag_p, void **payload_p, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
