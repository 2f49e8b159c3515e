//! Calls into the program's own functions, through the shim that catches C++ exceptions.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use lpf_core::{Error, ErrorKind, Result};

use crate::types::{Spmd, lpf_args_t, lpf_pid_t, lpf_t};

/// A reducer or a combiner.
pub type Fold = unsafe extern "C" fn(usize, *const c_void, *mut c_void);

unsafe extern "C" {
    fn shim_call_spmd(
        spmd: Spmd,
        ctx: lpf_t,
        pid: lpf_pid_t,
        nprocs: lpf_pid_t,
        args: &lpf_args_t,
        why: *mut c_char,
        room: usize,
    ) -> bool;
    fn shim_call_fold(
        fold: Fold,
        count: usize,
        from: *const c_void,
        into: *mut c_void,
        why: *mut c_char,
        room: usize,
    ) -> bool;
}

/// # Safety
/// `spmd` may be called with these arguments.
pub unsafe fn call_spmd(
    spmd: Spmd,
    ctx: lpf_t,
    pid: lpf_pid_t,
    nprocs: lpf_pid_t,
    args: &lpf_args_t,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        catching("the SPMD function", |why, room| shim_call_spmd(spmd, ctx, pid, nprocs, args, why, room))
    }
}

/// # Safety
/// `fold` may be called with these arguments.
#[inline]
pub unsafe fn call_fold(fold: Fold, count: usize, from: *const c_void, into: *mut c_void) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        catching("a reducer or combiner", |why, room| shim_call_fold(fold, count, from, into, why, room))
    }
}

/// # Safety
/// When `call` returns false, it has written a C string to the room that it was given.
#[inline(always)]
unsafe fn catching(what: &str, call: impl FnOnce(*mut c_char, usize) -> bool) -> Result {
    let mut why = MaybeUninit::<[c_char; 512]>::uninit();
    if call(why.as_mut_ptr().cast(), size_of_val(&why)) {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    let why = unsafe { CStr::from_ptr(why.as_ptr().cast()) }.to_string_lossy();
    Err(Error::new(ErrorKind::Panic, format_args!("{what} threw a C++ exception: {why}")))
}
