//! The start and the end of a C program whose job has several OS processes.
//!
//! Only process 0 enters `main`; the others serve its sections. They must have run the program's static
//! constructors first, which a constructor of this library would be too early for. So the library stands
//! in for `__libc_start_main`, and hands the real one a `main` of its own.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use lpf::runtime::{Job, costs};
use lpf_core::{Error, ErrorKind, Interface, Result};
use lpf_job::Engine;

use crate::handle::{guarded, report};

pub type Main = unsafe extern "C-unwind" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;
type Finalizer = Option<unsafe extern "C" fn()>;
type StartMain = unsafe extern "C" fn(
    Main,
    c_int,
    *mut *mut c_char,
    Finalizer,
    Finalizer,
    Finalizer,
    *mut c_void,
) -> c_int;

/// The program's `main`, and the loader's function that runs the destructors of shared libraries.
static PROGRAM: OnceLock<(Main, Finalizer)> = OnceLock::new();
static STARTED: OnceLock<&Job> = OnceLock::new();

unsafe extern "C" {
    safe fn shim_default_engine() -> *const c_char;
    /// Writes out what the program has printed so far, before an end that runs no exit handlers.
    #[link_name = "shim_flush_output"]
    pub safe fn flush_output();
}

fn default_engine() -> Result<Option<Engine>> {
    let name = shim_default_engine();
    // SAFETY: where the program defines the symbol, it is a constant C string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_string_lossy());
    name.map(|name| name.parse().map_err(Error::other)).transpose()
}

/// The job's engine, found without starting it.
pub fn engine() -> Result<Engine> {
    Job::choose_engine(default_engine()?)
}

/// The job, or `None` if it is an MPI job that the program runs itself.
pub fn job() -> Result<Option<&'static Job>> {
    if let Some(job) = STARTED.get() {
        return Ok(Some(job));
    }
    match engine()? {
        Engine::Pthread => {}
        #[cfg(feature = "mpi")]
        engine if engine.runs_on_mpi() && !crate::mpi::auto_initialize() => return Ok(None),
        engine if PROGRAM.get().is_none() => {
            let text = format_args!(
                "the {engine} engine needs the program itself to be linked with liblpf, ahead of libc"
            );
            return Err(Error::new(ErrorKind::Startup, text));
        }
        _ => {}
    }
    let job = Job::get(default_engine()?)?;
    // Several OS processes can only measure once they serve.
    if STARTED.set(job).is_ok() && job.processes.is_none() {
        costs::measure_job(job)?;
    }
    Ok(Some(job))
}

/// The program's `main`, unless the library was loaded after the program had started.
pub fn main_function() -> Option<Main> {
    PROGRAM.get().map(|program| program.0)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __libc_start_main(
    main: Main,
    argc: c_int,
    argv: *mut *mut c_char,
    init: Finalizer,
    fini: Finalizer,
    rtld_fini: Finalizer,
    stack_end: *mut c_void,
) -> c_int {
    PROGRAM.get_or_init(|| (main, rtld_fini));
    #[cfg(feature = "mpi")]
    crate::mpi::initialize_early();
    // SAFETY: the next definition is the C library's, which has this signature.
    unsafe {
        let real = libc::dlsym(libc::RTLD_NEXT, c"__libc_start_main".as_ptr());
        let real =
            std::mem::transmute::<*mut c_void, Option<StartMain>>(real).expect("the C library is shared");
        real(enter, argc, argv, init, fini, Some(finish), stack_end)
    }
}

/// Runs in place of `main`. An exception or a `pthread_exit` may unwind out of the real one.
unsafe extern "C-unwind" fn enter(
    argc: c_int,
    argv: *mut *mut c_char,
    environment: *mut *mut c_char,
) -> c_int {
    match guarded(job) {
        Ok(Some(job @ Job { processes: Some(processes), .. })) => {
            processes.start_serving();
            if let Err(error) = guarded(|| costs::measure_job(job)) {
                report("start-up", &error);
                return 1;
            }
            if processes.rank() > 0 {
                // A section's failure is for its leader to return.
                while job.serve(Interface::C, crate::sections::serve).is_some() {}
                return 0;
            }
        }
        Ok(Some(_)) => {}
        // SAFETY: `main` has not begun, and a constructor's thread that read the environment would race with
        // the program's own `MPI_Init` too.
        Ok(None) => unsafe { lpf::runtime::claim_rank() },
        Err(error) => {
            report("start-up", &error);
            return 1;
        }
    }
    // SAFETY: these are the arguments that the C library has for `main`.
    main_function().map_or(1, |main| unsafe { main(argc, argv, environment) })
}

/// Runs after the program's own exit handlers and destructors, which may still start sections, and before
/// those of the shared libraries, which the engine needs.
unsafe extern "C" fn finish() {
    if let Some(processes) = STARTED.get().and_then(|job| job.processes.as_ref()) {
        flush_output();
        if let Some(ctx) = crate::bsp::ended_section() {
            // SAFETY: the context is this thread's, and an exit never returns to the frame that owns it.
            processes.leave_at_exit(|| unsafe { crate::sections::leave_for_good(ctx) });
        }
        // Whatever the status, the others only wait for orders, and can part in peace.
        processes.part(0);
    }
    if let Some((_, Some(rtld_fini))) = PROGRAM.get() {
        // SAFETY: this runs when and as often as the C library would have called it.
        unsafe { rtld_fini() };
    }
}
