//! `lpf/bsmp.h`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use lpf_bsplib::{Bsmp, BsmpError};
use lpf_core::{Area, Error, ErrorKind};

use crate::bsplib::{check_place, store};
use crate::handle::{Handle, call, null_argument, output};
use crate::requests::slot_id;
use crate::types::{SUCCESS, lpf_err_t, lpf_memslot_t, lpf_pid_t, lpf_t};

const FULL: lpf_err_t = 777;
const INVALID: lpf_err_t = 778;

/// A message queue, with its context.
pub struct Object {
    ctx: lpf_t,
    bsmp: Bsmp,
}

#[unsafe(no_mangle)]
pub static LPF_INVALID_BSMP: lpf_t = lpf_t(null_mut());
#[unsafe(no_mangle)]
pub static LPF_ERR_BSMP_FULL: lpf_err_t = FULL;
#[unsafe(no_mangle)]
pub static LPF_ERR_BSMP_INVAL: lpf_err_t = INVALID;
#[unsafe(no_mangle)]
pub static LPF_INVALID_SIZE: usize = usize::MAX;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_bsmp_create(
    ctx: lpf_t,
    s: lpf_pid_t,
    p: lpf_pid_t,
    buffer_size: usize,
    tag_size: usize,
    max_messages: usize,
    bsmp: *mut Option<Box<Object>>,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(ctx, "lpf_bsmp_create", |handle| {
            let place = output(bsmp, "the place for the object")?.write(None);
            check_place(&handle.core, s, p)?;
            let bsmp = Bsmp::new(&mut handle.core, buffer_size, tag_size, max_messages)?;
            handle.core.sync()?;
            *place = Some(Box::new(Object { ctx, bsmp }));
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_bsmp_destroy(bsmp: Option<&mut Option<Box<Object>>>) -> lpf_err_t {
    if let Some(object) = bsmp.and_then(Option::take)
        // SAFETY: the header's contract.
        && let Ok(handle) = unsafe { Handle::of(object.ctx) }
    {
        object.bsmp.destroy(&mut handle.core);
    }
    SUCCESS
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_send(
    bsmp: Option<&mut Object>,
    pid: lpf_pid_t,
    tag: lpf_memslot_t,
    tag_offset: usize,
    payload: lpf_memslot_t,
    payload_offset: usize,
    payload_size: usize,
) -> lpf_err_t {
    let Some(Object { ctx, bsmp }) = bsmp else { return INVALID };
    let payload = Area::new(slot_id(payload), payload_offset, payload_size);
    let mut own_code = None;
    // SAFETY: the header's contract.
    let code = unsafe {
        call(*ctx, "lpf_send", |handle| {
            own_code = match bsmp.send(&mut handle.core, pid, (slot_id(tag), tag_offset), payload) {
                Ok(()) => None,
                Err(BsmpError::Full) => Some(FULL),
                Err(BsmpError::Invalid) => Some(INVALID),
                Err(BsmpError::Core(error)) => return Err(error),
            };
            Ok(())
        })
    };
    own_code.unwrap_or(code)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_bsmp_sync(bsmp: *mut Object, _hint: c_int) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { sync("lpf_bsmp_sync", &[bsmp]) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_bsmp_syncall(bsmp: *const *mut Object, count: usize, _hint: c_int) -> lpf_err_t {
    match count {
        // Without an object there is no context to sync.
        0 => SUCCESS,
        _ if bsmp.is_null() => INVALID,
        // SAFETY: the header's contract.
        _ => unsafe { sync("lpf_bsmp_syncall", std::slice::from_raw_parts(bsmp, count)) },
    }
}

/// # Safety
/// Each object is `NULL`, or live and this thread's.
unsafe fn sync(name: &str, objects: &[*mut Object]) -> lpf_err_t {
    // SAFETY: the caller's promise. An object may be listed twice, so one is borrowed at a time.
    unsafe {
        let Some(ctx) = objects.iter().find_map(|object| Some(object.as_ref()?.ctx)) else { return INVALID };
        call(ctx, name, |handle| {
            for object in objects {
                if object.as_ref().ok_or_else(|| null_argument("an object"))?.ctx != ctx {
                    return Err(Error::new(ErrorKind::Argument, "the objects belong to different contexts"));
                }
            }
            let synced = handle.core.sync();
            objects.iter().for_each(|&object| (*object).bsmp.after_sync(&mut handle.core, synced.is_ok()));
            synced
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_move(
    bsmp: Option<&mut Object>,
    tag: *mut *const c_void,
    payload: *mut *const c_void,
    size: *mut usize,
) -> lpf_err_t {
    let message = bsmp.and_then(|object| object.bsmp.take());
    // SAFETY: the header's contract.
    unsafe {
        store(tag, message.map_or(std::ptr::null(), |message| message.tag.as_ptr().cast()));
        store(payload, message.map_or(std::ptr::null(), |message| message.payload.as_ptr().cast()));
        store(size, message.map_or(usize::MAX, |message| message.payload.len()));
    }
    SUCCESS
}
