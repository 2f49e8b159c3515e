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

/// Defines an entry point that tries to go on with a series, and else jumps to a twin with the same arguments.
macro_rules! transfer {
    ($name:ident($($argument:ident: $type:ty),*), |$core:ident| $in_series:expr, $in_full:expr) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(ctx: lpf_t, $($argument: $type),*) -> lpf_err_t {
            #[inline(never)]
            unsafe extern "C" fn in_full(ctx: lpf_t, $($argument: $type),*) -> lpf_err_t {
                // SAFETY: the header's contract.
                unsafe { call(ctx, stringify!($name), #[inline(always)] |Handle { core: $core, .. }| $in_full) }
            }
            // SAFETY: the header's contract.
            unsafe {
                let is_queued = Handle::at_once(ctx).is_some_and(|Handle { core: $core, .. }| $in_series);
                if is_queued { SUCCESS } else { in_full(ctx, $($argument),*) }
            }
        }
    };
}

transfer! {
    lpf_put(src: lpf_memslot_t, from: usize, peer: lpf_pid_t, dst: lpf_memslot_t, to: usize, len: usize, _attr: c_int),
    |core| core.try_put_in_series(Area::new(slot_id(src), from, len), peer, slot_id(dst), to),
    core.put(Source::Later(Area::new(slot_id(src), from, len)), peer, slot_id(dst), to)
}

transfer! {
    lpf_get(peer: lpf_pid_t, src: lpf_memslot_t, from: usize, dst: lpf_memslot_t, to: usize, len: usize, _attr: c_int),
    |core| core.try_get_in_series(peer, slot_id(src), from, Area::new(slot_id(dst), to, len)),
    core.get(peer, slot_id(src), from, Area::new(slot_id(dst), to, len))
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
