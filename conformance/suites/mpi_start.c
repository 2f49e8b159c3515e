/* MPICH 5 tells its launcher of an orderly end in an exit handler, which must run after the library's
 * MPI_Finalize, and so after every handler of the program. */
//! on: mpi
//! procs: 2
#include "check.h"

#include <mpi.h>

static int was_running;

__attribute__((constructor)) static void look(void) { MPI_Initialized(&was_running); }

CASE(mpi_starts_before_the_constructors) { CHECK(was_running); }
