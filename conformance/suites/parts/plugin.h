#include "check.h"

/* Passes a ring and stores p in the output. */
void plugin_section(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_args_t args);
/* Stores 42. */
void plugin_answer(int *answer);
/* Static functions of the library. The first does the same as plugin_section, and the second stores 43. */
lpf_spmd_t plugin_hidden_section(void);
lpf_func_t plugin_hidden_answer(void);
