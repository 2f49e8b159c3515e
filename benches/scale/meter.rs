//! The calling thread's counts.

use std::cell::RefCell;

#[derive(Clone, Copy, Default)]
pub struct Flow {
    pub messages: usize,
    pub bytes: usize,
}

impl Flow {
    pub fn add(&mut self, bytes: usize) {
        *self = Self { messages: self.messages + 1, bytes: self.bytes + bytes };
    }
}

#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub exchanges: usize,
    pub sent: Flow,
    pub received: Flow,
    /// The most that the heap has grown.
    pub heap: usize,
}

thread_local! {
    static COUNTS: RefCell<Counts> = RefCell::default();
}

pub fn note(change: impl FnOnce(&mut Counts)) {
    COUNTS.with_borrow_mut(change);
}

pub fn count<E>(work: impl FnOnce() -> Result<(), E>) -> Result<Counts, E> {
    COUNTS.take();
    let mut outcome = Ok(());
    let heap = allocation_counter::measure(|| outcome = work()).bytes_max as usize;
    outcome.map(|()| Counts { heap, ..COUNTS.take() })
}

pub fn bytes(count: usize) -> String {
    if count < 10_000 { format!("{count} B") } else { format!("{} KiB", count.div_ceil(1024)) }
}
