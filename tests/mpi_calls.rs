//! What the engines ask of MPI, seen through its profiling interface.
#![cfg(feature = "mpi")]
#![allow(unsafe_code)]

mod mpi_support;

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use lpf::mpi::rsmpi::ffi::{self, MPI_Aint, MPI_Comm, MPI_Datatype, MPI_Info, MPI_Request, MPI_Win};
use lpf::{Context, Result};
use mpi_support::{job, on_both_engines, outside, passes};

type Calls = BTreeMap<&'static str, usize>;

static CALLS: Mutex<Calls> = Mutex::new(Calls::new());
/// The function that fails instead of reaching MPI.
static BROKEN: Mutex<&str> = Mutex::new("");

macro_rules! intercept {
    ($($name:ident => $real:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            *CALLS.lock().unwrap().entry(stringify!($name)).or_default() += 1;
            if *BROKEN.lock().unwrap() == stringify!($name) {
                return ffi::MPI_ERR_TRUNCATE as c_int;
            }
            // SAFETY: the arguments of the same function.
            unsafe { ffi::$real($($argument),*) }
        }
    )*};
}

intercept! {
    MPI_Isend => PMPI_Isend(b: *const c_void, n: c_int, t: MPI_Datatype, to: c_int, tag: c_int, c: MPI_Comm,
        r: *mut MPI_Request);
    MPI_Issend => PMPI_Issend(b: *const c_void, n: c_int, t: MPI_Datatype, to: c_int, tag: c_int, c: MPI_Comm,
        r: *mut MPI_Request);
    MPI_Rget => PMPI_Rget(b: *mut c_void, n: c_int, t: MPI_Datatype, from: c_int, at: MPI_Aint, m: c_int,
        u: MPI_Datatype, w: MPI_Win, r: *mut MPI_Request);
    MPI_Ibarrier => PMPI_Ibarrier(c: MPI_Comm, r: *mut MPI_Request);
    MPI_Comm_idup => PMPI_Comm_idup(c: MPI_Comm, copy: *mut MPI_Comm, r: *mut MPI_Request);
    MPI_Win_create_dynamic => PMPI_Win_create_dynamic(i: MPI_Info, c: MPI_Comm, w: *mut MPI_Win);
    MPI_Win_attach => PMPI_Win_attach(w: MPI_Win, b: *mut c_void, n: MPI_Aint);
    MPI_Win_detach => PMPI_Win_detach(w: MPI_Win, b: *const c_void);
}

fn calls_of(work: impl FnOnce() -> Result) -> Result<Vec<(&'static str, usize)>> {
    CALLS.lock().unwrap().clear();
    work()?;
    Ok(std::mem::take(&mut *CALLS.lock().unwrap()).into_iter().collect())
}

/// The calls of a superstep that passes `len` bytes round a ring.
fn ring(cx: &mut Context, len: usize) -> Result<Vec<(&'static str, usize)>> {
    let (s, p) = (cx.pid(), cx.nprocs());
    let (mine, left) = (cx.local(vec![s as u8 + 1; len]), cx.zeroed::<u8>(len)?);
    cx.hpput(mine.at(..), (s + 1) % p, left.at(..))?;
    let calls = calls_of(|| cx.sync())?;
    assert!(left.view(cx) == vec![((s + p - 1) % p) as u8 + 1; len]);
    Ok(calls)
}

#[test]
fn at_64_processes_a_sync_sends_6_messages_and_a_ring_adds_one() {
    let main = || {
        lpf::run(|cx| {
            assert_eq!(calls_of(|| cx.sync())?, [("MPI_Isend", 6)]);
            assert_eq!(ring(cx, 8)?, [("MPI_Isend", 6), ("MPI_Issend", 1)]);
            assert_eq!(ring(cx, 1 << 20)?, [("MPI_Isend", 7), ("MPI_Issend", 1)]);
            Ok(())
        })
    };
    if outside(main) {
        passes(64, &[("LPF_ENGINE", "mpimsg")]);
    }
}

#[test]
fn only_mpirma_reads_from_a_window_and_detaches_within_the_sync() {
    on_both_engines(&[2], || {
        lpf::run(|cx| {
            assert_eq!(ring(cx, 8)?, [("MPI_Isend", 1)]);
            let expected: &[_] = match cx.engine() {
                "mpirma" => {
                    &[("MPI_Isend", 2), ("MPI_Rget", 4), ("MPI_Win_attach", 1), ("MPI_Win_detach", 1)]
                }
                _ => &[("MPI_Isend", 2)],
            };
            assert_eq!(ring(cx, 1 << 20)?, expected);
            Ok(())
        })
    });
}

#[test]
fn five_thousand_sections_create_nothing() {
    on_both_engines(&[2], || {
        lpf::run(|_| Ok(()))?;
        let calls = calls_of(|| (0..5000).try_for_each(|_| lpf::run(Context::sync)))?;
        assert!(matches!(calls[..], [("MPI_Isend", 5000..)]), "{calls:?}");
        Ok(())
    });
}

#[test]
fn without_a_window_mpirma_sends_messages_and_says_why() {
    let main = || {
        *BROKEN.lock().unwrap() = "MPI_Win_create_dynamic";
        lpf::run(|cx| ring(cx, 1 << 20).map(|calls| assert_eq!(calls, [("MPI_Isend", 2)])))
    };
    if outside(main) {
        let said = passes(2, &[("LPF_ENGINE", "mpirma"), ("LPF_LOG_LEVEL", "1")]);
        assert!(said.contains("as messages, since it has no window: MPI_Win_create_dynamic: "), "{said}");
    }
}

#[test]
fn an_error_of_mpi_ends_the_job_with_its_place_and_text() {
    let main = || {
        lpf::run(|cx| {
            cx.sync()?;
            if cx.pid() == 1 {
                *BROKEN.lock().unwrap() = "MPI_Rget";
            }
            ring(cx, 1 << 20).map(drop)
        })
    };
    if outside(main) {
        let outcome = job(3, &[("LPF_ENGINE", "mpirma")]);
        let ours = "lpf: process 1, superstep 1: sync: the mpirma engine failed: MPI_Rget: ";
        let told = outcome.text.lines().any(|line| line.contains(ours) && line.ends_with("essage truncated"));
        assert!(outcome.status == Some(1) && told, "{:?}\n{}", outcome.status, outcome.text);
    }
}
