//! The C library of lpf.
