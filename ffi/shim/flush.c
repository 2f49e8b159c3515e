#include <stdio.h>
#include <stdio_ext.h>

void shim_flush_output(void) {
    /* fflush(NULL) locks every stream, and a thread that waits for input holds the lock of stdin. */
    int locking = __fsetlocking(stdin, FSETLOCKING_BYCALLER);
    fflush(NULL);
    __fsetlocking(stdin, locking);
}
