//! Every call into MPI, and so every difference between its vendors.
//!
//! All of these but [`is_running`] and [`abort`] need an MPI that is running, and one caller at a time.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::{Duration, Instant};

use mpi_sys as ffi;

use crate::Result;

/// Calls an MPI function, and turns its code into a result that names it.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::sys::check(stringify!($function), mpi_sys::$function($($argument),*))
    };
}

mod comm;
mod window;

pub use comm::{Comm, Request};
pub use window::Window;

#[inline(always)]
fn check(function: &'static str, code: c_int) -> Result {
    if code == 0 { Ok(()) } else { Err(describe(function, code).into()) }
}

#[cold]
fn describe(function: &str, code: c_int) -> String {
    let (mut text, mut len) = ([0u8; ffi::MPI_MAX_ERROR_STRING as usize], 0);
    // SAFETY: the buffer has the size that MPI asks for.
    unsafe { ffi::MPI_Error_string(code, text.as_mut_ptr().cast(), &mut len) };
    // MPICH's text is a stack of several lines.
    let text = String::from_utf8_lossy(&text[..len as usize]).replace('\n', " ");
    format!("{function}: {}", text.trim_end_matches(['\0', ' ']))
}

fn has_started() -> bool {
    let mut flag = 0;
    // SAFETY: MPI allows this call at any time.
    unsafe { ffi::MPI_Initialized(&mut flag) };
    flag != 0
}

/// Whether MPI has been initialised, and not yet finalised.
pub fn is_running() -> bool {
    let mut finalized = 0;
    // SAFETY: MPI allows this call at any time.
    unsafe { ffi::MPI_Finalized(&mut finalized) };
    has_started() && finalized == 0
}

/// Initialises MPI unless that is done, and says whether this library did it, now or earlier.
pub fn initialize() -> Result<bool> {
    static IS_OURS: AtomicBool = AtomicBool::new(false);
    if !has_started() {
        // SAFETY: MPI is not initialised, and takes null for the arguments of `main`.
        unsafe { call!(MPI_Init_thread(null_mut(), null_mut(), ffi::RSMPI_THREAD_SERIALIZED, &mut 0)) }?;
        IS_OURS.store(true, Ordering::Relaxed);
    }
    Ok(IS_OURS.load(Ordering::Relaxed))
}

/// The level of thread support that the caller would need beside other threads, unless MPI provides it.
pub fn missing_thread_level() -> Result<Option<&'static str>> {
    let (mut provided, mut is_main) = (0, 0);
    // SAFETY: MPI allows both calls on any thread, and the levels are constants.
    let (needed, name) = unsafe {
        call!(MPI_Query_thread(&mut provided))?;
        call!(MPI_Is_thread_main(&mut is_main))?;
        match is_main {
            0 => (ffi::RSMPI_THREAD_SERIALIZED, "MPI_THREAD_SERIALIZED"),
            _ => (ffi::RSMPI_THREAD_FUNNELED, "MPI_THREAD_FUNNELED"),
        }
    };
    Ok((provided < needed).then_some(name))
}

pub fn finalize() -> Result {
    // SAFETY: it takes no arguments.
    unsafe { call!(MPI_Finalize()) }
}

/// Ends the job with `status`, or with 1 where that would read as success.
pub fn abort(status: i32) -> ! {
    static STATUS: AtomicI32 = AtomicI32::new(1);
    extern "C" fn skip_other_handlers() {
        lpf_core::exit_now(STATUS.load(Ordering::Relaxed))
    }
    let status = if status & 0xff == 0 { 1 } else { status & 0xff };
    // lpfrun needs no help: it names the process, ends the others, and spares the user the launcher's banner.
    if is_running() && !matches!(lpf_job::link(), Ok(Some(_))) {
        STATUS.store(status, Ordering::Relaxed);
        let_output_drain();
        // SAFETY: MPI is running. MPICH leaves through `exit`, whose handlers could wait for a peer.
        unsafe {
            libc::atexit(skip_other_handlers);
            ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, status);
        }
    }
    lpf_core::exit_now(status)
}

/// A launcher that hears of an abort drops what it has not yet read from the process's pipes.
fn let_output_drain() {
    let deadline = Instant::now() + Duration::from_secs(1);
    let unread = || {
        let counts =
            [rustix::io::ioctl_fionread(std::io::stdout()), rustix::io::ioctl_fionread(std::io::stderr())];
        counts.into_iter().flatten().any(|count| count > 0)
    };
    while unread() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
}

type Task = Box<dyn FnOnce() + Send>;

/// A task that `MPI_Finalize` runs first of all, as the destructor of an attribute of `MPI_COMM_SELF`.
pub struct AtFinalize(c_int);

impl AtFinalize {
    pub fn new(task: Task) -> Result<Self> {
        unsafe extern "C" fn run(_: ffi::MPI_Comm, _: c_int, task: *mut c_void, _: *mut c_void) -> c_int {
            // SAFETY: the attribute is the box made below, and is deleted once.
            let task = unsafe { Box::from_raw(task.cast::<Task>()) };
            task();
            0
        }
        unsafe extern "C" fn do_not_copy(
            _: ffi::MPI_Comm,
            _: c_int,
            _: *mut c_void,
            _: *mut c_void,
            _: *mut c_void,
            copied: *mut c_int,
        ) -> c_int {
            // SAFETY: MPI passes the address of its flag.
            unsafe { *copied = 0 };
            0
        }
        let mut key = 0;
        // SAFETY: the callbacks have MPI's signatures, and `run` takes the box back.
        unsafe {
            call!(MPI_Comm_create_keyval(Some(do_not_copy), Some(run), &mut key, null_mut()))?;
            call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, Box::into_raw(Box::new(task)).cast()))?;
        }
        Ok(Self(key))
    }

    /// # Safety
    /// The task has not run yet.
    pub unsafe fn run_now(&self) -> Result {
        let mut key = self.0;
        // SAFETY: until the task runs, the key is ours and its attribute is set.
        unsafe {
            call!(MPI_Comm_delete_attr(ffi::RSMPI_COMM_SELF, key))?;
            call!(MPI_Comm_free_keyval(&mut key))
        }
    }
}
