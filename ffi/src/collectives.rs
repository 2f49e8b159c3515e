//! `lpf/collectives.h`.
