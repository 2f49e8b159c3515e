/* Stable Rust cannot define a variadic function. src/bsp/section.rs exports this one as bsplibstd_abort. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((visibility("hidden"), noreturn)) void shim_bsp_abort(const char *format, ...) {
    /* Not every stream: a thread that waits for input holds the lock of stdin. */
    fflush(stdout);
    va_list values;
    va_start(values, format);
    if (format) vfprintf(stderr, format, values);
    va_end(values);
    fflush(stderr);
    abort();
}
