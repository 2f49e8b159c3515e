//! Reading a peer's private memory in one copy, with `process_vm_readv`.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use libc::iovec;
use lpf_core::Span;

/// The most ranges in one call: `IOV_MAX`.
pub(super) const MOST_RANGES: usize = 1024;
/// The most bytes that the kernel moves in one call.
pub(super) const MOST_BYTES: usize = 0x7fff_f000;

static COOKIE: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));

/// A process's id, and the address and value of a random word in its memory.
pub(super) struct Identity(pub [u64; 3]);

impl Identity {
    pub fn own() -> Self {
        Self([std::process::id().into(), std::ptr::from_ref::<u64>(&COOKIE).addr() as u64, *COOKIE])
    }

    /// The id by which that process's memory can be read, if the kernel allows it. The word proves that
    /// the id means the same process here, which it does not across pid namespaces.
    pub fn readable_as(&self) -> Option<libc::pid_t> {
        let [id, addr, cookie] = self.0;
        let mut found = [!cookie];
        let ranges = [(addr as usize, Span::of_mut(&mut found))];
        // SAFETY: the destination is a local word.
        (unsafe { read(id as libc::pid_t, ranges.into_iter()) } && found == [cookie])
            .then_some(id as libc::pid_t)
    }
}

/// Copies from each address in process `id` into the span beside it. Returns whether all of it arrived.
///
/// # Safety
/// The spans are writable, and not in use.
pub(super) unsafe fn read(id: libc::pid_t, ranges: impl Iterator<Item = (usize, Span)>) -> bool {
    let vector = |span: Span| iovec { iov_base: span.ptr().cast(), iov_len: span.len };
    let (remote, local): (Vec<_>, Vec<_>) =
        ranges.map(|(addr, into)| (vector(Span { addr, ..into }), vector(into))).unzip();
    let count = local.len() as libc::c_ulong;
    // SAFETY: the kernel writes only the local ranges, for which the caller vouches.
    let copied = unsafe { libc::process_vm_readv(id, local.as_ptr(), count, remote.as_ptr(), count, 0) };
    usize::try_from(copied) == Ok(local.iter().map(|range| range.iov_len).sum())
}
