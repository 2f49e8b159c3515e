/* lpf/collectives.h with the debug layer: calls that queue requests or sync pass on their file and line. */
#ifndef LPF_DEBUG_COLLECTIVES_H
#define LPF_DEBUG_COLLECTIVES_H

#include "../../collectives.h"
#include <lpf/core.h>

#define lpf_collectives_init(...) LPF_DEBUG_CALL(lpf_collectives_init, __VA_ARGS__)
#define lpf_collectives_init_strided(...) LPF_DEBUG_CALL(lpf_collectives_init_strided, __VA_ARGS__)
#define lpf_broadcast(...) LPF_DEBUG_CALL(lpf_broadcast, __VA_ARGS__)
#define lpf_gather(...) LPF_DEBUG_CALL(lpf_gather, __VA_ARGS__)
#define lpf_scatter(...) LPF_DEBUG_CALL(lpf_scatter, __VA_ARGS__)
#define lpf_allgather(...) LPF_DEBUG_CALL(lpf_allgather, __VA_ARGS__)
#define lpf_alltoall(...) LPF_DEBUG_CALL(lpf_alltoall, __VA_ARGS__)
#define lpf_reduce(...) LPF_DEBUG_CALL(lpf_reduce, __VA_ARGS__)
#define lpf_allreduce(...) LPF_DEBUG_CALL(lpf_allreduce, __VA_ARGS__)
#define lpf_combine(...) LPF_DEBUG_CALL(lpf_combine, __VA_ARGS__)
#define lpf_allcombine(...) LPF_DEBUG_CALL(lpf_allcombine, __VA_ARGS__)

#endif
