/* bsp/bsp.h with the debug layer: calls that queue requests or sync pass on their file and line. */
#ifndef LPF_DEBUG_BSP_H
#define LPF_DEBUG_BSP_H

#include "../../../bsp/bsp.h"
#include <lpf/core.h>

static inline void lpf_debug_no_result(int result) { (void)result; }
#define LPF_DEBUG_BSP(name, expression) lpf_debug_no_result(LPF_DEBUG_AT(name, (expression, 0)))

/* These are the names that the bsp_ macros expand to. */
#define bsplibstd_sync() LPF_DEBUG_BSP("bsp_sync", bsplibstd_sync())
#define bsplibstd_get(...) LPF_DEBUG_BSP("bsp_get", bsplibstd_get(__VA_ARGS__))
#define bsplibstd_hpput(...) LPF_DEBUG_BSP("bsp_hpput", bsplibstd_hpput(__VA_ARGS__))
#define bsplibstd_hpget(...) LPF_DEBUG_BSP("bsp_hpget", bsplibstd_hpget(__VA_ARGS__))
#define bsplibstd_hpsend(...) LPF_DEBUG_BSP("bsp_hpsend", bsplibstd_hpsend(__VA_ARGS__))
#define mcbsp_get(...) LPF_DEBUG_BSP("bsp_get", mcbsp_get(__VA_ARGS__))
#define mcbsp_hpput(...) LPF_DEBUG_BSP("bsp_hpput", mcbsp_hpput(__VA_ARGS__))
#define mcbsp_hpget(...) LPF_DEBUG_BSP("bsp_hpget", mcbsp_hpget(__VA_ARGS__))
#define mcbsp_hpsend(...) LPF_DEBUG_BSP("bsp_hpsend", mcbsp_hpsend(__VA_ARGS__))

#endif
