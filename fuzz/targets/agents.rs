//! The messages between `lpfrun` and its agents.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| lpf_tools::run::fuzz(input));
