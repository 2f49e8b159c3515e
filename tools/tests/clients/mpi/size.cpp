// Calls MPI itself, with no flag of its own for that.
#include <lpf/core.h>
#include <mpi.h>

#include <cstdio>

int main() {
    lpf_machine_t machine;
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    std::printf("%d ranks\n", size);
    return lpf_probe(LPF_ROOT, &machine) != LPF_SUCCESS || machine.p != lpf_pid_t(size);
}
