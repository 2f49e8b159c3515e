/* Rust would fold the library's own value in, and never see a program's. A build without MPI has neither. */
extern const int LPF_MPI_AUTO_INITIALIZE __attribute__((weak));

int shim_mpi_auto_initialize(void) { return !&LPF_MPI_AUTO_INITIALIZE || LPF_MPI_AUTO_INITIALIZE; }
