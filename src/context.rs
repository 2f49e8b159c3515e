//! A process's handle on its section.

use std::cell::{RefCell, RefMut};
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use lpf_core::{Pid, SlotId};

use crate::fetch::Page;
use crate::{Error, Result};

/// What a context shares with its buffers.
pub(crate) struct Shared {
    core: RefCell<lpf_core::Context>,
    /// Buffers that a reducer dropped while the core was in use.
    dropped: RefCell<Vec<SlotId>>,
}

impl Shared {
    pub fn retire(&self, slot: SlotId) {
        match self.core.try_borrow_mut() {
            Ok(mut core) => core.retire(slot),
            Err(_) => self.dropped.borrow_mut().push(slot),
        }
    }
}

/// One process's handle on its section. It stays on its thread.
///
/// Calls that only record something take `&self`, and can be made while views are alive. Calls that move
/// data take `&mut self`.
///
/// ```
/// fn greet(cx: &lpf::Context) -> String {
///     format!("{} of {}", cx.pid(), cx.nprocs())
/// }
/// assert_eq!(lpf::run_threads(2, |cx| Ok(greet(cx)))?, ["0 of 2", "1 of 2"]);
/// # Ok::<(), lpf::Error>(())
/// ```
pub struct Context {
    pub(crate) shared: Rc<Shared>,
    /// Differs from that of every other context of this OS process.
    pub(crate) id: u64,
    pub(crate) page: RefCell<Page>,
    pub(crate) collectives: crate::collectives::State,
    pid: usize,
    nprocs: usize,
}

impl Context {
    /// Runs one process's part of a section. `leave` ends it, whatever `body` did.
    pub(crate) fn section<T>(
        core: lpf_core::Context,
        body: impl FnOnce(&mut Context) -> Result<T>,
        leave: impl FnOnce(&mut lpf_core::Context) -> Result,
    ) -> Result<T> {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (pid, nprocs) = (core.pid() as usize, core.nprocs() as usize);
        let shared = Rc::new(Shared { core: RefCell::new(core), dropped: RefCell::default() });
        let id = MADE.fetch_add(1, Ordering::Relaxed);
        let mut cx = Context {
            shared: shared.clone(),
            id,
            page: RefCell::default(),
            collectives: Default::default(),
            pid,
            nprocs,
        };

        // The section fails after a panic, so nobody sees what it left half done.
        let value = panic::catch_unwind(AssertUnwindSafe(|| body(&mut cx))).unwrap_or_else(|mut payload| {
            let error = Error::from_panic(&*payload);
            // The payload's destructor may panic too, and nothing may unwind before the section is left.
            while let Err(next) = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))) {
                payload = next;
            }
            Err(error)
        });
        // The borrow never ends. A context that `mem::swap` took out of its section still owns its buffers,
        // but must not reach mailboxes that later sections use.
        let mut core = ManuallyDrop::new(shared.core.borrow_mut());
        let value = value.map_err(|error| core.fail("", error));
        let left = leave(&mut core);
        if !Rc::ptr_eq(&cx.shared, &shared) {
            // It may live on elsewhere, and the peers may wait until its transport is dropped.
            core.disconnect();
        }
        if let Err(cause) = left {
            // Rust leaks a value that is being returned if a destructor panics meanwhile.
            drop(value);
            return Err(cause);
        }
        value
    }

    #[inline(always)]
    pub(crate) fn core(&self) -> RefMut<'_, lpf_core::Context> {
        self.shared.core.borrow_mut()
    }

    /// The core, once it has heard of every dropped buffer.
    #[inline(always)]
    pub(crate) fn core_for_sync(&self) -> RefMut<'_, lpf_core::Context> {
        let mut core = self.core();
        while let Some(slot) = self.shared.dropped.borrow_mut().pop() {
            core.retire(slot);
        }
        core
    }

    /// Makes a call on the core. Its error is a fault, which fails the section.
    #[inline(always)]
    pub(crate) fn call<T>(
        &self,
        name: &str,
        call: impl FnOnce(&mut lpf_core::Context) -> Result<T>,
    ) -> Result<T> {
        let mut core = self.core();
        call(&mut core).map_err(|error| core.fail(name, error))
    }

    /// This process's number, from 0.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(3, |cx| Ok(cx.pid()))?, [0, 1, 2]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline]
    pub fn pid(&self) -> usize {
        self.pid
    }

    /// The number of processes in the section.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| Ok(cx.nprocs()))?, [2, 2]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    #[inline]
    pub fn nprocs(&self) -> usize {
        self.nprocs
    }

    /// The number of supersteps completed, those inside collectives included.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     cx.sync()?;
    ///     assert_eq!(cx.superstep(), 1);
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn superstep(&self) -> u64 {
        self.core().superstep()
    }

    /// The engine's name, as `lpfrun -engine` spells it.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(1, |cx| Ok(cx.engine()))?, ["pthread"]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1).
    pub fn engine(&self) -> &'static str {
        self.core().engine()
    }

    /// The host that process `pid` runs on. Hosts are numbered from 0 in the order of their lowest pids.
    ///
    /// ```
    /// assert_eq!(lpf::run_threads(2, |cx| cx.node_of(cx.pid()))?, [0, 0]);
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1), with no communication.
    pub fn node_of(&self, pid: usize) -> Result<usize> {
        self.call("node_of", |core| Ok(core.node_of(to_pid(core, pid)?)? as usize))
    }

    /// Carries out the requests of all processes, and ends the superstep. It returns when every process
    /// has entered it, this one has all its data, and no peer reads its memory any more.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let seen = cx.buffer(vec![0u8; cx.nprocs()]);
    ///     cx.put(&[1], 0, seen.at(cx.pid()))?;
    ///     assert!(!seen.view(cx).contains(&1)); // nothing moves before the sync
    ///     cx.sync()?;
    ///     assert!(cx.pid() != 0 || !seen.view(cx).contains(&0));
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Errors
    /// If any process has a fault or has left, if a request passes the end of a remote buffer or names one
    /// that has gone, or if the processes have not created the same global buffers.
    ///
    /// # Cost
    /// h·g + l.
    #[inline]
    pub fn sync(&mut self) -> Result {
        self.core_for_sync().sync()
    }

    /// Runs `body` on the same processes in a fresh context, which suits a library. All processes call it.
    /// This context keeps its buffers, requests and messages, and stays usable if the inner section fails.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     let inner: lpf::Result = cx.nested(|_| Err(lpf::Error::other("no luck")));
    ///     assert!(inner.is_err());
    ///     cx.sync()
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// 2l + O(p), besides the section itself.
    pub fn nested<T>(&mut self, body: impl FnOnce(&mut Context) -> Result<T>) -> Result<T> {
        let inner = self.core().begin_nested("nested")?;
        Self::section(inner, body, |inner| self.core().end_nested(inner))
    }

    /// Names the current superstep in `lpfrun -profile` and `-trace`. One process is enough, and its last
    /// call in a superstep counts. The first 200 bytes are kept.
    ///
    /// ```
    /// lpf::run(|cx| {
    ///     for round in 0..3 {
    ///         cx.label(format_args!("halo exchange {round}"));
    ///         cx.sync()?;
    ///     }
    ///     Ok(())
    /// })?;
    /// # Ok::<(), lpf::Error>(())
    /// ```
    ///
    /// # Cost
    /// O(1): `text` is formatted only in a job that is profiled.
    pub fn label(&self, text: impl std::fmt::Display) {
        crate::runtime::profile::label(|| text.to_string());
    }

    /// Makes it an error for a superstep to both read and write a byte of this process. The outcome of
    /// that is well defined, but seldom meant.
    ///
    /// ```
    /// let outcome = lpf::run_threads(1, |cx| {
    ///     cx.check_conflicts(true);
    ///     let row = cx.buffer(vec![1, 2, 3]);
    ///     cx.hpput(row.at(..2), 0, row.at(1..))?;
    ///     cx.sync()
    /// });
    /// assert_eq!(outcome.unwrap_err().kind(), lpf::ErrorKind::Conflict);
    /// ```
    ///
    /// # Cost
    /// While it is on, O(n log n) in each sync for the n requests that touch this process.
    pub fn check_conflicts(&self, on: bool) {
        self.core().check_conflicts(on);
    }
}

/// The core checks the pid further.
#[inline(always)]
pub(crate) fn to_pid(core: &lpf_core::Context, pid: usize) -> Result<Pid> {
    Pid::try_from(pid).map_err(|_| core.no_such_pid(pid))
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context")
            .field("pid", &self.pid)
            .field("nprocs", &self.nprocs)
            .finish_non_exhaustive()
    }
}
