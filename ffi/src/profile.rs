//! `lpf/profile.h`.

use std::ffi::{CStr, c_char};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_label_superstep(label: *const c_char) {
    if !label.is_null() {
        // SAFETY: the header's contract.
        lpf::runtime::profile::label(|| unsafe { CStr::from_ptr(label) }.to_string_lossy());
    }
}
