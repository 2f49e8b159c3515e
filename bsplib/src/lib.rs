//! BSPlib on the core of lpf.
