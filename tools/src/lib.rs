//! The launcher and compiler wrappers of lpf.
