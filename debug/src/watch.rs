//! The memory that the queued requests of this OS process cover, for `liblpf_debug` to ask about.
//!
//! The requests on one slot share a [`Watch`], and a tree of all watches holds only their bounds. So a request
//! seldom takes the tree's lock, and a `free` looks only at the requests near its block.
//!
//! Any thread may ask, from inside an allocator too. So nothing allocates or frees while it holds a lock,
//! and the locks are the standard library's, which wait without memory or thread-local storage.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock};

use lpf_core::{Access, Pid, Span};
use lpf_job::Owner;

use crate::Site;
use crate::intervals::{Intervals, Key, Node};
use crate::log::Log;

struct Shared {
    pid: Pid,
    log: Mutex<Log<Site>>,
}

impl Shared {
    fn log(&self) -> MutexGuard<'_, Log<Site>> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

static WATCHES: RwLock<Intervals<Arc<Shared>>> = RwLock::new(Intervals::EMPTY);
/// Spares `free` the lock while nothing is queued.
static IS_WATCHING: AtomicBool = AtomicBool::new(false);
/// A fork's memory is its own, and the thread that held the lock is not there to release it.
static OWNER: OnceLock<Owner> = OnceLock::new();

/// The local sides of some requests, which must not be released until this is dropped.
pub(crate) struct Watch {
    shared: Arc<Shared>,
    /// Its span covers all the requests, and is empty while there is none.
    key: Key,
    len: usize,
    room: usize,
}

impl Watch {
    pub fn new(pid: Pid) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let key = Key { span: Span::default(), serial: SERIALS.fetch_add(1, Relaxed) };
        Self { shared: Arc::new(Shared { pid, log: Mutex::new(Log::with_room(1)) }), key, len: 0, room: 1 }
    }

    pub fn add(&mut self, access: Access<Site>) {
        let span = within_address_space(access.span);
        if self.len == self.room {
            self.room *= 2;
            let mut spare = Log::with_room(self.room);
            self.shared.log().move_into(&mut spare);
        }
        self.shared.log().push(Access { span, ..access });
        self.len += 1;
        if span.addr < self.key.span.addr || span.end() > self.key.span.end() {
            self.widen(span);
        }
    }

    #[cold]
    fn widen(&mut self, span: Span) {
        let old = self.key;
        self.key.span = if self.len == 1 { span } else { widened(old.span, span) };
        let node = Node::new(self.key, self.shared.clone());
        drop(change(|watches| {
            watches.insert(node);
            watches.remove(old)
        }));
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// `visit` must neither allocate nor free.
    pub fn for_each(&self, visit: impl FnMut(Access<Site>)) {
        self.shared.log().iter().for_each(visit);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        drop(change(|watches| watches.remove(self.key)));
    }
}

/// A length that passes the end of the address space must not wrap.
fn within_address_space(Span { addr, len }: Span) -> Span {
    Span { addr, len: len.min(usize::MAX - addr) }
}

/// `bounds` around `span` too. A side that moves at least doubles them, so that happens seldom.
fn widened(bounds: Span, span: Span) -> Span {
    let (mut addr, mut end) = (bounds.addr, bounds.end());
    if span.addr < addr {
        addr = span.addr.min(addr.saturating_sub(bounds.len));
    }
    if span.end() > end {
        end = span.end().max(end.saturating_add(bounds.len));
    }
    Span { addr, len: end - addr }
}

fn change<T>(work: impl FnOnce(&mut Intervals<Arc<Shared>>) -> T) -> Option<T> {
    if !OWNER.get_or_init(Owner::caller).is_caller() {
        return None;
    }
    let mut watches = WATCHES.write().unwrap_or_else(PoisonError::into_inner);
    let result = work(&mut watches);
    IS_WATCHING.store(!watches.is_empty(), Relaxed);
    Some(result)
}

/// Whether [`check_release`] has anything to look at.
pub fn is_watching() -> bool {
    IS_WATCHING.load(Relaxed) && OWNER.get().is_some_and(|owner| owner.is_caller())
}

/// Fails with a queued request that covers some of `released`, and its process. Ask [`is_watching`] first.
pub fn check_release(released: Span) -> Result<(), (Pid, Access<Site>)> {
    let released = within_address_space(released);
    let watches = WATCHES.read().unwrap_or_else(PoisonError::into_inner);
    let request = |shared: &Arc<Shared>| Some((shared.pid, shared.log().overlapping(released)?));
    watches.find_overlapping(released, &request).map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bytes_of_requests_are_watched_and_only_while_their_watch_lives() {
        let culprit =
            |addr, len| check_release(Span { addr, len }).err().map(|(pid, at)| (pid, at.span.addr));
        let mut watches = [Watch::new(0), Watch::new(1)];
        for (pid, addr) in [(0, 500), (1, 520), (0, 100), (1, 900), (0, 700), (1, 40), (0, 1500)] {
            watches[pid].add(Access { span: Span { addr, len: 10 }, writes: true, by: Site::UNKNOWN });
            assert_eq!(culprit(addr + 9, 1), Some((pid as Pid, addr)));
        }
        assert_eq!([culprit(510, 10), culprit(510, 11), culprit(105, 0)], [None, Some((1, 520)), None]);
        assert_eq!(culprit(1000, usize::MAX), Some((0, 1500)));
        drop(watches);
        assert_eq!((is_watching(), culprit(0, 2000)), (false, None));
    }
}
