//! A watcher's view of a context: it hears when the process waits, and may talk to its peers' watchers.
//!
//! A context without one pays one branch per sync.

use crate::lanes::List;
use crate::{Context, Flags, Pid};

/// Is told when a process waits for its peers. It follows the process into nested sections.
pub trait Observer {
    /// The process enters a sync, begins a nested section or leaves. Its requests are still queued.
    fn waiting(&mut self, cx: &Context);
    /// All processes are at the same point. A sync or a nesting that fails the section is no meeting.
    fn met(&mut self, meeting: &mut Meeting);
    /// The process starts to compute `superstep`.
    fn computing(&mut self, superstep: u64);
}

/// What has brought the processes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// [`Context::observe`].
    Start,
    /// A superstep has ended.
    Sync,
    /// A nested section is about to begin.
    Nesting,
    /// All have left a section, which may have failed.
    Leaving,
}

/// A point at which the observers of all processes can exchange letters, if all of them do.
pub struct Meeting<'a> {
    /// The same on every process.
    pub occasion: Occasion,
    cx: &'a mut Context,
}

impl Meeting<'_> {
    /// The context that is observed.
    pub fn context(&self) -> &Context {
        self.cx
    }

    /// Like [`Context::consult`], but faults neither stop it nor are spread by it.
    pub fn exchange(&mut self, letters: &[(Pid, &[u8])]) -> Vec<(Pid, Vec<u8>)> {
        self.cx.check_addressees(letters);
        let exchanged = self.cx.with_courier("profiling", |courier| courier.correspond(Flags::NONE, letters));
        exchanged.expect("a suspended context has no observer").1
    }
}

/// The bytes that a process's own requests move between it and one peer.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// It may be the process itself.
    pub peer: Pid,
    /// By puts, posts and messages.
    pub sent: u64,
    /// By gets.
    pub fetched: u64,
}

impl Context {
    /// Has `observer` told about every sync from now on. If observers exchange letters, every process must
    /// get its own at the same point.
    pub fn observe(&mut self, observer: Box<dyn Observer>) {
        self.observer = Some(observer);
        self.tell_met(Occasion::Start);
        self.tell_computing();
    }

    /// What the queued requests will move. It takes O(requests).
    pub fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.queue.lanes().map(|(peer, lane)| {
            let bytes = |list| lane.tape(list).runs().map(|queued| queued.volume() as u64).sum();
            Traffic { peer, sent: bytes(List::Sends), fetched: bytes(List::Gets) }
        })
    }

    /// The name of the latest collective in this superstep.
    pub fn collective(&self) -> Option<&'static str> {
        self.agreement.last_collective_name()
    }

    pub(crate) fn tell_waiting(&mut self) {
        self.with_observer(|observer, cx| observer.waiting(cx));
    }

    pub(crate) fn tell_met(&mut self, occasion: Occasion) {
        self.with_observer(|observer, cx| observer.met(&mut Meeting { occasion, cx }));
    }

    pub(crate) fn tell_computing(&mut self) {
        self.with_observer(|observer, cx| observer.computing(cx.superstep));
    }

    fn with_observer(&mut self, tell: impl FnOnce(&mut dyn Observer, &mut Self)) {
        if let Some(mut observer) = self.observer.take() {
            tell(&mut *observer, self);
            self.observer = Some(observer);
        }
    }
}
