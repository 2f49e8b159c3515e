//! `lpf/mpi.h`.

/// Whether the library initialises MPI before `main`.
pub(crate) fn auto_initialize() -> bool {
    true
}
