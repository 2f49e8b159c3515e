/* Stable Rust cannot call setjmp. src/bsp/exit.rs says what these are for. */
#include <setjmp.h>

#pragma GCC visibility push(hidden)

void shim_call_with_way_back(void (*body)(void *way_back, void *data), void *data) {
    jmp_buf way_back;
    if (setjmp(way_back) == 0) body(way_back, data);
}

_Noreturn void shim_go_back(void *way_back) { longjmp(way_back, 1); }
