//! The conformance suite that every engine of lpf passes.
