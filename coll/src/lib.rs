//! The collectives of lpf, for Rust and C.
