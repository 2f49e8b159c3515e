/* lpf/bsplib.h with the debug layer: calls that queue requests or sync pass on their file and line. */
#ifndef LPF_DEBUG_BSPLIB_H
#define LPF_DEBUG_BSPLIB_H

#include "../../bsplib.h"
#include <lpf/core.h>

static inline bsplib_err_t lpf_debug_bsplib_result(int result) { return (bsplib_err_t)result; }
#define LPF_DEBUG_BSPLIB(call, ...) lpf_debug_bsplib_result(LPF_DEBUG_CALL(call, __VA_ARGS__))

#define bsplib_create(...) LPF_DEBUG_BSPLIB(bsplib_create, __VA_ARGS__)
#define bsplib_sync(...) LPF_DEBUG_BSPLIB(bsplib_sync, __VA_ARGS__)
#define bsplib_get(...) LPF_DEBUG_BSPLIB(bsplib_get, __VA_ARGS__)
#define bsplib_hpput(...) LPF_DEBUG_BSPLIB(bsplib_hpput, __VA_ARGS__)
#define bsplib_hpget(...) LPF_DEBUG_BSPLIB(bsplib_hpget, __VA_ARGS__)
#define bsplib_hpsend(...) LPF_DEBUG_BSPLIB(bsplib_hpsend, __VA_ARGS__)

#endif
