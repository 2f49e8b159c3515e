//! A hint that moves a cache line before it is needed. It never faults, and changes no result.
#![allow(unsafe_code)]

pub(crate) const LINE: usize = 64;

/// Starts to fetch the line at `addr` for reading.
#[inline(always)]
pub(crate) fn fetch(addr: usize) {
    // SAFETY: a prefetch accesses no memory, whatever the address.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("prefetcht0 [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) addr, options(nomem, nostack, preserves_flags));
    }
}
