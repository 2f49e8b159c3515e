/* Shows that support/window_shim.c sees the library's calls, and that it fires on programs that are wrong. */
//! on: shim
//! procs: 2
#define _GNU_SOURCE
#include "check.h"

#include <dlfcn.h>
#include <lpf/topology.h>
#include <mpi.h>
#include <sys/mman.h>
#include <unistd.h>

CASE(it_sees_the_library) {
    enum { ATTACHMENT = 1, REQUEST };
    const volatile size_t *seen = dlsym(RTLD_DEFAULT, "window_shim_seen");
    CHECK(seen);
    size_t attachments = seen[ATTACHMENT], requests = seen[REQUEST];
    char *src = filled(MIB, pattern(s)), *dst = malloc(MIB);
    lpf_memslot_t from = LOCAL_SLOT(ctx, src, MIB), to = GLOBAL_SLOT(ctx, dst, MIB);
    PUT(ctx, from, 0, NEXT, to, 0, MIB);
    SYNC(ctx);
    CHECK(seen[REQUEST] > requests);
    if (strcmp(lpf_engine_name(ctx), "mpirma") == 0) CHECK(seen[ATTACHMENT] > attachments);
    free(src);
    free(dst);
}

/* The others leave the misdeed to process 0. */
static void expect_alarm(lpf_pid_t s, const char *how, const char *call) {
    while (s != 0) pause();
    expect_status(97);
    expect_line("^window shim: %s of .* beneath %s$", how, call);
}

static MPI_Win attached(char *memory, size_t size) {
    MPI_Win window;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_attach(window, memory, (MPI_Aint)size);
    return window;
}

CASE(memory_may_go_once_mpi_is_done_with_it) {
    char *memory = malloc(MIB);
    MPI_Win window = attached(memory, MIB);
    MPI_Win_detach(window, memory);
    MPI_Request request;
    MPI_Irecv(memory, 1, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
    MPI_Send("x", 1, MPI_CHAR, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(memory);
    MPI_Win_free(&window);
}

CASE(a_free_beneath_a_window) {
    char *memory = malloc(MIB);
    MPI_Win window;
    MPI_Win_create(memory, MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    expect_alarm(s, "free", "MPI_Win_create");
    free(memory);
}

CASE(a_realloc_beneath_an_attachment) {
    char *memory = malloc(MIB);
    attached(memory + MIB - 1, 1);
    expect_alarm(s, "realloc", "MPI_Win_attach");
    CHECK(realloc(memory, 2 * MIB));
}

CASE(a_munmap_beneath_a_receive) {
    char *memory = map_guarded(100, 0);
    MPI_Request request;
    MPI_Irecv(memory, 100, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
    expect_alarm(s, "munmap", "MPI_Irecv");
    unmap_guarded(memory, 100);
}

CASE(a_free_beneath_a_send) {
    char *memory = filled(100, 0);
    MPI_Request request;
    MPI_Issend(memory, 100, MPI_CHAR, 1 - (int)s, 0, MPI_COMM_WORLD, &request);
    expect_alarm(s, "free", "MPI_Issend");
    free(memory);
}
