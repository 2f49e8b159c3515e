//! Sections on threads or processes that exist already: `lpf_hook` and `lpf/pthread.h`.

use std::sync::Arc;

use lpf::machine::Machine;
use lpf::runtime::{Share, costs, join_threads, open_hook};
use lpf_core::{Context, Interface, Result, Transport};

use crate::handle::{guarded, null_argument, output, report};
use crate::sections::run_nested;
use crate::types::{SUCCESS, lpf_args_t, lpf_err_t, lpf_pid_t, lpf_spmd_t};

pub struct Group {
    /// Each hook is a section nested in it.
    pub core: Context,
    machine: Option<Arc<Machine>>,
}

pub type lpf_init_t = *mut Group;

/// Stores an `lpf_init_t` over the transport that `join` makes.
///
/// # Safety
/// `init` is `NULL` or valid for writing.
pub unsafe fn initialize(
    name: &str,
    init: *mut lpf_init_t,
    join: impl FnOnce() -> Result<Box<dyn Transport>>,
) -> lpf_err_t {
    code(name, || {
        // SAFETY: the caller's promise.
        let init = unsafe { output(init, "the place for the lpf_init_t") }?;
        init.write(std::ptr::null_mut());
        let mut core = Context::new(join()?, Interface::C);
        let machine = open_hook(&mut core, costs::measure_hook)?;
        init.write(Box::into_raw(Box::new(Group { core, machine })));
        Ok(())
    })
}

/// Leaves the group and drops its transport.
///
/// # Safety
/// `init` is `NULL`, or came from [`initialize`] and is not used again.
pub unsafe fn finalize(name: &str, init: lpf_init_t) -> lpf_err_t {
    // SAFETY: the caller's promise.
    code(name, || unsafe { Box::from_raw(checked(init)?) }.core.leave())
}

fn checked(init: lpf_init_t) -> Result<lpf_init_t> {
    if init.is_null() { Err(null_argument("the lpf_init_t")) } else { Ok(init) }
}

fn code(name: &str, work: impl FnOnce() -> Result) -> lpf_err_t {
    guarded(work).map_or_else(|error| report(name, &error), |()| SUCCESS)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_hook(init: lpf_init_t, spmd: lpf_spmd_t, args: lpf_args_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    code("lpf_hook", || unsafe {
        let group = checked(init)?;
        (*group).machine.iter().for_each(costs::enforce);
        run_nested(&raw mut (*group).core, Share::ALONE, "lpf_hook", spmd, &args)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_pthread_initialize(
    pid: lpf_pid_t,
    nprocs: lpf_pid_t,
    init: *mut lpf_init_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { initialize("lpf_pthread_initialize", init, || join_threads(pid, nprocs)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_pthread_finalize(init: lpf_init_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { finalize("lpf_pthread_finalize", init) }
}
