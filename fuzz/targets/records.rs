//! The decoding of superstep records, by the core, BSMP and BSPlib.
#![no_main]

#[path = "../../bsplib/tests/records"]
mod records {
    mod mirror;
    mod poison;
    pub mod program;
    mod tape;
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    records::program::run(input);
});
