/* The core of lpf: sections, memory slots, one-sided requests and supersteps.
 *
 * A section runs one function on p processes. Each registers memory as slots, queues puts and gets, and
 * calls lpf_sync, which carries them out and ends the superstep. A superstep in which no process sends or
 * receives more than h bytes costs h*g + l; lpf_probe gives g and l. A cost that mentions neither is local
 * work. A call that is "collective" must be made by every process of the context.
 *
 * Misuse is an error in every build. The call that finds it writes one line to standard error, which names
 * the process, superstep, call, slot and range, and returns LPF_ERR_FATAL. So do every process's syncs,
 * from this one or the next, and so does the call that started the section. The context of that caller
 * stays usable. On LPF_ROOT the sync that reports a fault also clears it. */
#ifndef LPF_CORE_H
#define LPF_CORE_H

#include <stddef.h>

#define _LPF_VERSION 202000L
#define _LPF_INCLUSIVE_MEMORY 202000L

#ifdef __cplusplus
extern "C" {
#endif

/** One process's view of a section. Only one thread at a time may use it. */
typedef void *lpf_t;
/** Existing threads or processes, joined for lpf_hook by lpf/pthread.h or lpf/mpi.h. */
typedef void *lpf_init_t;
/** A process id, or a number of processes. */
typedef unsigned lpf_pid_t;
/** The name of a registered memory area. */
typedef size_t lpf_memslot_t;
/** LPF_SUCCESS, LPF_ERR_OUT_OF_MEMORY or LPF_ERR_FATAL. */
typedef int lpf_err_t;
/** Attributes of a sync. Pass LPF_SYNC_DEFAULT. */
typedef int lpf_sync_attr_t;
/** Attributes of a request. Pass LPF_MSG_DEFAULT. */
typedef int lpf_msg_attr_t;

#if defined(__GNUC__) && !defined(__cplusplus)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#endif
/** Any function. Cast it back to its real type to call it. */
typedef void (*lpf_func_t)();
#if defined(__GNUC__) && !defined(__cplusplus)
#pragma GCC diagnostic pop
#endif

/** What a section starts with. Sizes are in bytes, except f_size, which counts functions. */
typedef struct lpf_args {
    const void *input;
    size_t input_size;
    void *output;
    size_t output_size;
    const lpf_func_t *f_symbols;
    size_t f_size;
} lpf_args_t;

/** The machine as lpf_probe describes it. */
typedef struct lpf_machine {
    lpf_pid_t p;      /**< Processes in the whole job. */
    lpf_pid_t free_p; /**< Processes that an lpf_exec from this context can have. */
    /** Seconds per byte among p processes whose requests have at least min_msg_size bytes. */
    double (*g)(lpf_pid_t p, size_t min_msg_size, lpf_sync_attr_t attr);
    /** Seconds per sync, under the same conditions. */
    double (*l)(lpf_pid_t p, size_t min_msg_size, lpf_sync_attr_t attr);
} lpf_machine_t;

/** The body of a section. It may return at any point; a peer that syncs after that gets LPF_ERR_FATAL.
 *  Queued requests are dropped and slots may stay registered. A C++ exception that leaves it fails the
 *  section. */
typedef void (*lpf_spmd_t)(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args);

extern const lpf_err_t LPF_SUCCESS;           /**< 0 */
extern const lpf_err_t LPF_ERR_OUT_OF_MEMORY; /**< 1: the call had no effect. */
extern const lpf_err_t LPF_ERR_FATAL;         /**< 2: the context has failed. */

extern const lpf_pid_t LPF_MAX_P;               /**< Asks lpf_exec for every free process. */
extern const lpf_memslot_t LPF_INVALID_MEMSLOT; /**< Never the name of an area. */
extern const lpf_t LPF_NONE;                    /**< No context. */
extern const lpf_init_t LPF_INIT_NONE;          /**< No group of threads or processes. */
extern const lpf_sync_attr_t LPF_SYNC_DEFAULT;
extern const lpf_msg_attr_t LPF_MSG_DEFAULT;
extern const lpf_args_t LPF_NO_ARGS;            /**< All fields zero. */
extern const lpf_machine_t LPF_INVALID_MACHINE; /**< All fields zero. */

/** The context of main: a complete one, of one process. It also works in atexit handlers and static
 *  destructors. */
extern const lpf_t LPF_ROOT;

/** Runs spmd on min(P, free_p) processes, P > 0, and returns when all have left it.
 *
 *  The caller becomes process 0 and gets args.input and args.output by address. The others get NULL and
 *  size 0, and may have address spaces of their own. All get args.f_symbols, translated. These and spmd may
 *  be static or come from a shared library. The caller's free_p is divided evenly among the new processes.
 *
 *  Cost: O(args.f_size)*g + O(1)*l, plus starting threads, plus spmd. */
lpf_err_t lpf_exec(lpf_t ctx, lpf_pid_t P, lpf_spmd_t spmd, lpf_args_t args);

/** Runs spmd on the threads or processes of init, each with its own args and a free_p of 1. Collective.
 *
 *  Cost: O(1)*l plus spmd. */
lpf_err_t lpf_hook(lpf_init_t init, lpf_spmd_t spmd, lpf_args_t args);

/** Runs spmd on the same processes in a fresh context, each with its own args. Collective. The slots and
 *  queued requests of ctx wait, untouched, until it returns.
 *
 *  Cost: O(1)*l plus spmd. */
lpf_err_t lpf_rehook(lpf_t ctx, lpf_spmd_t spmd, lpf_args_t args);

/** Registers an area that peers can name too. Collective: in the same superstep and order everywhere, each
 *  process with its own pointer and size. *slot gets the same value on all.
 *
 *  Areas may overlap, and NULL with size 0 is valid. Only the bytes that requests name are ever touched.
 *  The slot works at once, though the debug layer demands a sync first.
 *
 *  Cost: amortised O(1). */
lpf_err_t lpf_register_global(lpf_t ctx, void *pointer, size_t size, lpf_memslot_t *slot);

/** Registers an area for the caller's side of its own requests. It works at once.
 *
 *  Cost: amortised O(1). */
lpf_err_t lpf_register_local(lpf_t ctx, void *pointer, size_t size, lpf_memslot_t *slot);

/** Ends a slot; collective, like its registration, if it is global. The memory may be freed as soon as this
 *  returns: a queued put that reads the slot is copied out and still arrives. A request that would write to
 *  the slot, or a peer's get from it, fails the sync.
 *
 *  Cost: O(1) if no request is queued; otherwise up to a pass over the queue, plus the bytes copied out. */
lpf_err_t lpf_deregister(lpf_t ctx, lpf_memslot_t slot);

/** Queues a copy of size bytes to the global slot dst_slot of process dst_pid. The source is read in the
 *  next lpf_sync, not now. With size 0 nothing happens, whatever the slots and offsets.
 *
 *  Cost: amortised O(1), and size bytes of the superstep's h. */
lpf_err_t lpf_put(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                  lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr);

/** Queues a copy of size bytes from the global slot src_slot of process src_pid. Otherwise like lpf_put.
 *
 *  Cost: amortised O(1), and size bytes of the superstep's h. */
lpf_err_t lpf_get(lpf_t ctx, lpf_pid_t src_pid, lpf_memslot_t src_slot, size_t src_offset,
                  lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr);

/** Carries out all queued requests and ends the superstep. Collective, and a barrier. On return the caller
 *  has all its data and no peer reads its memory.
 *
 *  Overlapping requests have one outcome on every engine. Each source is read as it was when its owner
 *  entered the sync. A process's own gets land first, in the order issued. Puts land next, by ascending
 *  source pid and then in the order issued. The last write wins.
 *
 *  Cost: h*g + l. */
lpf_err_t lpf_sync(lpf_t ctx, lpf_sync_attr_t attr);

/** Describes the machine. g and l give the same bits on every process: 0, unless the job was started with
 *  `lpfrun -probe SECONDS`.
 *
 *  Cost: O(1). */
lpf_err_t lpf_probe(lpf_t ctx, lpf_machine_t *machine);

/** Reserves room for max_regs live slots, from the next sync on. A context starts with 0. Shrinking always
 *  succeeds and keeps live slots. Past the reservation the table grows, and only the debug layer objects.
 *
 *  Cost: O(max_regs). */
lpf_err_t lpf_resize_memory_register(lpf_t ctx, size_t max_regs);

/** Reserves room for max_msgs requests per superstep: those that the caller issues plus those aimed at it.
 *  Otherwise like lpf_resize_memory_register.
 *
 *  Cost: O(max_msgs). */
lpf_err_t lpf_resize_message_queue(lpf_t ctx, size_t max_msgs);

/** The text of the first fault of ctx, or of the last failed section started from it; NULL if there was
 *  none. The text belongs to ctx and is valid until the next call on it.
 *
 *  Cost: O(1). */
const char *lpf_last_error(lpf_t ctx);

#ifdef __cplusplus
}
#endif

#endif
