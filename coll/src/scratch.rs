//! Working memory that is kept from one collective to the next.

use lpf_core::{Block, Result, Span};

const SMALLEST: usize = 4 << 10;
/// More than this is a spike. Reductions on a whole context stay below it, at any length, up to some
/// hundred processes.
const KEPT: usize = 16 << 20;

/// Initialised memory, aligned to 64 bytes, that holds whatever its last user left.
#[derive(Debug, Default)]
pub struct Scratch {
    block: Option<Block>,
    span: Span,
}

impl Scratch {
    /// `len` bytes, valid until the scratch is next used, trimmed or dropped.
    #[inline(always)]
    pub fn take(&mut self, len: usize) -> Result<Span> {
        if len > self.span.len {
            self.grow(len)?;
        }
        Ok(Span { len, ..self.span })
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result {
        *self = Self::default();
        let block = Block::zeroed(if len < KEPT { len.max(SMALLEST).next_power_of_two() } else { len })?;
        *self = Self { span: block.span(), block: Some(block) };
        Ok(())
    }

    /// Gives a spike back.
    #[inline(always)]
    pub fn trim(&mut self) {
        if self.span.len > KEPT {
            (self.block, self.span) = (None, Span::default());
        }
    }
}

#[cfg(test)]
mod tests {
    use lpf_core::{Area, Context, Interface, Pid};

    use super::*;
    use crate::{Recipients, Team, Vector};

    /// The most scratch that any of 8 processes has after reducing `len` bytes.
    #[allow(unsafe_code)]
    fn after_reducing(len: usize, as_group: bool) -> usize {
        let pids: &[Pid] = &[0, 1, 2, 3, 4, 5, 6, 7];
        let threads = &lpf_shared::ThreadTeam::new(8, lpf_shared::spin_for(8, None)).unwrap();
        let process = move |pid| {
            let mut cx = Context::new(threads.seat(pid).unwrap(), Interface::Rust);
            let team = if as_group { Team::group(pids, pid as usize) } else { Team::whole(&cx) };
            let (mut data, mut scratch) = (vec![0u8; len], Scratch::default());
            // SAFETY: the data and the scratch outlive the context's last sync.
            unsafe {
                let vector = Vector { area: Area::unregistered(Span::of_mut(&mut data)), element: 8 };
                team.reduce(&mut cx, &mut scratch, vector, Recipients::All, |_, _| Ok(())).unwrap();
            }
            cx.sync().and(cx.leave()).unwrap();
            scratch.span.len
        };
        std::thread::scope(|scope| {
            let running: Vec<_> = pids.iter().map(|&pid| scope.spawn(move || process(pid))).collect();
            running.into_iter().map(|thread| thread.join().unwrap()).max().unwrap()
        })
    }

    #[test]
    fn a_reduction_needs_one_round_or_on_a_group_one_vector() {
        assert_eq!(after_reducing(4 << 20, false), 1 << 20);
        assert_eq!(after_reducing(4 << 20, true), 4 << 20);
    }

    #[test]
    fn ordinary_sizes_are_kept_and_a_spike_is_not() {
        let mut scratch = Scratch::default();
        let first = scratch.take(KEPT).unwrap();
        scratch.trim();
        assert_eq!(scratch.take(8).unwrap(), Span { addr: first.addr, len: 8 });
        scratch.take(KEPT + 1).unwrap();
        scratch.trim();
        assert!(scratch.block.is_none());
    }

    #[test]
    fn it_works_after_a_refusal() {
        let mut scratch = Scratch::default();
        assert_eq!(scratch.take(usize::MAX).unwrap_err().kind(), lpf_core::ErrorKind::OutOfMemory);
        assert_eq!(scratch.take(100).unwrap().addr % 64, 0);
    }
}
