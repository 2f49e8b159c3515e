//! Beginning, ending and aborting a section.
//!
//! `bsp_begin` is reached twice: by the starting process, which runs the whole function again through
//! `lpf_exec`, and then by each process of that section, which only creates its object.

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_uint};
use std::fmt::Display;
use std::mem::{MaybeUninit, transmute};
use std::ptr::null_mut;

use lpf_bsplib::Options;
use lpf_job::Settings;

use super::exit;
use crate::bsplib::Object;
use crate::handle::Handle;
use crate::probe::lpf_probe;
use crate::sections::lpf_exec;
use crate::startup::{Main, main_function};
use crate::types::{NO_ARGS, ROOT, SUCCESS, Spmd, lpf_args_t, lpf_func_t, lpf_pid_t, lpf_t};

/// The program's function may throw.
type Part = unsafe extern "C-unwind" fn();
type Entry = unsafe extern "C-unwind" fn(lpf_t, lpf_pid_t, lpf_pid_t, lpf_args_t);

/// Where a thread stands in its innermost section, or outside all.
#[derive(Clone, Copy)]
struct Level {
    ctx: lpf_t,
    /// The next `bsp_begin` is the one that started this section.
    awaits_begin: bool,
    /// What `bsp_init` has named on this level.
    part: Option<Part>,
}

thread_local! {
    static LEVEL: Cell<Level> = const { Cell::new(Level { ctx: ROOT, awaits_begin: false, part: None }) };
    /// A box from `bsp_begin` to `bsp_end`, and null otherwise.
    static OBJECT: Cell<*mut Object> = const { Cell::new(null_mut()) };
}

unsafe extern "C" {
    fn shim_bsp_abort(format: *const c_char, ...) -> !;
    static environ: *mut *mut c_char;
}

/// The shared library exports only what Rust defines, so this jumps to the C function, arguments and all.
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplibstd_abort() -> ! {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    std::arch::naked_asm!("jmp {}", sym shim_bsp_abort);
    #[cfg(any(target_arch = "aarch64", target_arch = "arm", target_arch = "loongarch64"))]
    std::arch::naked_asm!("b {}", sym shim_bsp_abort);
    #[cfg(target_arch = "riscv64")]
    std::arch::naked_asm!("tail {}", sym shim_bsp_abort);
}

/// Ends the job because of an error in the call `name`.
#[cold]
#[inline(never)]
pub fn abort(name: &str, why: impl Display) -> ! {
    let place = match LEVEL.get().ctx {
        ROOT => String::new(),
        // SAFETY: a level lasts no longer than its context.
        ctx => unsafe { Handle::of(ctx) }.map_or(String::new(), |at| format!("process {}: ", at.core.pid())),
    };
    let line = CString::new(format!("lpf: {place}{name}: {why}\n")).unwrap_or_default();
    // SAFETY: the format takes one C string.
    unsafe { shim_bsp_abort(c"%s".as_ptr(), line.as_ptr()) }
}

/// The thread's object, for the call `name`.
///
/// # Safety
/// The reference is dropped before that call returns.
#[inline(always)]
pub unsafe fn object<'a>(name: &str) -> &'a mut Object {
    // SAFETY: only this thread has the box, and it is in no other call.
    unsafe { OBJECT.get().as_mut() }.unwrap_or_else(|| abort(name, "not between bsp_begin and bsp_end"))
}

fn take_object() -> Option<Box<Object>> {
    let object = OBJECT.replace(null_mut());
    // SAFETY: it came from `Box::into_raw`, and is now out of everybody else's reach.
    (!object.is_null()).then(|| unsafe { Box::from_raw(object) })
}

/// The context of a section in which this thread has passed `bsp_end`. Its work there is done, and many
/// programs call `exit` next.
pub fn ended_section() -> Option<lpf_t> {
    let level = LEVEL.get();
    (level.ctx != ROOT && !level.awaits_begin && OBJECT.get().is_null()).then_some(level.ctx)
}

/// The processes of the section, or else of the job.
pub fn nprocs() -> lpf_pid_t {
    let mut machine = MaybeUninit::uninit();
    // SAFETY: as in `object`; a probe that succeeds fills the machine.
    unsafe {
        match OBJECT.get().as_ref() {
            Some(object) => object.context().nprocs(),
            None if lpf_probe(LEVEL.get().ctx, machine.as_mut_ptr()) == SUCCESS => machine.assume_init().p,
            None => abort("bsp_nprocs", "the job cannot start"),
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplibstd_init(part: Option<Part>, _argc: c_int, _argv: *mut *mut c_char) {
    if part.is_none() {
        abort("bsp_init", "the function is NULL");
    }
    LEVEL.set(Level { part, ..LEVEL.get() });
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn bsplibstd_spawn(most: c_uint) -> c_int {
    let level = LEVEL.get();
    if level.awaits_begin {
        LEVEL.set(Level { awaits_begin: false, part: None, ..level });
        begin(level.ctx);
        return 0;
    }
    if level.part.is_none() && level.ctx != ROOT {
        abort("bsp_begin", "a section has begun already, and a nested one needs its own bsp_init");
    }
    if most == 0 {
        abort("bsp_begin", "a section needs at least one process");
    }
    // SAFETY: each entry gets the kind of function that it calls, as the header's contract allows.
    unsafe {
        let Some(part) = level.part else {
            let main = main_function().unwrap_or_else(|| abort("bsp_begin", "call bsp_init first"));
            exec(level.ctx, most, enter_main, transmute::<Main, lpf_func_t>(main));
            std::process::exit(0);
        };
        exec(level.ctx, most, enter_part, transmute::<Part, lpf_func_t>(part));
    }
    1
}

/// # Safety
/// `ctx` is this thread's, and `entry` may be given `function` as its only symbol.
unsafe fn exec(ctx: lpf_t, most: lpf_pid_t, entry: Entry, function: lpf_func_t) {
    let args = lpf_args_t { f_symbols: &function, f_size: 1, ..NO_ARGS };
    // SAFETY: the caller's promise. An SPMD function is called from C++, which catches what it throws.
    if unsafe { lpf_exec(ctx, most, Some(transmute::<Entry, Spmd>(entry)), args) } != SUCCESS {
        abort("bsp_begin", "the section has failed");
    }
}

unsafe extern "C-unwind" fn enter_part(ctx: lpf_t, pid: lpf_pid_t, _: lpf_pid_t, args: lpf_args_t) {
    // SAFETY: `bsplibstd_spawn` passed such a function.
    on_new_level(ctx, pid, || unsafe { args.f_symbols.cast::<Part>().read()() });
}

unsafe extern "C-unwind" fn enter_main(ctx: lpf_t, pid: lpf_pid_t, _: lpf_pid_t, args: lpf_args_t) {
    // SAFETY: `bsplibstd_spawn` passed `main`.
    on_new_level(ctx, pid, || _ = unsafe { args.f_symbols.cast::<Main>().read()(0, null_mut(), environ) });
}

fn on_new_level(ctx: lpf_t, pid: lpf_pid_t, program: impl Fn() + Copy) {
    /// Puts the outer level back, also when an exception passes.
    struct Outer(Level, *mut Object);
    impl Drop for Outer {
        fn drop(&mut self) {
            drop(take_object());
            LEVEL.set(self.0);
            OBJECT.set(self.1);
        }
    }
    let _outer =
        Outer(LEVEL.replace(Level { ctx, awaits_begin: true, part: None }), OBJECT.replace(null_mut()));
    exit::run(pid, program);
    if !OBJECT.get().is_null() {
        bsplibstd_end();
    }
}

fn begin(ctx: lpf_t) {
    let settings = Settings::get().unwrap_or_else(|error| abort("bsp_begin", error));
    let options = Options { is_safe: settings.bsplib_safe, max_unbuffered: settings.bsplib_max_hp_regs };
    // SAFETY: the context is that of the current level, and the object goes when the level does.
    let object = unsafe {
        let handle = Handle::of(ctx).unwrap_or_else(|error| abort("bsp_begin", error));
        Object::create(handle, options).unwrap_or_else(|error| abort("bsp_begin", error))
    };
    OBJECT.set(Box::into_raw(Box::new(object)));
}

#[unsafe(no_mangle)]
pub extern "C" fn bsplibstd_end() {
    let object = take_object().unwrap_or_else(|| abort("bsp_end", "there is no bsp_begin to match"));
    object.destroy().unwrap_or_else(|error| abort("bsp_end", error));
}
