/* Standard BSPlib. Link with -lbsplib, or with -lmcbsp for the unsigned types of MulticoreBSP.
 *
 * Each call has the meaning and the cost of its namesake in lpf/bsplib.h. Any error, a negative number
 * included, prints the call's name and aborts the job. */
#ifndef LPF_BSP_H
#define LPF_BSP_H

#include <stddef.h>

#if defined(LPF_USE_MCBSP_API) && LPF_USE_MCBSP_API
#define LPF_BSP_NAME(call) mcbsp_##call
typedef unsigned bsp_pid_t;
typedef unsigned bsp_nprocs_t;
typedef size_t bsp_size_t;
/** What bsp_get_tag and bsp_hpmove give when there is no message. */
static const bsp_size_t bsp_size_unavailable __attribute__((unused)) = (bsp_size_t)-1;
#define mcbsp_enable_checkpointing()
#define mcbsp_disable_checkpointing()
#else
#define LPF_BSP_NAME(call) bsplibstd_##call
typedef int bsp_pid_t;
typedef int bsp_nprocs_t;
typedef int bsp_size_t;
#endif

/* bsp_begin(n) runs the function that holds it, from its top, on up to n processes. The process that started
 * them then goes on after bsp_end(), which must be in the same function. Cost: that of lpf_exec. */
#ifdef __cplusplus
/* C++ forbids a jump past an initialisation, so here the two enclose a block. Its objects are destroyed while
 * they can still call BSPlib. */
#define bsp_begin(maxprocs) if (!bsplibstd_spawn(maxprocs)) { { (void)0
#define bsp_end() } bsplibstd_end(); } (void)0
#else
/* The jump is a computed one, which GCC lets pass the declaration of a variable-length array. */
#define bsp_begin(maxprocs) __extension__({ if (bsplibstd_spawn(maxprocs)) goto *&&bsplibstd_ended; })
#define bsp_end() do { bsplibstd_end(); bsplibstd_ended: __attribute__((unused)); } while (0)
#endif

#define bsp_init bsplibstd_init
#define bsp_abort bsplibstd_abort
#define bsp_time bsplibstd_time
#define bsp_sync bsplibstd_sync
#define bsp_pop_reg bsplibstd_pop_reg
#define bsp_nprocs LPF_BSP_NAME(nprocs)
#define bsp_pid LPF_BSP_NAME(pid)
#define bsp_push_reg LPF_BSP_NAME(push_reg)
#define bsp_put LPF_BSP_NAME(put)
#define bsp_hpput LPF_BSP_NAME(hpput)
#define bsp_get LPF_BSP_NAME(get)
#define bsp_hpget LPF_BSP_NAME(hpget)
#define bsp_set_tagsize LPF_BSP_NAME(set_tagsize)
#define bsp_send LPF_BSP_NAME(send)
#define bsp_hpsend LPF_BSP_NAME(hpsend)
#define bsp_qsize LPF_BSP_NAME(qsize)
#define bsp_get_tag LPF_BSP_NAME(get_tag)
#define bsp_move LPF_BSP_NAME(move)
#define bsp_hpmove LPF_BSP_NAME(hpmove)

#ifdef __cplusplus
extern "C" {
#endif

/** Names the function that holds the next bsp_begin. Without this call it is main. */
void bsplibstd_init(void (*spmd_part)(void), int argc, char *argv[]);
/** Behind bsp_begin: 1 in the starting process, once the section is over, and 0 inside the section. */
int bsplibstd_spawn(unsigned maxprocs);
/** Behind bsp_end. */
void bsplibstd_end(void);
/** Prints to standard error, like printf, and ends the job with SIGABRT. */
void bsplibstd_abort(const char *format, ...) __attribute__((noreturn));
/** Seconds since bsp_begin. */
double bsplibstd_time(void);
/** Ends the superstep. */
void bsplibstd_sync(void);
/** The processes in this section; outside a section, those in the job. */
int bsplibstd_nprocs(void);
/** The caller's process id. */
int bsplibstd_pid(void);
/** Registers an area, from the next sync on. */
void bsplibstd_push_reg(const void *ident, int size);
/** Removes the newest registration of ident when the next sync ends. */
void bsplibstd_pop_reg(const void *ident);
/** Copies src now, and stores it in a peer's registered area at the sync. */
void bsplibstd_put(int pid, const void *src, void *dst, int offset, int nbytes);
/** bsp_put without the copy. */
void bsplibstd_hpput(int pid, const void *src, void *dst, int offset, int nbytes);
/** Reads a peer's registered area at the sync, before any put lands. */
void bsplibstd_get(int pid, const void *src, int offset, void *dst, int nbytes);
/** bsp_get at any moment until the sync ends. */
void bsplibstd_hpget(int pid, const void *src, int offset, void *dst, int nbytes);
/** Takes the tag size for after the next sync from *tag_nbytes, and stores the current one there. */
void bsplibstd_set_tagsize(int *tag_nbytes);
/** Copies a message now, and delivers it at the sync. */
void bsplibstd_send(int pid, const void *tag, const void *payload, int payload_nbytes);
/** bsp_send that copies only the tag. */
void bsplibstd_hpsend(int pid, const void *tag, const void *payload, int payload_nbytes);
/** Counts the unread messages and their payload bytes. */
void bsplibstd_qsize(int *nmessages, int *accum_nbytes);
/** Copies the first message's tag and stores its payload size in *status, or -1 if there is none. */
void bsplibstd_get_tag(int *status, void *tag);
/** Takes the first message and copies at most reception_bytes of its payload. */
void bsplibstd_move(void *payload, int reception_bytes);
/** Takes the first message in place and returns its payload size, or -1 if there is none. */
int bsplibstd_hpmove(const void **tag_ptr, const void **payload_ptr);

/* The same calls with the types of MulticoreBSP. */
unsigned mcbsp_nprocs(void);
unsigned mcbsp_pid(void);
void mcbsp_push_reg(const void *ident, size_t size);
void mcbsp_put(unsigned pid, const void *src, void *dst, size_t offset, size_t nbytes);
void mcbsp_hpput(unsigned pid, const void *src, void *dst, size_t offset, size_t nbytes);
void mcbsp_get(unsigned pid, const void *src, size_t offset, void *dst, size_t nbytes);
void mcbsp_hpget(unsigned pid, const void *src, size_t offset, void *dst, size_t nbytes);
void mcbsp_set_tagsize(size_t *tag_nbytes);
void mcbsp_send(unsigned pid, const void *tag, const void *payload, size_t payload_nbytes);
void mcbsp_hpsend(unsigned pid, const void *tag, const void *payload, size_t payload_nbytes);
void mcbsp_qsize(unsigned *nmessages, size_t *accum_nbytes);
void mcbsp_get_tag(size_t *status, void *tag);
void mcbsp_move(void *payload, size_t reception_bytes);
size_t mcbsp_hpmove(void **tag_ptr, void **payload_ptr);

#ifdef __cplusplus
}
#endif

#endif
