//! The functions behind the macros of the debug layer's `lpf/core.h`. Each checks, then makes the plain call.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::rc::Rc;

use lpf_core::Context;
use lpf_debug::{Finding, Layer, Place, Request, Site};

use super::reports::{crash, violation};
use crate::handle::Handle;
use crate::hooks::{lpf_hook, lpf_init_t};
use crate::probe::{lpf_machine_t, lpf_probe};
use crate::requests::{self, slot_id};
use crate::sections::{lpf_exec, lpf_rehook};
use crate::types::{SUCCESS, lpf_args_t, lpf_err_t, lpf_memslot_t, lpf_pid_t, lpf_spmd_t, lpf_t};

/// A call on a context that is known to be live.
struct Call {
    site: Site,
    handle: *const Handle,
    layer: Rc<Layer>,
}

impl Call {
    /// # Safety
    /// `file` is a C string. If `ctx` is live, it is this thread's until the call is dropped.
    unsafe fn new(file: *const c_char, line: c_int, name: &CStr, ctx: lpf_t) -> Self {
        // SAFETY: the caller's promise, and only a live context is followed.
        let (site, handle) =
            unsafe { (site(file, line, name), super::is_live(ctx).then(|| Handle::of(ctx))) };
        match handle.and_then(Result::ok).and_then(|handle| Some((handle.debug.clone()?, handle))) {
            Some((layer, handle)) => Self { site, handle, layer },
            None => crash(site, os_process(), format_args!("{:p} is no context of a running section", ctx.0)),
        }
    }

    fn core(&self) -> &Context {
        // SAFETY: the promise given to `new`. No caller keeps the reference across the plain call.
        unsafe { &(*self.handle).core }
    }

    fn require(&self, finding: Finding) {
        finding.unwrap_or_else(|text| violation(self.core(), self.site, text));
    }

    /// A failed context activates nothing and moves nothing, so its calls would be blamed for the failure.
    fn require_unless_failed(&self, check: impl FnOnce(&Layer, &Context) -> Finding) {
        if self.core().fault().is_none() {
            self.require(check(&self.layer, self.core()));
        }
    }

    /// # Safety
    /// If `plain` succeeds, it has written to `slot`.
    unsafe fn register(&self, slot: *mut lpf_memslot_t, plain: impl FnOnce() -> lpf_err_t) -> lpf_err_t {
        self.require_unless_failed(|layer, _| layer.check_register());
        let code = plain();
        if code == SUCCESS {
            // SAFETY: the caller's promise.
            self.layer.charge_slot(slot_id(unsafe { slot.read() }), self.site);
        }
        code
    }

    /// Puts what the core does during `plain` down to this call.
    fn make(&self, plain: impl FnOnce() -> lpf_err_t) -> lpf_err_t {
        let outer = self.site.enter();
        let code = plain();
        outer.enter();
        code
    }

    fn request(&self, request: &Request, plain: impl FnOnce() -> lpf_err_t) -> lpf_err_t {
        self.require_unless_failed(|layer, cx| layer.check_request(cx, request));
        let code = self.make(plain);
        if code == SUCCESS {
            self.layer.charge_request(request);
        }
        code
    }
}

/// # Safety
/// `file` is `NULL` or a C string.
#[inline]
unsafe fn site(file: *const c_char, line: c_int, call: &CStr) -> Site {
    // SAFETY: the caller's promise.
    Site::new(if file.is_null() { c"??" } else { unsafe { CStr::from_ptr(file) } }, line, call)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_debug_enter(file: *const c_char, line: c_int, call: *const c_char) {
    // SAFETY: the header's macros pass string literals.
    unsafe { site(file, line, CStr::from_ptr(call)) }.enter();
}

#[unsafe(no_mangle)]
pub extern "C" fn lpf_debug_leave(result: c_int) -> c_int {
    Site::UNKNOWN.enter();
    result
}

/// Names the caller where it has no pid.
fn os_process() -> String {
    format!("OS process {}", std::process::id())
}

fn place(slot: lpf_memslot_t, offset: usize) -> Place {
    Place { slot: slot_id(slot), offset }
}

fn check_section(spmd: lpf_spmd_t, args: &lpf_args_t) -> Finding {
    spmd.ok_or("the SPMD function is NULL")?;
    let parts = [
        ("input", args.input.is_null(), args.input_size),
        ("output", args.output.is_null(), args.output_size),
        ("f_symbols", args.f_symbols.is_null(), args.f_size),
    ];
    match parts.into_iter().find(|&(_, is_null, size)| is_null && size > 0) {
        Some((name, _, size)) => Err(format!("args.{name} is NULL, but its size is {size}")),
        None => Ok(()),
    }
}

/// Defines functions that take the caller's file and line, then a context. The body sees them as `$call`.
macro_rules! checked {
    ($(
        fn $name:ident as $plain:literal ($call:ident, $ctx:ident $(, $argument:ident: $type:ty)*) $body:block
    )*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(
            file: *const c_char,
            line: c_int,
            $ctx: lpf_t,
            $($argument: $type),*
        ) -> lpf_err_t {
            // SAFETY: the contract of the plain call, whose arguments these are.
            unsafe {
                let $call = Call::new(file, line, $plain, $ctx);
                $body
            }
        }
    )*};
}

checked! {
    fn lpf_debug_exec as c"lpf_exec" (call, ctx, most: lpf_pid_t, spmd: lpf_spmd_t, args: lpf_args_t) {
        call.require(if most == 0 { Err("P is 0".to_owned()) } else { check_section(spmd, &args) });
        lpf_exec(ctx, most, spmd, args)
    }

    fn lpf_debug_rehook as c"lpf_rehook" (call, ctx, spmd: lpf_spmd_t, args: lpf_args_t) {
        call.require(check_section(spmd, &args));
        lpf_rehook(ctx, spmd, args)
    }

    fn lpf_debug_register_global as c"lpf_register_global" (
        call, ctx, pointer: *mut c_void, size: usize, slot: *mut lpf_memslot_t
    ) {
        call.register(slot, || requests::lpf_register_global(ctx, pointer, size, slot))
    }

    fn lpf_debug_register_local as c"lpf_register_local" (
        call, ctx, pointer: *mut c_void, size: usize, slot: *mut lpf_memslot_t
    ) {
        call.register(slot, || requests::lpf_register_local(ctx, pointer, size, slot))
    }

    fn lpf_debug_deregister as c"lpf_deregister" (call, ctx, slot: lpf_memslot_t) {
        call.require_unless_failed(|layer, cx| layer.check_deregister(cx, slot_id(slot)));
        requests::lpf_deregister(ctx, slot)
    }

    fn lpf_debug_put as c"lpf_put" (
        call, ctx, src: lpf_memslot_t, src_offset: usize,
        pid: lpf_pid_t, dst: lpf_memslot_t, dst_offset: usize, size: usize, attr: c_int
    ) {
        let (local, remote) = (place(src, src_offset), place(dst, dst_offset));
        let request = Request { site: call.site, is_put: true, peer: pid, local, remote, size };
        let plain = || requests::lpf_put(ctx, src, src_offset, pid, dst, dst_offset, size, attr);
        call.request(&request, plain)
    }

    fn lpf_debug_get as c"lpf_get" (
        call, ctx, pid: lpf_pid_t, src: lpf_memslot_t, src_offset: usize,
        dst: lpf_memslot_t, dst_offset: usize, size: usize, attr: c_int
    ) {
        let (local, remote) = (place(dst, dst_offset), place(src, src_offset));
        let request = Request { site: call.site, is_put: false, peer: pid, local, remote, size };
        let plain = || requests::lpf_get(ctx, pid, src, src_offset, dst, dst_offset, size, attr);
        call.request(&request, plain)
    }

    fn lpf_debug_sync as c"lpf_sync" (call, ctx, attr: c_int) {
        call.make(|| requests::lpf_sync(ctx, attr))
    }

    fn lpf_debug_probe as c"lpf_probe" (_call, ctx, machine: *mut lpf_machine_t) {
        lpf_probe(ctx, machine)
    }

    fn lpf_debug_resize_memory_register as c"lpf_resize_memory_register" (_call, ctx, max_regs: usize) {
        requests::lpf_resize_memory_register(ctx, max_regs)
    }

    fn lpf_debug_resize_message_queue as c"lpf_resize_message_queue" (_call, ctx, max_msgs: usize) {
        requests::lpf_resize_message_queue(ctx, max_msgs)
    }

    fn lpf_debug_abort as c"lpf_abort" (call, ctx) {
        violation(call.core(), call.site, "the program ends the job".into())
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_debug_hook(
    file: *const c_char,
    line: c_int,
    init: lpf_init_t,
    spmd: lpf_spmd_t,
    args: lpf_args_t,
) -> lpf_err_t {
    // SAFETY: the contract of `lpf_hook`.
    unsafe {
        let site = site(file, line, c"lpf_hook");
        let pid = init.as_ref().map(|group| group.core.pid());
        match (check_section(spmd, &args), pid) {
            (Ok(()), Some(_)) => lpf_hook(init, spmd, args),
            (Ok(()), None) => crash(site, os_process(), "the lpf_init_t is LPF_INIT_NONE"),
            (Err(text), _) => crash(site, pid.map_or_else(os_process, |pid| format!("process {pid}")), text),
        }
    }
}
