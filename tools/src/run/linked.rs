//! The engine that a program was linked with.

use std::{ffi::OsStr, fs::File};

use lpf_job::Engine;
use object::{Object, ObjectSection, ReadCache};

/// Reads the note of `packaging/engine.c`. A script has none, and a missing program is reported when it is run.
pub fn default_engine(program: &OsStr) -> Option<Engine> {
    /// Three words of header and the owner, "LPF".
    const DESCRIPTION_OFFSET: usize = 16;
    let file = ReadCache::new(File::open(which::which(program).ok()?).ok()?);
    let notes = object::File::parse(&file).ok()?.section_by_name(".note.lpf")?.data().ok()?;
    // Of several notes the first counts, as does the first of the weak definitions that came with them.
    std::ffi::CStr::from_bytes_until_nul(notes.get(DESCRIPTION_OFFSET..)?).ok()?.to_str().ok()?.parse().ok()
}
