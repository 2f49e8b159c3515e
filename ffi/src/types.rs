//! The types and constants of `lpf/core.h`.

use std::ffi::{c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

pub type lpf_err_t = c_int;
pub type lpf_pid_t = c_uint;
pub type lpf_memslot_t = usize;
pub type lpf_func_t = Option<unsafe extern "C" fn()>;
pub type Spmd = unsafe extern "C" fn(lpf_t, lpf_pid_t, lpf_pid_t, lpf_args_t);
pub type lpf_spmd_t = Option<Spmd>;

/// The address of a [`Handle`](crate::handle::Handle), or one of the two constants.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct lpf_t(pub *mut c_void);

// SAFETY: it is only an address; using it is what the C contract confines to one thread at a time.
unsafe impl Sync for lpf_t {}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct lpf_args_t {
    pub input: *const c_void,
    pub input_size: usize,
    pub output: *mut c_void,
    pub output_size: usize,
    pub f_symbols: *const lpf_func_t,
    pub f_size: usize,
}

// SAFETY: the library only passes these addresses on, and reads `f_symbols`, which nobody writes.
unsafe impl Sync for lpf_args_t {}

/// Exports each constant as an object, which is what C links against.
macro_rules! export {
    ($($name:ident: $type:ty = $value:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub static $name: $type = $value;
    )*};
}

// The library itself uses these: a program's copy of an exported object would cost a load on every call.
pub const SUCCESS: lpf_err_t = 0;
pub const OUT_OF_MEMORY: lpf_err_t = 1;
pub const FATAL: lpf_err_t = 2;
pub const ROOT: lpf_t = lpf_t(std::ptr::without_provenance_mut(1));
pub const NO_ARGS: lpf_args_t = lpf_args_t {
    input: null(),
    input_size: 0,
    output: null_mut(),
    output_size: 0,
    f_symbols: null(),
    f_size: 0,
};

export! {
    LPF_SUCCESS: lpf_err_t = SUCCESS;
    LPF_ERR_OUT_OF_MEMORY: lpf_err_t = OUT_OF_MEMORY;
    LPF_ERR_FATAL: lpf_err_t = FATAL;
    LPF_MAX_P: lpf_pid_t = lpf_pid_t::MAX;
    LPF_INVALID_MEMSLOT: lpf_memslot_t = lpf_memslot_t::MAX;
    LPF_NONE: lpf_t = lpf_t(null_mut());
    LPF_INIT_NONE: lpf_t = lpf_t(null_mut());
    LPF_ROOT: lpf_t = ROOT;
    LPF_SYNC_DEFAULT: c_int = 0;
    LPF_MSG_DEFAULT: c_int = 0;
    LPF_NO_ARGS: lpf_args_t = NO_ARGS;
    LPF_HAS_ABORT: c_int = 2;
}
