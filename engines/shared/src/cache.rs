//! Hints that move cache lines before they are needed. They never fault, and change no result.
#![allow(unsafe_code)]

pub(crate) const LINE: usize = 64;

/// Starts to take the line at `addr` from other cores, so that a later store finds it here.
#[inline(always)]
pub(crate) fn claim(addr: usize) {
    // SAFETY: a prefetch accesses no memory, whatever the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetchw [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
    }
}

/// Starts to fetch the line at `addr` for reading.
#[inline(always)]
pub(crate) fn fetch(addr: usize) {
    // SAFETY: as in `claim`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
    }
}
