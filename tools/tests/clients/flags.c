/* Compiles only with the flags that the MulticoreBSP form of BSPlib implies. */
#include <bsp.h>

#if LPF_USE_MCBSP_API != 1
#error "LPF_USE_MCBSP_API is not set"
#endif
