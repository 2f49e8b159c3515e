//! `lpf/collectives.h`: the objects, and the way from one into an operation.

mod operations;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;

use lpf_coll::{Scratch, Team, guarded};
use lpf_core::{Context, Error, ErrorKind, Result};

use crate::handle::{Handle, call, output};
use crate::types::{lpf_err_t, lpf_memslot_t, lpf_pid_t, lpf_t};

const NO_RANK: lpf_pid_t = lpf_pid_t::MAX;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct lpf_coll_t {
    ctx: lpf_t,
    inv_translate: *mut lpf_pid_t,
    translate: *mut lpf_pid_t,
    buffer: *mut c_void,
    /// A group's key in [`Collectives::groups`], or 0 on a whole context.
    slot: lpf_memslot_t,
    size: lpf_pid_t,
    rank: lpf_pid_t,
}

// SAFETY: as for `lpf_t`.
unsafe impl Sync for lpf_coll_t {}

#[unsafe(no_mangle)]
pub static LPF_INVALID_COLL: lpf_coll_t = lpf_coll_t {
    ctx: lpf_t(null_mut()),
    inv_translate: null_mut(),
    translate: null_mut(),
    buffer: null_mut(),
    slot: 0,
    size: 0,
    rank: 0,
};

/// What the objects of one context keep. It goes with the context, so a forgotten object leaks nothing.
#[derive(Default)]
pub struct Collectives {
    scratch: Scratch,
    groups: BTreeMap<lpf_memslot_t, Group>,
    groups_made: lpf_memslot_t,
}

struct Group {
    pids: Vec<lpf_pid_t>,
    ranks: Vec<lpf_pid_t>,
}

fn bad_argument(text: std::fmt::Arguments) -> Error {
    Error::new(ErrorKind::Argument, text)
}

fn destroyed() -> Error {
    bad_argument(format_args!("the object has been destroyed"))
}

fn check_identity(cx: &Context, s: lpf_pid_t, p: lpf_pid_t) -> Result {
    let (pid, nprocs) = (cx.pid(), cx.nprocs());
    if (s, p) == (pid, nprocs) {
        return Ok(());
    }
    Err(bad_argument(format_args!("s is {s} and p is {p}, but the caller is process {pid} of {nprocs}")))
}

/// Only an element needs its scratch ahead: an array can be split, and the other calls need none.
fn reserve_and_sync(handle: &mut Handle, members: usize, max_elem_size: usize) -> Result {
    let no_memory = || Error::out_of_memory(format_args!("{members} elements of {max_elem_size} bytes"));
    handle.collectives.scratch.take(max_elem_size.checked_mul(members).ok_or_else(no_memory)?)?;
    handle.core.sync()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_collectives_init(
    ctx: lpf_t,
    s: lpf_pid_t,
    p: lpf_pid_t,
    _max_calls: usize,
    max_elem_size: usize,
    _max_byte_size: usize,
    coll: *mut lpf_coll_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(ctx, "lpf_collectives_init", |handle| {
            let coll = output(coll, "the place for the object")?;
            check_identity(&handle.core, s, p)?;
            reserve_and_sync(handle, p as usize, max_elem_size)?;
            coll.write(lpf_coll_t { ctx, size: p, rank: s, ..LPF_INVALID_COLL });
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_collectives_init_strided(
    ctx: lpf_t,
    s: lpf_pid_t,
    p: lpf_pid_t,
    lo: lpf_pid_t,
    hi: lpf_pid_t,
    stride: lpf_pid_t,
    _max_calls: usize,
    max_elem_size: usize,
    _max_byte_size: usize,
    coll: *mut lpf_coll_t,
) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(ctx, "lpf_collectives_init_strided", |handle| {
            let coll = output(coll, "the place for the object")?;
            check_identity(&handle.core, s, p)?;
            if lo > hi || hi > p || stride == 0 {
                let rule = "which breaks lo <= hi <= p and str >= 1";
                return Err(bad_argument(format_args!(
                    "lo is {lo}, hi {hi}, p {p} and str {stride}, {rule}"
                )));
            }
            let pids: Vec<_> = (lo..hi).step_by(stride as usize).collect();
            let mut ranks = vec![NO_RANK; p as usize];
            (0..).zip(&pids).for_each(|(rank, &pid)| ranks[pid as usize] = rank);
            reserve_and_sync(handle, pids.len(), max_elem_size)?;

            let Collectives { groups, groups_made, .. } = &mut handle.collectives;
            *groups_made += 1;
            let Group { pids, ranks } = groups.entry(*groups_made).or_insert(Group { pids, ranks });
            coll.write(lpf_coll_t {
                ctx,
                inv_translate: ranks.as_mut_ptr(),
                translate: pids.as_mut_ptr(),
                buffer: null_mut(),
                slot: *groups_made,
                size: pids.len() as lpf_pid_t,
                rank: ranks[s as usize],
            });
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn lpf_collectives_get_context(coll: lpf_coll_t) -> lpf_t {
    coll.ctx
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn lpf_collectives_destroy(coll: lpf_coll_t) -> lpf_err_t {
    // SAFETY: the header's contract.
    unsafe {
        call(coll.ctx, "lpf_collectives_destroy", |handle| {
            handle.collectives.scratch.trim();
            if coll.slot != 0 {
                handle.collectives.groups.remove(&coll.slot).ok_or_else(destroyed)?;
            }
            Ok(())
        })
    }
}

/// Makes one operation. Any error of it is a fault, since the peers are in the same call.
///
/// # Safety
/// As for [`call`], on the object's context.
#[inline(always)]
unsafe fn operate(
    coll: lpf_coll_t,
    name: &'static str,
    root: Option<lpf_pid_t>,
    (count, size): (usize, usize),
    operation: impl FnOnce(&mut Context, Team, &mut Scratch) -> Result,
) -> lpf_err_t {
    let work = |handle: &mut Handle| {
        let Collectives { scratch, groups, .. } = &mut handle.collectives;
        guarded(&mut handle.core, name, |cx| {
            if coll.slot == 0 {
                cx.agree_on_collective(name, root, count.wrapping_mul(size), size as u64);
            }
            let team = if coll.slot == 0 { Team::whole(cx) } else { group_of(cx, groups.get(&coll.slot))? };
            operation(cx, team, scratch)
        })
    };
    // SAFETY: the caller's promise.
    unsafe { call(coll.ctx, name, work) }
}

/// Outsiders only sync, so a group's calls cannot be in the digest. Its transfers must still match.
fn group_of<'a>(cx: &Context, group: Option<&'a Group>) -> Result<Team<'a>> {
    let Group { pids, ranks } = group.ok_or_else(destroyed)?;
    match ranks[cx.pid() as usize] {
        NO_RANK => Err(bad_argument(format_args!("the caller is not a member of the group"))),
        rank => Ok(Team::group(pids, rank as usize)),
    }
}
