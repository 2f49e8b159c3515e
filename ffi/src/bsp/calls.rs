//! The calls within a section, with the standard's `int` and with the unsigned types of MulticoreBSP.

use std::ffi::{c_int, c_uint, c_void};
use std::fmt::Display;

use lpf_bsplib::{Bsplib, Error, Reading, Result};
use lpf_core::{Context, Pid, Span};

use super::section::{abort, nprocs, object};
use crate::bsplib::store;

#[inline(always)]
fn call(name: &str, work: impl FnOnce(&mut Bsplib, &mut Context) -> Result) {
    // SAFETY: the reference ends here.
    if let Err(error) = unsafe { object(name) }.call(work) {
        abort(name, error);
    }
}

/// Converts an argument, which must not be negative.
#[inline(always)]
fn argument<T: TryFrom<N>, N: Copy + Display>(name: &str, what: &str, number: N) -> T {
    T::try_from(number).unwrap_or_else(|_| refuse(name, what, number, "is negative"))
}

/// Converts a result, which must fit.
#[inline(always)]
fn result<T: TryFrom<N>, N: Copy + Display>(name: &str, what: &str, number: N) -> T {
    T::try_from(number).unwrap_or_else(|_| refuse(name, what, number, "is too large for its type"))
}

#[cold]
#[inline(never)]
fn refuse(name: &str, what: &str, number: impl Display, why: &str) -> ! {
    abort(name, format_args!("{what} {why}: {number}"))
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplibstd_time() -> f64 {
    // SAFETY: the reference ends here.
    unsafe { object("bsp_time") }.bsplib.time()
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplibstd_sync() {
    call("bsp_sync", Bsplib::sync);
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplibstd_pop_reg(ident: *const c_void) {
    call("bsp_pop_reg", |b, _| b.pop_reg(ident.addr()));
}

/// Defines the buffered or the unbuffered form of put, get and send.
macro_rules! transfers {
    ($prefix:literal, $count:ty, $size:ty, $hp:literal, $reading:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, $hp, "put"))]
            unsafe extern "C" fn put(
                pid: $count,
                src: *const c_void,
                dst: *mut c_void,
                offset: $size,
                len: $size,
            ) {
                const NAME: &str = concat!("bsp_", $hp, "put");
                call(NAME, |b, cx| {
                    if len == 0 {
                        return Ok(());
                    }
                    let remote =
                        (argument(NAME, "the pid", pid), dst.addr(), argument(NAME, "the offset", offset));
                    // SAFETY: the header's contract.
                    unsafe { b.put(cx, $reading, Span::new(src, argument(NAME, "the size", len)), remote) }
                });
            }

            #[unsafe(export_name = concat!($prefix, $hp, "get"))]
            unsafe extern "C" fn get(
                pid: $count,
                src: *const c_void,
                offset: $size,
                dst: *mut c_void,
                len: $size,
            ) {
                const NAME: &str = concat!("bsp_", $hp, "get");
                call(NAME, |b, cx| {
                    if len == 0 {
                        return Ok(());
                    }
                    let remote =
                        (argument(NAME, "the pid", pid), src.addr(), argument(NAME, "the offset", offset));
                    // SAFETY: the header's contract.
                    unsafe { b.get(cx, remote, Span::new(dst, argument(NAME, "the size", len))) }
                });
            }

            #[unsafe(export_name = concat!($prefix, $hp, "send"))]
            unsafe extern "C" fn send(pid: $count, tag: *const c_void, payload: *const c_void, len: $size) {
                const NAME: &str = concat!("bsp_", $hp, "send");
                let to: Pid = argument(NAME, "the pid", pid);
                let payload = Span::new(payload, argument(NAME, "the size", len));
                // SAFETY: the header's contract.
                call(NAME, |b, cx| unsafe { b.send(cx, $reading, to, tag.cast(), payload) });
            }
        };
    };
}

/// Defines the calls whose pids and message counts are `$count`, and whose sizes are `$size`.
macro_rules! form {
    ($prefix:literal, $count:ty, $size:ty) => {
        transfers!($prefix, $count, $size, "", Reading::Buffered);
        transfers!($prefix, $count, $size, "hp", Reading::Unbuffered);

        const _: () = {
            /// All ones if there is no message.
            fn status(name: &str, size: Option<usize>) -> $size {
                size.map_or(!0, |size| result(name, "the size of the payload", size))
            }

            #[unsafe(export_name = concat!($prefix, "nprocs"))]
            extern "C" fn count() -> $count {
                result("bsp_nprocs", "the number of processes", nprocs())
            }

            #[unsafe(export_name = concat!($prefix, "pid"))]
            extern "C" fn pid() -> $count {
                // SAFETY: the reference ends here.
                result("bsp_pid", "the pid", unsafe { object("bsp_pid") }.context().pid())
            }

            #[unsafe(export_name = concat!($prefix, "push_reg"))]
            unsafe extern "C" fn push_reg(ident: *const c_void, size: $size) {
                let area = Span::new(ident, argument("bsp_push_reg", "the size", size));
                // SAFETY: the header's contract.
                call("bsp_push_reg", |b, _| unsafe { b.push_reg(area) });
            }

            #[unsafe(export_name = concat!($prefix, "set_tagsize"))]
            extern "C" fn set_tagsize(size: Option<&mut $size>) {
                const NAME: &str = "bsp_set_tagsize";
                call(NAME, |b, _| {
                    let size = size.ok_or(Error::NullPointer)?;
                    *size = result(NAME, "the tag size", b.set_tag_size(argument(NAME, "the size", *size)));
                    Ok(())
                });
            }

            #[unsafe(export_name = concat!($prefix, "qsize"))]
            unsafe extern "C" fn qsize(messages: *mut $count, bytes: *mut $size) {
                // SAFETY: the header's contract. A result that is not asked for need not fit.
                unsafe {
                    let size = object("bsp_qsize").bsplib.queue_size();
                    if !messages.is_null() {
                        messages.write(result("bsp_qsize", "the number of messages", size.0));
                    }
                    if !bytes.is_null() {
                        bytes.write(result("bsp_qsize", "the number of bytes", size.1));
                    }
                }
            }

            #[unsafe(export_name = concat!($prefix, "get_tag"))]
            unsafe extern "C" fn get_tag(size: *mut $size, tag: *mut c_void) {
                // SAFETY: the header's contract.
                unsafe { store(size, status("bsp_get_tag", object("bsp_get_tag").get_tag(tag))) }
            }

            #[unsafe(export_name = concat!($prefix, "move"))]
            unsafe extern "C" fn take(payload: *mut c_void, room: $size) {
                let buffer = Span::new(payload, argument("bsp_move", "the size", room));
                // SAFETY: the header's contract.
                call("bsp_move", |b, _| unsafe { b.take_into(buffer) });
            }

            #[unsafe(export_name = concat!($prefix, "hpmove"))]
            unsafe extern "C" fn hpmove(tag: *mut *const c_void, payload: *mut *const c_void) -> $size {
                // SAFETY: the header's contract.
                status("bsp_hpmove", unsafe { object("bsp_hpmove").hpmove(tag, payload) })
            }
        };
    };
}

form!("bsplibstd_", c_int, c_int);
form!("mcbsp_", c_uint, usize);
