//! `lpf/bsplib.h`.
