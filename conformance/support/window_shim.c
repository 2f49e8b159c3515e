/* Preloaded in front of MPI, it ends a process that gives back memory which a window, an attachment or an open
 * request still covers. It does not rely on any MPI noticing that. */
#define _GNU_SOURCE
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_USES = 1 << 16, STATUS = 97 };
enum kind { WINDOW, ATTACHMENT, REQUEST, KINDS };

static struct use {
    enum kind kind;
    uintptr_t handle, start, end;
    const char *call;
} uses[MOST_USES];
static size_t use_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* How many of each kind there have been, so that a test can tell that the library's calls come by here. */
size_t window_shim_seen[KINDS];

static int track(int code, enum kind kind, uintptr_t handle, const void *start, size_t size, const char *call) {
    if (code != MPI_SUCCESS || size == 0) return code;
    pthread_mutex_lock(&lock);
    if (use_count == MOST_USES) abort();
    uses[use_count++] = (struct use){kind, handle, (uintptr_t)start, (uintptr_t)start + size, call};
    window_shim_seen[kind]++;
    pthread_mutex_unlock(&lock);
    return code;
}

/* With a null start, all uses of the handle. Requests that were complete from the start may share one. */
static void forget(enum kind kind, uintptr_t handle, const void *start) {
    pthread_mutex_lock(&lock);
    for (size_t i = use_count; i-- > 0;)
        if (uses[i].kind == kind && uses[i].handle == handle && (!start || uses[i].start == (uintptr_t)start))
            uses[i] = uses[--use_count];
    pthread_mutex_unlock(&lock);
}

static void check(const char *how, const void *memory, size_t size) {
    const char *call = NULL;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < use_count; i++)
        if (uses[i].start < (uintptr_t)memory + size && (uintptr_t)memory < uses[i].end) call = uses[i].call;
    pthread_mutex_unlock(&lock);
    if (!call) return;
    dprintf(STDERR_FILENO, "window shim: %s of %zu bytes at %p beneath %s\n", how, size, memory, call);
    _exit(STATUS);
}

void __libc_free(void *memory);
void *__libc_realloc(void *memory, size_t size);

void free(void *memory) {
    if (memory) check("free", memory, malloc_usable_size(memory));
    __libc_free(memory);
}

void *realloc(void *memory, size_t size) {
    if (memory) check("realloc", memory, malloc_usable_size(memory));
    return __libc_realloc(memory, size);
}

int munmap(void *memory, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    check("munmap", memory, (size + page - 1) / page * page);
    return (int)syscall(SYS_munmap, memory, size);
}

void *mremap(void *memory, size_t size, size_t new_size, int flags, ...) {
    check("mremap", memory, size);
    va_list rest;
    va_start(rest, flags);
    void *target = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    return (void *)syscall(SYS_mremap, memory, size, new_size, flags, target);
}

int MPI_Win_create(void *base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win *win) {
    int code = PMPI_Win_create(base, size, unit, info, comm, win);
    return track(code, WINDOW, (uintptr_t)*win, base, (size_t)size, __func__);
}

int MPI_Win_attach(MPI_Win win, void *base, MPI_Aint size) {
    return track(PMPI_Win_attach(win, base, size), ATTACHMENT, (uintptr_t)win, base, (size_t)size, __func__);
}

int MPI_Win_detach(MPI_Win win, const void *base) {
    int code = PMPI_Win_detach(win, base);
    if (code == MPI_SUCCESS) forget(ATTACHMENT, (uintptr_t)win, base);
    return code;
}

int MPI_Win_free(MPI_Win *win) {
    uintptr_t handle = (uintptr_t)*win;
    int code = PMPI_Win_free(win);
    forget(WINDOW, handle, NULL);
    forget(ATTACHMENT, handle, NULL);
    return code;
}

static size_t bytes(int count, MPI_Datatype type) {
    MPI_Aint lower, extent;
    PMPI_Type_get_extent(type, &lower, &extent);
    return (size_t)count * (size_t)extent;
}

/* Defines a call that starts `*request` on `count` elements of `type` at `buffer`. */
#define STARTS(name, parameters, arguments) \
    int name parameters { \
        int code = P##name arguments; \
        return track(code, REQUEST, (uintptr_t)*request, buffer, bytes(count, type), #name); \
    }
#define POINT_TO_POINT(name, Buffer) \
    STARTS(name, (Buffer buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request), \
           (buffer, count, type, peer, tag, comm, request))
#define ONE_SIDED(name, Buffer) \
    STARTS(name, \
           (Buffer buffer, int count, MPI_Datatype type, int peer, MPI_Aint at, int their_count, \
            MPI_Datatype their_type, MPI_Win win, MPI_Request *request), \
           (buffer, count, type, peer, at, their_count, their_type, win, request))

POINT_TO_POINT(MPI_Isend, const void *)
POINT_TO_POINT(MPI_Issend, const void *)
POINT_TO_POINT(MPI_Irecv, void *)
ONE_SIDED(MPI_Rget, void *)
ONE_SIDED(MPI_Rput, const void *)
STARTS(MPI_Imrecv, (void *buffer, int count, MPI_Datatype type, MPI_Message *message, MPI_Request *request),
       (buffer, count, type, message, request))

int MPI_Iallgather(const void *own, int own_count, MPI_Datatype own_type, void *all, int count, MPI_Datatype type,
                   MPI_Comm comm, MPI_Request *request) {
    int size, code = PMPI_Iallgather(own, own_count, own_type, all, count, type, comm, request);
    PMPI_Comm_size(comm, &size);
    if (own != MPI_IN_PLACE) track(code, REQUEST, (uintptr_t)*request, own, bytes(own_count, own_type), __func__);
    return track(code, REQUEST, (uintptr_t)*request, all, bytes(count, type) * (size_t)size, __func__);
}

/* A request that is completed in any other way stays open here, which errs on the side of alarm. */
int MPI_Test(MPI_Request *request, int *is_complete, MPI_Status *status) {
    uintptr_t handle = (uintptr_t)*request;
    int code = PMPI_Test(request, is_complete, status);
    if (code == MPI_SUCCESS && *is_complete) forget(REQUEST, handle, NULL);
    return code;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    uintptr_t handle = (uintptr_t)*request;
    int code = PMPI_Wait(request, status);
    if (code == MPI_SUCCESS) forget(REQUEST, handle, NULL);
    return code;
}
