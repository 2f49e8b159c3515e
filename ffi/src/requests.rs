//! Slots, requests and the sync.

use std::ffi::{c_int, c_void};

use lpf_core::{Area, Scope, SlotId, Source, Span};

use crate::handle::{Handle, call, null_argument, output};
use crate::types::{SUCCESS, lpf_err_t, lpf_memslot_t, lpf_pid_t, lpf_t};

#[inline(always)]
pub fn slot_id(slot: lpf_memslot_t) -> SlotId {
    SlotId(slot as u64)
}

unsafe fn register(ctx: lpf_t, name: &str, scope: Scope, area: Span, slot: *mut lpf_memslot_t) -> lpf_err_t {
    // SAFETY: the header's contract, which is also what the core asks of a registered area.
    unsafe {
        call(ctx, name, |handle| {
            let slot = output(slot, "the place for the slot")?;
            if area.addr == 0 && area.len > 0 {
                return Err(null_argument(&format!("the pointer to {} bytes", area.len)));
            }
            slot.write(handle.core.register(scope, area)?.0 as lpf_memslot_t);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_register_global(
    ctx: lpf_t,
    pointer: *mut c_void,
    size: usize,
    slot: *mut lpf_memslot_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { register(ctx, "lpf_register_global", Scope::Global, Span::new(pointer, size), slot) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_register_local(
    ctx: lpf_t,
    pointer: *mut c_void,
    size: usize,
    slot: *mut lpf_memslot_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { register(ctx, "lpf_register_local", Scope::Local, Span::new(pointer, size), slot) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_deregister(ctx: lpf_t, slot: lpf_memslot_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { call(ctx, "lpf_deregister", |handle| handle.core.deregister(slot_id(slot))) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_put(
    ctx: lpf_t,
    src_slot: lpf_memslot_t,
    src_offset: usize,
    dst_pid: lpf_pid_t,
    dst_slot: lpf_memslot_t,
    dst_offset: usize,
    size: usize,
    attr: c_int,
) -> lpf_err_t {
    let source = Area::new(slot_id(src_slot), src_offset, size);
    // SAFETY: the header's contract.
    unsafe {
        if Handle::at_once(ctx)
            .is_some_and(|handle| handle.core.try_put(source, dst_pid, slot_id(dst_slot), dst_offset))
        {
            return SUCCESS;
        }
        put(ctx, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size, attr)
    }
}

/// It has the entry point's signature, so that the call is a jump.
#[inline(never)]
unsafe extern "C" fn put(
    ctx: lpf_t,
    src_slot: lpf_memslot_t,
    src_offset: usize,
    dst_pid: lpf_pid_t,
    dst_slot: lpf_memslot_t,
    dst_offset: usize,
    size: usize,
    _attr: c_int,
) -> lpf_err_t {
    let source = Source::Later(Area::new(slot_id(src_slot), src_offset, size));
    // SAFETY: the caller's promise.
    unsafe {
        call(
            ctx,
            "lpf_put",
            #[inline(always)]
            |handle| handle.core.put(source, dst_pid, slot_id(dst_slot), dst_offset),
        )
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_get(
    ctx: lpf_t,
    src_pid: lpf_pid_t,
    src_slot: lpf_memslot_t,
    src_offset: usize,
    dst_slot: lpf_memslot_t,
    dst_offset: usize,
    size: usize,
    attr: c_int,
) -> lpf_err_t {
    let into = Area::new(slot_id(dst_slot), dst_offset, size);
    // SAFETY: the header's contract.
    unsafe {
        if Handle::at_once(ctx)
            .is_some_and(|handle| handle.core.try_get(src_pid, slot_id(src_slot), src_offset, into))
        {
            return SUCCESS;
        }
        get(ctx, src_pid, src_slot, src_offset, dst_slot, dst_offset, size, attr)
    }
}

/// As [`put`].
#[inline(never)]
unsafe extern "C" fn get(
    ctx: lpf_t,
    src_pid: lpf_pid_t,
    src_slot: lpf_memslot_t,
    src_offset: usize,
    dst_slot: lpf_memslot_t,
    dst_offset: usize,
    size: usize,
    _attr: c_int,
) -> lpf_err_t {
    let into = Area::new(slot_id(dst_slot), dst_offset, size);
    // SAFETY: the caller's promise.
    unsafe {
        call(
            ctx,
            "lpf_get",
            #[inline(always)]
            |handle| handle.core.get(src_pid, slot_id(src_slot), src_offset, into),
        )
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_sync(ctx: lpf_t, _attr: c_int) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { call(ctx, "lpf_sync", |handle| handle.core.sync()) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_resize_memory_register(ctx: lpf_t, max_regs: usize) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { call(ctx, "lpf_resize_memory_register", |handle| handle.core.reserve_slots(max_regs)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_resize_message_queue(ctx: lpf_t, max_msgs: usize) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { call(ctx, "lpf_resize_message_queue", |handle| handle.core.reserve_requests(max_msgs)) }
}
