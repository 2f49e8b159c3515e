//! Counts the messages that a job sends, through MPI's profiling interface.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use lpf::mpi::rsmpi::ffi::{self, MPI_Aint, MPI_Comm, MPI_Datatype, MPI_Request, MPI_Win};
use lpf::{Context, Result};

use crate::meter::{Counts, bytes, count, note};
use crate::patterns::IN_RUST;

/// The second argument of each is a number of bytes.
macro_rules! intercept {
    ($($name:ident => $real:ident($buffer:ty, $($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(buffer: $buffer, len: c_int, $($argument: $type),*) -> c_int {
            note(|counts| counts.sent.add(len as usize));
            // SAFETY: the arguments of the same function.
            unsafe { ffi::$real(buffer, len, $($argument),*) }
        }
    )*};
}

intercept! {
    MPI_Isend => PMPI_Isend(*const c_void, t: MPI_Datatype, to: c_int, tag: c_int, c: MPI_Comm, r: *mut MPI_Request);
    MPI_Issend => PMPI_Issend(*const c_void, t: MPI_Datatype, to: c_int, tag: c_int, c: MPI_Comm, r: *mut MPI_Request);
    MPI_Rget => PMPI_Rget(*mut c_void, t: MPI_Datatype, from: c_int, at: MPI_Aint, m: c_int, u: MPI_Datatype,
        w: MPI_Win, r: *mut MPI_Request);
}

fn row(cx: &mut Context, name: &str, counts: Counts) -> Result {
    let [messages, volume] =
        cx.allreduce([counts.sent.messages, counts.sent.bytes], |a, b| [a[0].max(b[0]), a[1].max(b[1])])?;
    if cx.pid() == 0 {
        println!("| {name} | {messages}; {} |", bytes(volume));
    }
    Ok(())
}

pub fn report() -> Result {
    lpf::run(|cx| {
        if cx.pid() == 0 {
            println!("The most messages and bytes that a rank sends\n");
            println!("| Pattern | {}, p = {} |\n|---|---|", cx.engine(), cx.nprocs());
        }
        Ok(())
    })?;
    let empty_section = count(|| lpf::run(|_| Ok(())))?;
    lpf::run(|cx| row(cx, "an empty section", empty_section))?;
    IN_RUST
        .iter()
        .try_for_each(|&(name, pattern)| lpf::run(|cx| pattern(cx).and_then(|counts| row(cx, name, counts))))
}
