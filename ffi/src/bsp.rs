//! `bsp/bsp.h`.
