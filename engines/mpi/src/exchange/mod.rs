//! The exchange, in one form for a few processes and one for many.

mod direct;
mod sparse;

pub use direct::Direct;
use lpf_core::Flags;
pub use sparse::Sparse;

use crate::Result;

/// With Open MPI's headers, a message of this size takes the smallest cell of its shared-memory ring.
pub const FLAG_BYTES: usize = 10;

#[inline(always)]
pub fn encode(flags: Flags) -> [u8; FLAG_BYTES] {
    let mut bytes = [0; FLAG_BYTES];
    bytes[..8].copy_from_slice(&flags.digest.to_ne_bytes());
    bytes[8..].copy_from_slice(&flags.bits.to_ne_bytes());
    bytes
}

/// The flags at the start of a message.
#[inline(always)]
pub fn decode(message: &[u8]) -> Flags {
    let digest = bytemuck::pod_read_unaligned(&message[..8]);
    Flags { digest, bits: bytemuck::pod_read_unaligned(&message[8..FLAG_BYTES]) }
}

/// The first `len` bytes of a buffer that only grows, and keeps its contents. MPI must not be using it.
pub fn room(buffer: &mut Vec<u8>, len: usize) -> Result<&mut [u8]> {
    if let Some(more) = len.checked_sub(buffer.len()) {
        buffer.try_reserve(more).map_err(|_| format!("out of memory for a message of {len} bytes"))?;
        buffer.resize(len, 0);
    }
    Ok(&mut buffer[..len])
}
