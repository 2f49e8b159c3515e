//! What a program can ask about its machine: `lpf_probe` and `lpf/topology.h`.

use std::ffi::{CString, c_char, c_int};
use std::sync::LazyLock;

use lpf::runtime::costs;
use lpf_job::Engine;

use crate::handle::{Handle, call, output};
use crate::startup;
use crate::types::{lpf_err_t, lpf_pid_t, lpf_t};

type Parameter = Option<extern "C" fn(lpf_pid_t, usize, c_int) -> f64>;

#[repr(C)]
pub struct lpf_machine_t {
    pub p: lpf_pid_t,
    pub free_p: lpf_pid_t,
    g: Parameter,
    l: Parameter,
}

#[unsafe(no_mangle)]
pub static LPF_INVALID_MACHINE: lpf_machine_t = lpf_machine_t { p: 0, free_p: 0, g: None, l: None };

extern "C" fn g(_nprocs: lpf_pid_t, message_size: usize, _attr: c_int) -> f64 {
    costs::read(|machine| machine.g(message_size))
}

extern "C" fn l(_nprocs: lpf_pid_t, message_size: usize, _attr: c_int) -> f64 {
    costs::read(|machine| machine.l(message_size))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_probe(ctx: lpf_t, machine: *mut lpf_machine_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(ctx, "lpf_probe", |handle| {
            let (machine, job) = (output(machine, "the place for the machine")?, startup::job()?);
            // Without a job of the library's own, a hook's processes are all that is known.
            let p = job.map_or(handle.core.nprocs(), |job| job.nprocs);
            let free_p = handle.share.or(job.map(|job| job.root_share())).map_or(1, |share| share.len);
            costs::prepare()?;
            machine.write(lpf_machine_t { p, free_p, g: Some(g), l: Some(l) });
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_node_of(ctx: lpf_t, pid: lpf_pid_t, node: *mut lpf_pid_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(ctx, "lpf_node_of", |handle| {
            output(node, "the place for the node")?.write(handle.core.node_of(pid)?);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_engine_name(ctx: lpf_t) -> *const c_char {
    static NAMES: LazyLock<[CString; Engine::ALL.len()]> =
        LazyLock::new(|| Engine::ALL.map(|engine| CString::new(engine.name()).unwrap_or_default()));
    // SAFETY: the header's contract.
    let name = unsafe { Handle::of(ctx) }.and_then(|handle| match handle.share {
        Some(_) => Ok(handle.core.engine()),
        None => startup::engine().map(Engine::name),
    });
    let found = name.ok().and_then(|name| NAMES.iter().find(|known| known.as_bytes() == name.as_bytes()));
    found.map_or(std::ptr::null(), |name| name.as_ptr())
}
