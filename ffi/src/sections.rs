//! Starting and ending sections: exec, rehook and abort.

use lpf::runtime::{Section, Share, alone};
use lpf_core::{Context, Error, ErrorKind, Interface, Result};

use crate::foreign::call_spmd;
use crate::handle::{Handle, guarded, null_argument, report};
use crate::types::{NO_ARGS, SUCCESS, Spmd, lpf_args_t, lpf_err_t, lpf_func_t, lpf_pid_t, lpf_spmd_t, lpf_t};
use crate::{debug, startup, symbols};

/// The exit status of `lpf_abort`.
pub const ABORTED: i32 = 6;

/// Runs one process's part of a section. `leave` ends it, whatever `spmd` did.
///
/// # Safety
/// `spmd` may be called with `args`.
pub unsafe fn run_spmd(
    section: Section,
    spmd: Spmd,
    args: &lpf_args_t,
    leave: impl FnOnce(&mut Context) -> Result,
) -> Result {
    let (pid, nprocs) = (section.core.pid(), section.core.nprocs());
    let _suspended = crate::bsp::suspend_way_back();
    // On the heap, to leave the whole stack to the program.
    let mut handle = Box::new(Handle::of_section(section));
    debug::attach(&mut handle);
    // SAFETY: the caller's promise; the handle outlives the call, and is not touched during it.
    if let Err(thrown) = unsafe { call_spmd(spmd, lpf_t((&raw mut *handle).cast()), pid, nprocs, args) } {
        handle.core.fail("", thrown);
    }
    debug::detach(&mut handle);
    leave(&mut handle.core)
}

/// Ends the section of `ctx` from within its SPMD function.
///
/// # Safety
/// `ctx` is that of this thread's innermost [`run_spmd`], to which the thread never returns.
pub unsafe fn leave_for_good(ctx: lpf_t) {
    // SAFETY: the caller's promise, so this is the box's only drop.
    let mut handle = unsafe { Box::<Handle>::from_raw(ctx.0.cast()) };
    debug::detach(&mut handle);
    // A fault has been printed, and the process that started the section acts on it.
    let _ = handle.core.leave();
}

/// The function and its `f_symbols`, after checking what the library itself needs.
///
/// # Safety
/// `args.f_symbols` is `NULL` or points to `args.f_size` functions.
pub unsafe fn functions<'a>(spmd: lpf_spmd_t, args: &lpf_args_t) -> Result<(Spmd, &'a [lpf_func_t])> {
    let spmd = spmd.ok_or_else(|| null_argument("the SPMD function"))?;
    match args.f_size {
        0 => Ok((spmd, &[])),
        _ if args.f_symbols.is_null() => Err(null_argument("f_symbols")),
        // SAFETY: the caller's promise.
        count => Ok((spmd, unsafe { std::slice::from_raw_parts(args.f_symbols, count) })),
    }
}

/// The code for a section started from `ctx`. Its failure is noted there, but is no fault of that context.
///
/// # Safety
/// As for [`Handle::of`].
unsafe fn section_code(ctx: lpf_t, name: &str, section: impl FnOnce() -> Result) -> lpf_err_t {
    let Err(error) = guarded(section) else { return SUCCESS };
    let code = report(name, &error);
    // SAFETY: the caller's promise.
    if let Ok(handle) = unsafe { Handle::of(ctx) } {
        handle.last_error = Some(error);
    }
    code
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_exec(
    ctx: lpf_t,
    most: lpf_pid_t,
    spmd: lpf_spmd_t,
    args: lpf_args_t,
) -> lpf_err_t {
    // SAFETY: the header's contract. Only process 0 gets the caller's input and output.
    unsafe {
        section_code(ctx, "lpf_exec", || {
            let (share, (spmd, f_symbols)) = (Handle::of(ctx)?.share, functions(spmd, &args)?);
            if most == 0 {
                return Err(Error::new(
                    ErrorKind::Argument,
                    "P is 0, but a section needs at least one process",
                ));
            }
            let (args, others) =
                (&args, &lpf_args_t { f_symbols: args.f_symbols, f_size: args.f_size, ..NO_ARGS });
            let body = |section: Section| {
                let args = if section.core.pid() == 0 { args } else { others };
                run_spmd(section, spmd, args, Context::leave)
            };
            let job = if share == Some(Share::ALONE) { None } else { startup::job()? };
            let Some(job) = job else {
                return body(Section { core: alone()?, share: Share::ALONE });
            };
            let share = share.unwrap_or_else(|| job.root_share());
            let nprocs = most.min(share.len);
            let crosses_processes = job.processes.as_ref().is_some_and(|all| all.are_needed(share, nprocs));
            let task = if crosses_processes { symbols::encode(spmd, f_symbols)? } else { Vec::new() };
            job.exec(share, nprocs, Interface::C, &task, body)
        })
    }
}

/// Runs the part of a process that another one has summoned with `task`.
pub fn serve(mut section: Section, task: &[u8]) -> Result {
    match symbols::decode(task) {
        Ok((spmd, functions)) => {
            let f_symbols = if functions.is_empty() { std::ptr::null() } else { functions.as_ptr() };
            let args = lpf_args_t { f_symbols, f_size: functions.len(), ..NO_ARGS };
            // SAFETY: these are this process's addresses of what the caller of `lpf_exec` vouched for.
            unsafe { run_spmd(section, spmd, &args, Context::leave) }
        }
        Err(error) => {
            section.core.fail("lpf_exec", error);
            section.core.leave()
        }
    }
}

/// Runs `spmd` on the processes of `outer`, in a fresh context.
///
/// # Safety
/// `outer` is valid and this thread's, and `spmd` may be called with `args`.
pub unsafe fn run_nested(
    outer: *mut Context,
    share: Share,
    name: &'static str,
    spmd: lpf_spmd_t,
    args: &lpf_args_t,
) -> Result {
    // SAFETY: the caller's promise. No reference to `outer` is held while the program runs.
    unsafe {
        let mut core = (*outer).begin_nested(name)?;
        match functions(spmd, args) {
            Ok((spmd, _)) => {
                run_spmd(Section { core, share }, spmd, args, |inner| (*outer).end_nested(inner))
            }
            // The peers are in the section already, and must hear of this.
            Err(error) => {
                core.fail(name, error);
                (*outer).end_nested(&mut core)
            }
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_rehook(ctx: lpf_t, spmd: lpf_spmd_t, args: lpf_args_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        section_code(ctx, "lpf_rehook", || {
            // A pointer, since the program may use the outer context while it is in the inner one.
            let handle = Handle::address(ctx)?;
            let share = match (*handle).share {
                Some(share) => share,
                None => startup::job()?.map_or(Share::ALONE, |job| job.root_share()),
            };
            run_nested(&raw mut (*handle).core, share, "lpf_rehook", spmd, &args)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_abort(ctx: lpf_t) -> lpf_err_t {
    startup::flush_output();
    // SAFETY: the header's contract.
    match unsafe { Handle::of(ctx) } {
        Ok(handle) => handle.core.abort(ABORTED),
        Err(_) => lpf_core::exit_now(ABORTED),
    }
}
