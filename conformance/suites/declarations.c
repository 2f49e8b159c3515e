/* The types and constants that programs written for LPF 1.0 rely on. */
//! procs: 1
//! flags: -llpf_hl
#include "check.h"

#include <limits.h>
#include <lpf/collectives.h>

#define SAME_TYPE(a, b) _Static_assert(__builtin_types_compatible_p(a, b), #a " is " #b)

SAME_TYPE(lpf_t, void *);
SAME_TYPE(lpf_init_t, void *);
SAME_TYPE(lpf_pid_t, unsigned);
SAME_TYPE(lpf_memslot_t, size_t);
SAME_TYPE(lpf_err_t, int);
SAME_TYPE(lpf_sync_attr_t, int);
SAME_TYPE(lpf_msg_attr_t, int);
_Static_assert(_LPF_VERSION == 202000L && _LPF_INCLUSIVE_MEMORY == 202000L, "core versions");
_Static_assert(_LPF_COLLECTIVES_VERSION == 201500L, "collectives version");

MAIN_CASE(scalar_constants) {
    CHECK_EQ(LPF_SUCCESS, 0);
    CHECK_EQ(LPF_ERR_OUT_OF_MEMORY, 1);
    CHECK_EQ(LPF_ERR_FATAL, 2);
    CHECK_EQ(LPF_MAX_P, UINT_MAX);
    CHECK_EQ(LPF_INVALID_MEMSLOT, SIZE_MAX);
    CHECK_EQ(LPF_SYNC_DEFAULT, 0);
    CHECK_EQ(LPF_MSG_DEFAULT, 0);
    CHECK(LPF_NONE == NULL && LPF_INIT_NONE == NULL && LPF_ROOT != NULL);
}

MAIN_CASE(empty_structures) {
    lpf_args_t args = LPF_NO_ARGS;
    CHECK(!args.input && !args.input_size && !args.output && !args.output_size && !args.f_symbols &&
          !args.f_size);
    lpf_machine_t machine = LPF_INVALID_MACHINE;
    CHECK(!machine.p && !machine.free_p && !machine.g && !machine.l);
    lpf_coll_t coll = LPF_INVALID_COLL;
    CHECK(!coll.ctx && !coll.inv_translate && !coll.translate && !coll.buffer && !coll.slot && !coll.P &&
          !coll.s);
}
