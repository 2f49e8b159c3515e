/* Ending the whole job from one process. */
#ifndef LPF_ABORT_H
#define LPF_ABORT_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** 2 on every engine: lpf_abort ends the whole job, not only the section. */
extern const int LPF_HAS_ABORT;

/** Ends the job with exit status 6, running no atexit handlers or destructors. It is not collective and does
 *  not return. The parentheses keep the debug layer's macro of this name away from the declaration. */
lpf_err_t (lpf_abort)(lpf_t ctx);

#ifdef __cplusplus
}
#endif

#endif
