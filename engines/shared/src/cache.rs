//! Hints on when cache lines move. They never fault, and change no result.
#![allow(unsafe_code)]

use lpf_core::Span;

pub(crate) const LINE: usize = 64;

/// How much is fetched at once; the processor's own prefetcher takes over from there. Between far cores a letter
/// of 4 KiB took 800 ns with this, 1,060 ns with 1 KiB and 1,250 ns with nothing.
const FETCH_AHEAD: usize = 4352;

/// Starts to fetch the first lines of `bytes` for reading.
#[inline(always)]
pub(crate) fn fetch_start(bytes: Span) {
    (bytes.addr..bytes.addr + bytes.len.min(FETCH_AHEAD)).step_by(LINE).for_each(fetch);
}

#[inline(always)]
fn fetch(addr: usize) {
    // SAFETY: a prefetch accesses no memory, whatever the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
    }
}

/// Starts to take the line at `addr` from the other cores, so that a store to it will not have to wait.
#[inline(always)]
pub(crate) fn claim(addr: usize) {
    // SAFETY: as in `fetch`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
    }
}

/// Keeps the processor from running ahead, which would fetch lines that a peer has claimed and not yet written.
#[inline(always)]
pub(crate) fn hold_back() {
    // SAFETY: these instructions only wait.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("lfence", options(nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
}
