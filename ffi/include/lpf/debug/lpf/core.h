/* lpf/core.h with the debug layer, which -llpf_debug puts first on the include path.
 *
 * Each primitive becomes a macro that passes on the caller's file and line. A call that breaks a rule prints
 * them, its pid and the rule, and ends the job with exit status 6. */
#ifndef LPF_DEBUG_CORE_H
#define LPF_DEBUG_CORE_H

#include "../../core.h"

#ifdef __cplusplus
extern "C" {
#endif

lpf_err_t lpf_debug_exec(const char *file, int line, lpf_t ctx, lpf_pid_t P, lpf_spmd_t spmd,
                         lpf_args_t args);
lpf_err_t lpf_debug_hook(const char *file, int line, lpf_init_t init, lpf_spmd_t spmd, lpf_args_t args);
lpf_err_t lpf_debug_rehook(const char *file, int line, lpf_t ctx, lpf_spmd_t spmd, lpf_args_t args);
lpf_err_t lpf_debug_register_global(const char *file, int line, lpf_t ctx, void *pointer, size_t size,
                                    lpf_memslot_t *slot);
lpf_err_t lpf_debug_register_local(const char *file, int line, lpf_t ctx, void *pointer, size_t size,
                                   lpf_memslot_t *slot);
lpf_err_t lpf_debug_deregister(const char *file, int line, lpf_t ctx, lpf_memslot_t slot);
lpf_err_t lpf_debug_put(const char *file, int line, lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset,
                        lpf_pid_t dst_pid, lpf_memslot_t dst_slot, size_t dst_offset, size_t size,
                        lpf_msg_attr_t attr);
lpf_err_t lpf_debug_get(const char *file, int line, lpf_t ctx, lpf_pid_t src_pid, lpf_memslot_t src_slot,
                        size_t src_offset, lpf_memslot_t dst_slot, size_t dst_offset, size_t size,
                        lpf_msg_attr_t attr);
lpf_err_t lpf_debug_sync(const char *file, int line, lpf_t ctx, lpf_sync_attr_t attr);
lpf_err_t lpf_debug_probe(const char *file, int line, lpf_t ctx, lpf_machine_t *machine);
lpf_err_t lpf_debug_resize_memory_register(const char *file, int line, lpf_t ctx, size_t max_regs);
lpf_err_t lpf_debug_resize_message_queue(const char *file, int line, lpf_t ctx, size_t max_msgs);
lpf_err_t lpf_debug_abort(const char *file, int line, lpf_t ctx);

/** Behind LPF_DEBUG_AT. lpf_debug_leave returns its argument. */
void lpf_debug_enter(const char *file, int line, const char *call);
int lpf_debug_leave(int result);

/** Defined by liblpf_debug. Naming it makes the linker ask for that library, and keep it. */
void lpf_debug_is_linked(void);
static void (*const lpf_debug_anchor)(void) __attribute__((used)) = lpf_debug_is_linked;

#ifdef __cplusplus
}
#endif

/* Evaluates `expression`, a call of the library function `name`, whose requests and syncs then bear the
 * caller's file and line. */
#define LPF_DEBUG_AT(name, expression) \
    lpf_debug_leave((lpf_debug_enter(__FILE__, __LINE__, name), expression))
#define LPF_DEBUG_CALL(call, ...) LPF_DEBUG_AT(#call, call(__VA_ARGS__))

#define lpf_exec(...) lpf_debug_exec(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_hook(...) lpf_debug_hook(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_rehook(...) lpf_debug_rehook(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_register_global(...) lpf_debug_register_global(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_register_local(...) lpf_debug_register_local(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_deregister(...) lpf_debug_deregister(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_put(...) lpf_debug_put(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_get(...) lpf_debug_get(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_sync(...) lpf_debug_sync(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_probe(...) lpf_debug_probe(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_resize_memory_register(...) lpf_debug_resize_memory_register(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_resize_message_queue(...) lpf_debug_resize_message_queue(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_abort(...) lpf_debug_abort(__FILE__, __LINE__, __VA_ARGS__)

#endif
