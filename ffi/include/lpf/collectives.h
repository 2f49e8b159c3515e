/* Collectives on a whole context or on a strided group of its processes. Link with -llpf_hl.
 *
 * Every member makes the same call with the same size, num and root. A result is there after the CALLER'S
 * NEXT lpf_sync, whose l the costs below leave out. An inner sync also completes what the caller had queued.
 * No call registers a slot, and a size of 0 moves nothing.
 *
 * P is the number of members. Block k of an area is its bytes [k*size, (k+1)*size), k being a member's rank.
 * "Queue" is the lpf_resize_message_queue reservation that a call needs.
 *
 * On a group, root is a pid of the context, not a rank, and only members call. The other processes must
 * match the inner syncs, whose number is therefore fixed: none in broadcast, gather, scatter, allgather and
 * alltoall, and exactly one in reduce, allreduce, combine and allcombine. Disjoint groups can so share
 * their supersteps. On a whole context the number may depend on the size.
 *
 * Reductions fold in pid order, so the operator need not commute and every process gets the same bits. */
#ifndef LPF_COLLECTIVES_H
#define LPF_COLLECTIVES_H

#include <lpf/core.h>
#include <stdbool.h>

#define _LPF_COLLECTIVES_VERSION 201500L

#ifdef __cplusplus
extern "C" {
#endif

/** The processes that take part in collectives. Pass it by value. */
typedef struct lpf_coll {
    lpf_t ctx;
    lpf_pid_t *inv_translate; /**< Rank by pid in a group; NULL on a whole context. */
    lpf_pid_t *translate;     /**< Pid by rank in a group; NULL on a whole context. */
    void *buffer;             /**< Private. */
    lpf_memslot_t slot;       /**< Private. */
    lpf_pid_t P;              /**< The number of members. */
    lpf_pid_t s;              /**< The caller's rank, or LPF_MAX_P if it is no member. */
} lpf_coll_t;

/** Folds the n elements of array, left to right, into *value. n may be 0. The two never overlap. */
typedef void (*lpf_reducer_t)(size_t n, const void *array, void *value);
/** Folds combine[i] into into[i] for each i < n. It may be given a piece of the arrays at a time. */
typedef void (*lpf_combiner_t)(size_t n, const void *combine, void *into);

extern const lpf_coll_t LPF_INVALID_COLL; /**< All fields zero. */

/** Creates an object for all p processes of ctx, s being the caller. Collective. It always syncs once, takes
 *  at most one slot and no queue entries, and resizes nothing.
 *
 *  max_calls bounds the calls per superstep, max_elem_size the size of reduce and allreduce, and
 *  max_byte_size one block of the other calls, or the whole array of combine and allcombine. Bounds that
 *  cannot be met give LPF_ERR_OUT_OF_MEMORY.
 *
 *  Cost: l. */
lpf_err_t lpf_collectives_init(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t max_calls, size_t max_elem_size,
                               size_t max_byte_size, lpf_coll_t *coll);

/** The same for the group lo, lo + str, ... below hi, where lo <= hi <= p and str >= 1. All p processes
 *  call it, and later lpf_collectives_destroy, members or not.
 *
 *  Cost: O(p) + l. */
lpf_err_t lpf_collectives_init_strided(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_pid_t lo, lpf_pid_t hi,
                                       lpf_pid_t str, size_t max_calls, size_t max_elem_size,
                                       size_t max_byte_size, lpf_coll_t *coll);

/** The context that coll was created on. Cost: O(1). */
lpf_t lpf_collectives_get_context(lpf_coll_t coll);

/** Frees coll and its slot at once, without a sync. Collective, in the same order everywhere. Cost: O(1). */
lpf_err_t lpf_collectives_destroy(lpf_coll_t coll);

/** Copies size bytes from root's src (global) to everyone else's dst (local or global, possibly src). The
 *  root's dst is not used.
 *
 *  Queue: max(P + 1, 2P - 3). Cost: (P-1)*size*g. On a whole context a large broadcast may make one inner
 *  sync, for 2*size*g + l. */
lpf_err_t lpf_broadcast(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size, lpf_pid_t root);

/** Copies size bytes from member k's src (local or global) to block k of root's dst (global, possibly src).
 *  The root's own block keeps its value, and its src is not used.
 *
 *  Queue: P - 1. Cost: (P-1)*size*g. */
lpf_err_t lpf_gather(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size, lpf_pid_t root);

/** Copies block k of root's src (global) to member k's dst (local or global, possibly src). The root's dst
 *  is not used.
 *
 *  Queue: P - 1. Cost: (P-1)*size*g. */
lpf_err_t lpf_scatter(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size, lpf_pid_t root);

/** Copies size bytes from member k's src (local or global) to block k of everyone's dst (global). With
 *  exclude_myself the caller's own block keeps its value, and src may be a second slot over that block.
 *
 *  Queue: 2P. Cost: P*size*g. */
lpf_err_t lpf_allgather(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                        bool exclude_myself);

/** Copies block j of member k's src to block k of member j's dst, for j != k. Both slots are global, and
 *  their areas are disjoint.
 *
 *  Queue: 2P - 2. Cost: (P-1)*size*g. */
lpf_err_t lpf_alltoall(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size);

/** Folds everyone's element of size bytes into root's, and leaves the others' alone. element_slot is global
 *  and starts at element.
 *
 *  Queue: P - 1. Cost: (P-1)*size*g + l, and P - 1 folds. */
lpf_err_t lpf_reduce(lpf_coll_t coll, void *__restrict element, lpf_memslot_t element_slot, size_t size,
                     lpf_reducer_t reducer, lpf_pid_t root);

/** Like lpf_reduce, with the result on every member.
 *
 *  Queue: 2P - 2. Cost: (P-1)*size*g + l, and P - 1 folds. */
lpf_err_t lpf_allreduce(lpf_coll_t coll, void *__restrict element, lpf_memslot_t element_slot, size_t size,
                        lpf_reducer_t reducer);

/** Folds everyone's array of num elements of size bytes, element by element, into root's. The others' arrays
 *  are undefined afterwards. slot is global and starts at array.
 *
 *  Queue: 2P. Cost: (P-1)*num*size*g + l. A long array is split over the members, for
 *  2*num*size*g + l, and on a whole context at most one more l for each MiB. */
lpf_err_t lpf_combine(lpf_coll_t coll, void *__restrict array, lpf_memslot_t slot, size_t num, size_t size,
                      lpf_combiner_t combiner, lpf_pid_t root);

/** Like lpf_combine, at the same cost, with the result on every member. */
lpf_err_t lpf_allcombine(lpf_coll_t coll, void *__restrict array, lpf_memslot_t slot, size_t num, size_t size,
                         lpf_combiner_t combiner);

#ifdef __cplusplus
}
#endif

#endif
