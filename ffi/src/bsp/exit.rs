//! `exit(0)` after `bsp_end`, where processes are threads.
//!
//! Every process of the section makes that call, and the first would end the others with its OS process, before
//! they have left the section. So on the threads that the library has started, it counts as a return.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::ended_section;

type Program<'a> = &'a dyn Fn();

thread_local! {
    /// Leads out of the program's function, for the OS process with this id and not for a fork of it.
    static WAY_BACK: Cell<(*mut c_void, u32)> = const { Cell::new((null_mut(), 0)) };
}

unsafe extern "C-unwind" {
    fn shim_call_with_way_back(
        body: unsafe extern "C-unwind" fn(*mut c_void, *const c_void),
        data: *const c_void,
    );
    fn shim_go_back(way_back: *mut c_void) -> !;
}

/// Runs `program` for process `pid` of a section.
pub fn run(pid: u32, program: impl Fn() + Copy) {
    unsafe extern "C-unwind" fn body(way_back: *mut c_void, program: *const c_void) {
        WAY_BACK.set((way_back, std::process::id()));
        // SAFETY: it is the reference below, which outlives the call.
        unsafe { (*program.cast::<Program>())() }
    }
    // Being `Copy`, it has no destructor that a jump could skip.
    let program: Program = &program;
    let _suspended = suspend();
    // SAFETY: `gettid` has no preconditions, and `body` gets what it expects.
    unsafe {
        // Process 0 is the caller's thread, and a process that has an OS process to itself is its first.
        if pid == 0 || libc::gettid() as u32 == std::process::id() {
            program()
        } else {
            shim_call_with_way_back(body, (&raw const program).cast())
        }
    }
}

/// Takes the way back away while the thread is in a further section, whose frames no jump may pass.
pub fn suspend() -> impl Drop {
    struct Outer((*mut c_void, u32));
    impl Drop for Outer {
        fn drop(&mut self) {
            WAY_BACK.set(self.0);
        }
    }
    Outer(WAY_BACK.replace((null_mut(), 0)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C-unwind" fn exit(status: c_int) -> ! {
    let (way_back, os_pid) = WAY_BACK.get();
    // SAFETY: a way back is set only while its `run` is on this thread's stack. Between the two are only the
    // program's frames, since a further section suspends it. The next `exit` is the C library's.
    unsafe {
        if status == 0 && os_pid == std::process::id() && ended_section().is_some() {
            shim_go_back(way_back)
        }
        let real = libc::dlsym(libc::RTLD_NEXT, c"exit".as_ptr());
        std::mem::transmute::<*mut c_void, Option<unsafe extern "C-unwind" fn(c_int) -> !>>(real)
            .expect("the C library is shared")(status)
    }
}
