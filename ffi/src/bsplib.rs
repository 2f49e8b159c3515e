//! `lpf/bsplib.h`.

use std::ffi::{c_int, c_uint, c_void};

use lpf_bsplib::{Bsplib, Error, Options, Reading, Result};
use lpf_core::{Context, ErrorKind, Span};

use crate::handle::{Handle, guarded, report};
use crate::types::{lpf_pid_t, lpf_t};

type bsplib_err_t = c_uint;
type bsplib_t = *mut Object;

/// One process's BSPlib state, with its context.
pub struct Object {
    handle: *mut Handle,
    pub bsplib: Bsplib,
}

impl Object {
    /// # Safety
    /// `handle` is this thread's and outlives the object, and is not in use during the object's calls.
    pub unsafe fn create(handle: *mut Handle, options: Options) -> Result<Self> {
        // SAFETY: the caller's promise.
        let bsplib = run(unsafe { &mut *handle }, |cx| Bsplib::create(cx, options))?;
        Ok(Self { handle, bsplib })
    }

    pub fn destroy(self) -> Result {
        // SAFETY: the promise given at the creation.
        run(unsafe { &mut *self.handle }, |cx| self.bsplib.destroy(cx))
    }

    #[inline(always)]
    pub fn context(&self) -> &Context {
        // SAFETY: the promise given at the creation.
        unsafe { &(*self.handle).core }
    }

    #[inline(always)]
    pub fn call(&mut self, work: impl FnOnce(&mut Bsplib, &mut Context) -> Result) -> Result {
        run(
            // SAFETY: the promise given at the creation.
            unsafe { &mut *self.handle },
            #[inline(always)]
            |cx| work(&mut self.bsplib, cx),
        )
    }

    /// Copies the first message's tag to `tag`, and returns the size of its payload.
    ///
    /// # Safety
    /// `tag` is `NULL` or has room.
    #[inline]
    pub unsafe fn get_tag(&self, tag: *mut c_void) -> Option<usize> {
        let message = self.bsplib.peek()?;
        if !tag.is_null() && !message.tag.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { Span::of(message.tag).copy_to(tag.expose_provenance()) };
        }
        Some(message.payload.len())
    }

    /// Takes the first message, stores where it lies, and returns the size of its payload.
    ///
    /// # Safety
    /// Each pointer is `NULL` or valid for writing.
    #[inline]
    pub unsafe fn hpmove(&mut self, tag: *mut *const c_void, payload: *mut *const c_void) -> Option<usize> {
        let message = self.bsplib.take()?;
        // SAFETY: the caller's promise.
        unsafe {
            store(tag, if message.tag.is_empty() { std::ptr::null() } else { message.tag.as_ptr().cast() });
            store(payload, message.payload.as_ptr().cast());
        }
        Some(message.payload.len())
    }
}

/// Stops a panic, and lets the handle learn of a fault as it does from any call.
#[inline(always)]
fn run<T>(handle: &mut Handle, work: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
    #[cold]
    #[inline(never)]
    fn failed(handle: &mut Handle, error: Error, panic: Option<lpf_core::Error>) -> Error {
        if let Some(fault) = panic.or_else(|| handle.core.fault().cloned()) {
            handle.code_for("BSPlib", fault);
        }
        error
    }
    match guarded(
        #[inline(always)]
        || Ok(work(&mut handle.core)),
    ) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(failed(handle, error, None)),
        Err(panic) => Err(failed(handle, Error::Fatal, Some(panic))),
    }
}

/// Stores a result that the caller may not want.
///
/// # Safety
/// `place` is `NULL` or valid for writing.
#[inline(always)]
pub unsafe fn store<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the caller's promise.
        unsafe { place.write(value) };
    }
}

/// Checks the pid and the process count that a caller states.
pub fn check_place(cx: &Context, pid: lpf_pid_t, nprocs: lpf_pid_t) -> lpf_core::Result {
    if (pid, nprocs) == (cx.pid(), cx.nprocs()) {
        return Ok(());
    }
    let text = format_args!("this is process {} of {}, not {pid} of {nprocs}", cx.pid(), cx.nprocs());
    Err(lpf_core::Error::new(ErrorKind::Argument, text))
}

#[inline(always)]
fn code(result: Result) -> bsplib_err_t {
    result.map_or_else(|error| error as bsplib_err_t, |()| 0)
}

/// # Safety
/// `b` is `NULL` or a live object of this thread.
#[inline(always)]
unsafe fn call(b: bsplib_t, work: impl FnOnce(&mut Bsplib, &mut Context) -> Result) -> bsplib_err_t {
    // SAFETY: the caller's promise.
    code(unsafe { b.as_mut() }.map_or(Err(Error::NullPointer), |object| object.call(work)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_create(
    ctx: lpf_t,
    pid: lpf_pid_t,
    nprocs: lpf_pid_t,
    safemode: c_int,
    max_hp_regs: usize,
    bsplib: *mut bsplib_t,
) -> bsplib_err_t {
    if bsplib.is_null() {
        return code(Err(Error::NullPointer));
    }
    // SAFETY: the header's contract.
    unsafe {
        bsplib.write(std::ptr::null_mut());
        let Ok(handle) = Handle::of(ctx).inspect_err(|error| _ = report("bsplib_create", error)) else {
            return code(Err(Error::Fatal));
        };
        // The sync below then fails on every process.
        if let Err(error) = check_place(&handle.core, pid, nprocs) {
            handle.core.fail("bsplib_create", error);
        }
        let created = Object::create(handle, Options { is_safe: safemode != 0, max_unbuffered: max_hp_regs });
        code(created.map(|object| bsplib.write(Box::into_raw(Box::new(object)))))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplib_destroy(b: Option<Box<Object>>) -> bsplib_err_t {
    code(b.map_or(Err(Error::NullPointer), |object| object.destroy()))
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplib_time(b: &mut Object) -> f64 {
    b.bsplib.time()
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplib_nprocs(b: &Object) -> lpf_pid_t {
    b.context().nprocs()
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplib_pid(b: &Object) -> lpf_pid_t {
    b.context().pid()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_sync(b: bsplib_t) -> bsplib_err_t {
    // SAFETY: the header's contract.
    unsafe { call(b, Bsplib::sync) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_push_reg(b: bsplib_t, ident: *const c_void, size: usize) -> bsplib_err_t {
    // SAFETY: the header's contract.
    unsafe { call(b, |b, _| b.push_reg(Span::new(ident, size))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_pop_reg(b: bsplib_t, ident: *const c_void) -> bsplib_err_t {
    // SAFETY: the header's contract.
    unsafe { call(b, |b, _| b.pop_reg(ident.addr())) }
}

/// Defines the buffered or the unbuffered form of put, get and send.
macro_rules! transfers {
    ($reading:expr, $put:ident, $get:ident, $send:ident) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $put(
            b: bsplib_t,
            pid: lpf_pid_t,
            src: *const c_void,
            dst: *mut c_void,
            offset: usize,
            nbytes: usize,
        ) -> bsplib_err_t {
            // SAFETY: the header's contract.
            unsafe { call(b, |b, cx| b.put(cx, $reading, Span::new(src, nbytes), (pid, dst.addr(), offset))) }
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $get(
            b: bsplib_t,
            pid: lpf_pid_t,
            src: *const c_void,
            offset: usize,
            dst: *mut c_void,
            nbytes: usize,
        ) -> bsplib_err_t {
            // SAFETY: the header's contract.
            unsafe { call(b, |b, cx| b.get(cx, (pid, src.addr(), offset), Span::new(dst, nbytes))) }
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $send(
            b: bsplib_t,
            pid: lpf_pid_t,
            tag: *const c_void,
            payload: *const c_void,
            nbytes: usize,
        ) -> bsplib_err_t {
            // SAFETY: the header's contract.
            unsafe { call(b, |b, cx| b.send(cx, $reading, pid, tag.cast(), Span::new(payload, nbytes))) }
        }
    };
}

transfers!(Reading::Buffered, bsplib_put, bsplib_get, bsplib_send);
transfers!(Reading::Unbuffered, bsplib_hpput, bsplib_hpget, bsplib_hpsend);

#[unsafe(no_mangle)]
pub extern "C" fn bsplib_set_tagsize(b: &mut Object, tagsize: usize) -> usize {
    b.bsplib.set_tag_size(tagsize)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_qsize(b: bsplib_t, nmessages: *mut usize, bytes: *mut usize) -> bsplib_err_t {
    // SAFETY: the header's contract.
    unsafe {
        code(b.as_ref().ok_or(Error::NullPointer).map(|object| {
            let size = object.bsplib.queue_size();
            store(nmessages, size.0);
            store(bytes, size.1);
        }))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_get_tag(b: bsplib_t, status: *mut usize, tag: *mut c_void) -> bsplib_err_t {
    // SAFETY: the header's contract.
    unsafe {
        let object = b.as_ref().ok_or(Error::NullPointer);
        code(object.map(|object| store(status, object.get_tag(tag).unwrap_or(usize::MAX))))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_move(b: bsplib_t, payload: *mut c_void, room: usize) -> bsplib_err_t {
    // SAFETY: the header's contract.
    unsafe { call(b, |b, _| b.take_into(Span::new(payload, room))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplib_hpmove(
    b: &mut Object,
    tag: *mut *const c_void,
    payload: *mut *const c_void,
) -> usize {
    // SAFETY: the header's contract.
    unsafe { b.hpmove(tag, payload) }.unwrap_or(usize::MAX)
}
