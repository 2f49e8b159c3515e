//! `lpf/mpi.h`.

use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;

use lpf_core::{Error, ErrorKind, Result, TransportError};
use lpf_job::Engine;

use crate::handle::null_argument;
use crate::hooks::{self, lpf_init_t};
use crate::types::{SUCCESS, lpf_err_t, lpf_pid_t};

/// A program's own definition takes the place of this one: the loader prefers it, and the installed archive
/// has this one weak.
#[unsafe(no_mangle)]
pub static LPF_MPI_AUTO_INITIALIZE: c_int = 1;

unsafe extern "C" {
    safe fn shim_mpi_auto_initialize() -> c_int;
}

/// Whether the library initialises MPI before `main`.
pub(crate) fn auto_initialize() -> bool {
    shim_mpi_auto_initialize() != 0
}

/// MPICH 5 takes leave of its launcher in an exit handler, and only if MPI has been finalised by then. Without
/// that leave the launcher kills the other ranks. We finalise after all the program's handlers, so MPI must
/// register its own before the program's constructors can.
pub(crate) fn initialize_early() {
    let is_on_mpi = crate::startup::engine().is_ok_and(|engine| engine.runs_on_mpi());
    if is_on_mpi && auto_initialize() && !lpf_mpi::is_running() {
        // SAFETY: `MPI_Init` changes the environment too, so no other thread may be using it now.
        unsafe { lpf::runtime::claim_rank() };
        // The job's start meets any error again, and reports it.
        let _ = lpf_mpi::initialize();
    }
}

/// Runs after the program's exit handlers and destructors, any of which may call `MPI_Finalize`.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_THE_END: extern "C" fn() = {
    extern "C" fn end_own_mpi_job() {
        if !auto_initialize()
            && crate::startup::engine().is_ok_and(Engine::runs_on_mpi)
            && !lpf_mpi::is_running()
        {
            lpf_mpi::take_leave();
        }
    }
    end_own_mpi_job
};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_mpi_initialize_with_mpicomm(
    comm: lpf_mpi::MPI_Comm,
    init: *mut lpf_init_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        hooks::initialize("lpf_mpi_initialize_with_mpicomm", init, || lpf_mpi::hook(comm).map_err(not_joined))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_mpi_initialize_over_tcp(
    server: *const c_char,
    port: *const c_char,
    timeout: c_int,
    pid: lpf_pid_t,
    nprocs: lpf_pid_t,
    init: *mut lpf_init_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        hooks::initialize("lpf_mpi_initialize_over_tcp", init, || {
            let (server, port) = (text(server, "the server")?, text(port, "the port")?);
            let negative =
                |_| Error::new(ErrorKind::Argument, format_args!("the timeout {timeout} is negative"));
            let timeout = Duration::from_millis(timeout.try_into().map_err(negative)?);
            lpf_mpi::join_over_tcp(&server, &port, timeout, pid, nprocs).map_err(not_joined)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_mpi_finalize(init: lpf_init_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        // As from a C++ destructor that runs after `MPI_Finalize`, when there is nobody to take leave of.
        if !init.is_null() && !lpf_mpi::is_running() {
            drop(Box::from_raw(init));
            return SUCCESS;
        }
        hooks::finalize("lpf_mpi_finalize", init)
    }
}

fn not_joined(cause: TransportError) -> Error {
    Error::new(ErrorKind::Startup, cause)
}

/// # Safety
/// `string` is `NULL` or terminated.
unsafe fn text(string: *const c_char, what: &str) -> Result<String> {
    if string.is_null() {
        return Err(null_argument(what));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned())
}
