//! What an `lpf_t` points to, and the one way from a C call into the core.

use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::OnceLock;

use lpf::runtime::{Section, Share, alone};
use lpf_core::{Context, Error, ErrorKind, Result};

use crate::collectives::Collectives;
use crate::debug;
use crate::types::{FATAL, OUT_OF_MEMORY, ROOT, SUCCESS, lpf_err_t, lpf_t};

/// A C program's context.
pub struct Handle {
    pub core: Context,
    /// `None` on `LPF_ROOT`, whose share depends on what the job is doing.
    pub share: Option<Share>,
    /// The cause of the last failed section started here, or of the last fault that was cleared.
    pub last_error: Option<Error>,
    pub collectives: Collectives,
    /// Only in a program that is linked with the debug layer.
    pub debug: Option<Rc<debug::Layer>>,
    /// What `lpf_last_error` returned last.
    error_text: CString,
}

impl Handle {
    pub fn new(core: Context, share: Option<Share>) -> Self {
        Self {
            core,
            share,
            last_error: None,
            collectives: Collectives::default(),
            debug: None,
            error_text: CString::default(),
        }
    }

    pub fn of_section(section: Section) -> Self {
        Self::new(section.core, Some(section.share))
    }

    /// The handle behind `ctx`.
    ///
    /// # Safety
    /// `ctx` is `NULL`, `LPF_ROOT` or a live context of this thread. The reference is not held across a
    /// call into the program, which may use the same context.
    #[inline(always)]
    pub unsafe fn of<'a>(ctx: lpf_t) -> Result<&'a mut Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::at_once(ctx).map_or_else(|| Ok(&mut *Self::address(ctx)?), Ok) }
    }

    /// Where the handle of `ctx` is, for a caller that needs it across a call into the program.
    pub fn address(ctx: lpf_t) -> Result<*mut Self> {
        Ok(if ctx.0.addr() > ROOT.0.addr() { ctx } else { constant_context(ctx)? }.0.cast())
    }

    /// The handle behind `ctx`, unless that is one of the constants.
    ///
    /// # Safety
    /// As for [`Handle::of`].
    #[inline(always)]
    pub unsafe fn at_once<'a>(ctx: lpf_t) -> Option<&'a mut Self> {
        // SAFETY: the caller's promise.
        (ctx.0.addr() > ROOT.0.addr()).then(|| unsafe { &mut *ctx.0.cast() })
    }

    /// The code for an error of the call `name`. All but a lack of memory are faults of the context.
    #[cold]
    #[inline(never)]
    pub fn code_for(&mut self, name: &str, error: Error) -> lpf_err_t {
        if error.kind() == ErrorKind::OutOfMemory && error.pid().is_none() {
            return OUT_OF_MEMORY;
        }
        let error = self.core.fail(name, error);
        // On `LPF_ROOT`, the sync that reports a fault clears it.
        if self.share.is_none() && self.core.has_reported_fault() {
            self.last_error = Some(error);
            self.core.recover();
        }
        FATAL
    }
}

/// Makes the call `name` on the context `ctx`, and turns its error or its panic into a code.
///
/// # Safety
/// As for [`Handle::of`].
#[inline(always)]
pub unsafe fn call(ctx: lpf_t, name: &str, work: impl FnOnce(&mut Handle) -> Result) -> lpf_err_t {
    // SAFETY: the caller's promise.
    match unsafe { Handle::of(ctx) } {
        Ok(handle) => match guarded(
            #[inline(always)]
            || work(handle),
        ) {
            Ok(()) => SUCCESS,
            Err(error) => handle.code_for(name, error),
        },
        Err(error) => report(name, &error),
    }
}

/// Stops a panic before it reaches C.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::from_panic(&*panic)))
}

/// The code for an error that is no fault of a context. It is printed unless its own context has done so.
#[cold]
#[inline(never)]
pub fn report(name: &str, error: &Error) -> lpf_err_t {
    match error.pid() {
        Some(_) => {}
        None if error.kind() == ErrorKind::OutOfMemory => return OUT_OF_MEMORY,
        None => lpf_core::print_line(format_args!("{name}: {error}")),
    }
    FATAL
}

/// The place for a result.
///
/// # Safety
/// `pointer` is `NULL` or valid for writing.
#[inline(always)]
pub unsafe fn output<'a, T>(pointer: *mut T, what: &str) -> Result<&'a mut std::mem::MaybeUninit<T>> {
    // SAFETY: the caller's promise.
    unsafe { pointer.cast::<std::mem::MaybeUninit<T>>().as_mut() }.ok_or_else(|| null_argument(what))
}

#[cold]
pub fn null_argument(what: &str) -> Error {
    Error::new(ErrorKind::Argument, format_args!("{what} is NULL"))
}

/// The root context is never freed, so that it works in exit handlers too.
#[cold]
fn constant_context(ctx: lpf_t) -> Result<lpf_t> {
    struct Root(lpf_t);
    // SAFETY: as for `lpf_t`'s `Sync`.
    unsafe impl Send for Root {}
    static HANDLE: OnceLock<Result<Root>> = OnceLock::new();

    if ctx != ROOT {
        return Err(null_argument("the context"));
    }
    let root = HANDLE.get_or_init(|| {
        let mut handle = Box::new(Handle::new(alone()?, None));
        debug::attach(&mut handle);
        Ok(Root(lpf_t(Box::into_raw(handle).cast())))
    });
    root.as_ref().map(|root| root.0).map_err(Error::clone)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_last_error(ctx: lpf_t) -> *const c_char {
    // SAFETY: the header's contract.
    let Ok(handle) = (unsafe { Handle::of(ctx) }) else { return std::ptr::null() };
    let Some(error) = handle.core.fault().or(handle.last_error.as_ref()) else { return std::ptr::null() };
    let text = CString::new(error.to_string().replace('\0', " ")).unwrap_or_default();
    // Asking twice must not free the first answer.
    if text != handle.error_text {
        handle.error_text = text;
    }
    handle.error_text.as_ptr()
}
