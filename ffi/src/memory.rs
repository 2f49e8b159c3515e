//! `lpf/memory.h`.

use std::ffi::c_void;

use crate::handle::{call, output};
use crate::types::{lpf_err_t, lpf_t};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_alloc(ctx: lpf_t, size: usize, memory: *mut *mut c_void) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(ctx, "lpf_alloc", |handle| {
            output(memory, "the place for the pointer")?.write(handle.core.alloc(size)?.ptr().cast());
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_free(ctx: lpf_t, memory: *mut c_void) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(
            ctx,
            "lpf_free",
            |handle| if memory.is_null() { Ok(()) } else { handle.core.free(memory.addr()) },
        )
    }
}
