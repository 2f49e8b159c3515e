//! The nine operations of `lpf/collectives.h`.

use std::ffi::c_void;

use lpf_coll::{OwnBlock, Recipients, Scratch, Team, Vector};
use lpf_core::{Area, Context, Error, ErrorKind, Result, SlotId};

use super::{bad_argument, lpf_coll_t, operate};
use crate::foreign::{Fold, call_fold};
use crate::handle::null_argument;
use crate::types::{lpf_err_t, lpf_memslot_t, lpf_pid_t};

#[inline(always)]
fn block(slot: lpf_memslot_t, size: usize) -> Area {
    Area::new(SlotId(slot as u64), 0, size)
}

#[inline(always)]
fn blocks(slot: lpf_memslot_t, count: usize, size: usize) -> Result<Area> {
    let overflow = || Error::new(ErrorKind::Range, format_args!("{count} times {size} bytes overflows"));
    Ok(block(slot, count.checked_mul(size).ok_or_else(overflow)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_broadcast(
    coll: lpf_coll_t,
    src: lpf_memslot_t,
    dst: lpf_memslot_t,
    size: usize,
    root: lpf_pid_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        operate(coll, "lpf_broadcast", Some(root), (size, 1), |cx, team, _| {
            team.broadcast(cx, root, block(src, size), block(dst, size))
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_gather(
    coll: lpf_coll_t,
    src: lpf_memslot_t,
    dst: lpf_memslot_t,
    size: usize,
    root: lpf_pid_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        operate(coll, "lpf_gather", Some(root), (size, 1), |cx, team, _| {
            team.gather(cx, root, block(src, size), blocks(dst, team.sources(), size)?, OwnBlock::Skipped)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_scatter(
    coll: lpf_coll_t,
    src: lpf_memslot_t,
    dst: lpf_memslot_t,
    size: usize,
    root: lpf_pid_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        operate(coll, "lpf_scatter", Some(root), (size, 1), |cx, team, _| {
            team.scatter(cx, root, blocks(src, team.sources(), size)?, block(dst, size), OwnBlock::Skipped)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_allgather(
    coll: lpf_coll_t,
    src: lpf_memslot_t,
    dst: lpf_memslot_t,
    size: usize,
    exclude_myself: bool,
) -> lpf_err_t {
    let own = if exclude_myself { OwnBlock::Skipped } else { OwnBlock::Copied };
    // SAFETY: the header's contract.
    unsafe {
        operate(coll, "lpf_allgather", None, (size, 1), |cx, team, _| {
            team.allgather(cx, block(src, size), blocks(dst, team.sources(), size)?, own)
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_alltoall(
    coll: lpf_coll_t,
    src: lpf_memslot_t,
    dst: lpf_memslot_t,
    size: usize,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        operate(coll, "lpf_alltoall", None, (size, 1), |cx, team, _| {
            let (src, dst) = (blocks(src, team.sources(), size)?, blocks(dst, team.sources(), size)?);
            team.alltoall(cx, src, dst, OwnBlock::Skipped)
        })
    }
}

/// The program's function, and how it folds.
#[derive(Clone, Copy)]
enum Operator {
    /// Many elements into one.
    Reducer(Option<Fold>),
    /// One array into another.
    Combiner(Option<Fold>),
}

/// # Safety
/// The header's contract for the four reductions.
#[inline(always)]
unsafe fn reduce(
    coll: lpf_coll_t,
    name: &'static str,
    (array, slot): (*mut c_void, lpf_memslot_t),
    (count, size): (usize, usize),
    operator: Operator,
    root: Option<lpf_pid_t>,
) -> lpf_err_t {
    let reduction = |cx: &mut Context, team: Team, scratch: &mut Scratch| {
        let vector = Vector { area: blocks(slot, count, size)?, element: size };
        if !vector.area.is_empty() && cx.locate(vector.area)?.addr != array.addr() {
            return Err(bad_argument(format_args!("slot {slot} does not start at {array:p}")));
        }
        let (Operator::Reducer(function) | Operator::Combiner(function)) = operator;
        let function = function.ok_or_else(|| null_argument("the reducer or combiner"))?;
        // SAFETY: the arguments are whole elements, aligned like the array or the scratch, and disjoint.
        let fold = |into: &mut [u8], rows: &[u8]| unsafe {
            let (len, into) = (into.len(), into.as_mut_ptr().cast());
            match operator {
                Operator::Reducer(_) => call_fold(function, rows.len() / size, rows.as_ptr().cast(), into),
                Operator::Combiner(_) => (rows.chunks_exact(len))
                    .try_for_each(|row| call_fold(function, len / size, row.as_ptr().cast(), into)),
            }
        };
        let to = root.map_or(Recipients::All, Recipients::RootClobbering);
        // SAFETY: the slot is the program's to lend, `operate` guards the call, and with these recipients
        // nothing that stays queued names the scratch.
        let outcome = unsafe { team.reduce(cx, scratch, vector, to, fold) };
        scratch.trim();
        outcome.map(drop)
    };
    // SAFETY: the caller's promise.
    unsafe { operate(coll, name, root, (count, size), reduction) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_reduce(
    coll: lpf_coll_t,
    element: *mut c_void,
    slot: lpf_memslot_t,
    size: usize,
    reducer: Option<Fold>,
    root: lpf_pid_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { reduce(coll, "lpf_reduce", (element, slot), (1, size), Operator::Reducer(reducer), Some(root)) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_allreduce(
    coll: lpf_coll_t,
    element: *mut c_void,
    slot: lpf_memslot_t,
    size: usize,
    reducer: Option<Fold>,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { reduce(coll, "lpf_allreduce", (element, slot), (1, size), Operator::Reducer(reducer), None) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_combine(
    coll: lpf_coll_t,
    array: *mut c_void,
    slot: lpf_memslot_t,
    num: usize,
    size: usize,
    combiner: Option<Fold>,
    root: lpf_pid_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        reduce(coll, "lpf_combine", (array, slot), (num, size), Operator::Combiner(combiner), Some(root))
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_allcombine(
    coll: lpf_coll_t,
    array: *mut c_void,
    slot: lpf_memslot_t,
    num: usize,
    size: usize,
    combiner: Option<Fold>,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe { reduce(coll, "lpf_allcombine", (array, slot), (num, size), Operator::Combiner(combiner), None) }
}
