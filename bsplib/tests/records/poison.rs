//! Marks memory that nobody has written, so that it shows when it turns up among the data.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

/// No input holds this byte. A length or an address may, but never eight in a row.
pub const POISON: u8 = 0xa5;
/// Anything larger is refused: only a length that a peer has made up asks for it.
const LARGEST: usize = 1 << 20;

#[track_caller]
pub fn assert_clean(bytes: &[u8]) {
    assert!(!bytes.windows(8).any(|word| word == [POISON; 8]), "memory has leaked into {bytes:?}");
}

struct Poisoning;

#[global_allocator]
static ALLOCATOR: Poisoning = Poisoning;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Poisoning {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // A panic's backtrace needs more.
        if layout.size() > LARGEST && !std::thread::panicking() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise, and the memory is fresh.
        unsafe {
            let memory = System.alloc(layout);
            if !memory.is_null() {
                memory.write_bytes(POISON, layout.size());
            }
            memory
        }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}
