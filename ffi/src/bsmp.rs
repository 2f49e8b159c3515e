//! `lpf/bsmp.h`.
