/* lpf/bsmp.h with the debug layer: calls that queue requests or sync pass on their file and line. */
#ifndef LPF_DEBUG_BSMP_H
#define LPF_DEBUG_BSMP_H

#include "../../bsmp.h"
#include <lpf/core.h>

#define lpf_bsmp_create(...) LPF_DEBUG_CALL(lpf_bsmp_create, __VA_ARGS__)
#define lpf_send(...) LPF_DEBUG_CALL(lpf_send, __VA_ARGS__)
#define lpf_bsmp_sync(...) LPF_DEBUG_CALL(lpf_bsmp_sync, __VA_ARGS__)
#define lpf_bsmp_syncall(...) LPF_DEBUG_CALL(lpf_bsmp_syncall, __VA_ARGS__)

#endif
