//! One process's BSPlib state, from its creation through its syncs to its end.
//!
//! What the processes must do alike goes into the token of the core's sync, so that checking it costs no
//! communication. Only when the tokens differ do the processes talk about it.
#![allow(unsafe_code)]

use std::hash::{BuildHasher, Hash, Hasher};
use std::time::Instant;

use lpf_core::{Channel, Context, ErrorKind, Inbox, Pid, Source, Span, Tokens};
use rustc_hash::{FxBuildHasher, FxHasher};

use crate::arbitration::{Claim, arbitrate};
use crate::messages::Messages;
use crate::registry::{Registry, Sizes};
use crate::{Error, Result};

/// The choices made when a [`Bsplib`] is created.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Checks remote bounds at the call, and that pops name the same registrations.
    pub is_safe: bool,
    /// How many requests of a superstep may be unbuffered.
    pub max_unbuffered: usize,
}

/// One process's registrations and messages. A call that fails, other than a sync, has had no effect.
#[derive(Debug)]
pub struct Bsplib {
    pub(crate) registry: Registry,
    pub(crate) messages: Messages,
    pub(crate) unbuffered_left: usize,
    /// The next sync's token, if it has nothing to do but deliver.
    pub(crate) plain_token: Option<u64>,
    options: Options,
    sizes_channel: Channel,
    /// The latest pushes had different sizes, so the next ones send theirs without trying the token first.
    sizes_differed: bool,
    /// A peer has ended, so there is nobody to sync with.
    is_deserted: bool,
    created: Instant,
    latest_time: f64,
}

fn digest(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

impl Bsplib {
    /// Collective, and a sync. If any process asks for safe mode, all get it.
    pub fn create(cx: &mut Context, mut options: Options) -> Result<Self> {
        let mut agrees = |is_safe: bool| match cx.sync_if_agreed(digest(("create", is_safe))) {
            Ok(tokens) => Ok(tokens == Tokens::Agreed),
            Err(_) => Err(Error::Fatal),
        };
        if !agrees(options.is_safe)? {
            options.is_safe = true;
            if !agrees(true)? {
                return Err(Error::Fatal);
            }
        }
        Ok(Self {
            registry: Registry::new(),
            messages: Messages::new(cx),
            unbuffered_left: options.max_unbuffered,
            plain_token: None,
            options,
            sizes_channel: cx.new_channel(),
            sizes_differed: false,
            is_deserted: false,
            created: Instant::now(),
            latest_time: f64::MIN_POSITIVE,
        })
    }

    /// Collective. It drops the context's queued requests, and fails if a peer syncs instead.
    pub fn destroy(mut self, cx: &mut Context) -> Result {
        cx.drop_requests();
        self.registry.retire_all(cx);
        let agreed = !self.is_deserted
            && match cx.sync_if_agreed(digest("destroy")) {
                Ok(Tokens::Agreed) => true,
                Ok(Tokens::Differed) => {
                    // The peers need to hear why. The outcome is known.
                    let _ = arbitrate(cx, &Claim { is_ending: true, ..Claim::default() }, false);
                    false
                }
                Err(_) => false,
            };
        self.messages.close(cx);
        if agreed { Ok(()) } else { Err(Error::Fatal) }
    }

    /// Seconds since the creation: positive, and more at every call.
    pub fn time(&mut self) -> f64 {
        self.latest_time = self.created.elapsed().as_secs_f64().max(self.latest_time.next_up());
        self.latest_time
    }

    /// Registers `area` from the next sync on.
    ///
    /// # Safety
    /// As for [`Context::register`], until the sync after the area's pop, or [`Bsplib::destroy`].
    pub unsafe fn push_reg(&mut self, area: Span) -> Result {
        self.plain_token = None;
        // SAFETY: the caller's promise.
        unsafe { self.registry.push(area) }
    }

    /// Ends the newest registration of the address `ident` with the next sync.
    pub fn pop_reg(&mut self, ident: usize) -> Result {
        self.plain_token = None;
        self.registry.pop(ident)
    }

    /// Ends the superstep. After an error its requests, pushes, pops and new tag size have been dropped.
    #[inline(always)]
    pub fn sync(&mut self, cx: &mut Context) -> Result {
        self.unbuffered_left = self.options.max_unbuffered;
        let Some(token) = self.plain_token else { return self.sync_changes(cx) };
        match cx.sync_if_agreed(token) {
            Ok(Tokens::Agreed) => {
                self.messages.publish(cx);
                Ok(())
            }
            attempt => self.conclude(cx, attempt),
        }
    }

    #[inline(never)]
    fn sync_changes(&mut self, cx: &mut Context) -> Result {
        if self.is_deserted {
            cx.drop_requests();
            self.registry.forget_changes();
            return Err(Error::Fatal);
        }
        if self.sizes_differed {
            self.send_sizes(cx);
        }
        let mut token = self.token();
        // A wildcard without a guess must be settled even if every process has it.
        if self.registry.pops.iter().any(|pop| pop.name.is_none()) {
            token = digest((token, cx.pid()));
            if cx.nprocs() == 1 {
                return self.conclude(cx, Ok(Tokens::Differed));
            }
        }
        let attempt = cx.sync_if_agreed(token);
        self.conclude(cx, attempt)
    }

    fn token(&self) -> u64 {
        let mut hasher = FxHasher::default();
        ("sync", self.messages.next_tag_size, self.registry.pushes.len(), self.sizes_digest())
            .hash(&mut hasher);
        self.registry.pops.iter().for_each(|pop| pop.name.hash(&mut hasher));
        hasher.finish()
    }

    /// Of the sizes that the peers must know and have not been sent. Equal ones need not travel at all.
    fn sizes_digest(&self) -> u64 {
        let mut hasher = FxHasher::default();
        if self.options.is_safe && !self.sizes_differed {
            self.registry.pushes.iter().for_each(|area| area.len.hash(&mut hasher));
        }
        hasher.finish()
    }

    fn send_sizes(&self, cx: &mut Context) {
        let sizes: Vec<usize> = self.registry.pushes.iter().map(|area| area.len).collect();
        if sizes.is_empty() {
            return;
        }
        let sizes = Source::Now(bytemuck::cast_slice(&sizes));
        if let Err(error) = (0..cx.nprocs()).try_for_each(|pid| cx.send(pid, self.sizes_channel, 0, [sizes]))
        {
            cx.fail("bsplib_sync", error);
        }
    }

    /// The rest of any sync but a plain one that all agree on.
    #[inline(never)]
    fn conclude(&mut self, cx: &mut Context, attempt: lpf_core::Result<Tokens>) -> Result {
        let outcome = match attempt {
            Ok(Tokens::Agreed) => Ok(()),
            Ok(Tokens::Differed) => self.settle(cx),
            Err(fault) => Err(self.code_of(&fault)),
        };
        let outcome = outcome.and_then(|()| self.apply_changes(cx));
        if outcome.is_err() {
            cx.drop_requests();
            self.messages.next_tag_size = self.messages.tag_size;
        }
        self.registry.forget_changes();
        self.plain_token = (!self.is_deserted).then(|| self.token());
        outcome
    }

    /// Syncs after all, unless the processes really disagree.
    #[cold]
    fn settle(&mut self, cx: &mut Context) -> Result {
        let pops = &self.registry.pops;
        let claim = Claim {
            is_ending: false,
            pushes: self.registry.pushes.len(),
            sizes_digest: self.sizes_digest(),
            pops: pops.iter().map(|pop| pop.name.filter(|_| !pop.is_wildcard)).collect(),
            nulls: if pops.iter().any(|pop| pop.is_wildcard) { self.registry.nulls() } else { Vec::new() },
            tag_size: self.messages.next_tag_size,
        };
        let outcome = arbitrate(cx, &claim, self.options.is_safe).map_err(|fault| self.code_of(&fault))?;
        let settlement = outcome.inspect_err(|&error| self.is_deserted = error == Error::Fatal)?;
        let settled = self.registry.pops.iter_mut().zip(settlement.pops);
        settled.filter(|(pop, _)| pop.is_wildcard).for_each(|(pop, name)| pop.name = Some(name));
        if settlement.sizes_differ {
            self.send_sizes(cx);
        }
        cx.sync().map_err(|fault| self.code_of(&fault))
    }

    fn apply_changes(&mut self, cx: &mut Context) -> Result {
        self.messages.publish(cx);
        self.messages.tag_size = self.messages.next_tag_size;
        let (is_safe, told) = (self.options.is_safe, cx.take_inbox(self.sizes_channel));
        let mut differ = false;
        let checked = check_lists(&told, cx.nprocs(), self.registry.pushes.len());
        let applied = checked.and_then(|()| {
            self.registry.apply(cx, |place, area| {
                let sizes = if is_safe { sizes_of(&told, place, area.len) } else { Sizes::UNCHECKED };
                differ |= matches!(sizes, Sizes::Each(_));
                sizes
            })
        });
        if !self.registry.pushes.is_empty() {
            self.sizes_differed = differ;
        }
        applied.map_err(|error| {
            cx.fail("bsplib_sync", error);
            Error::Fatal
        })
    }

    /// The code for a fault of the context, whose first cause all processes are told.
    #[cold]
    fn code_of(&self, fault: &lpf_core::Error) -> Error {
        let is_memory = self.options.is_safe && fault.kind() == ErrorKind::OutOfMemory;
        if is_memory { Error::OutOfMemory } else { Error::Fatal }
    }
}

/// Checks that `told` is empty, or has a size for each push from every process.
fn check_lists(told: &Inbox, nprocs: Pid, pushes: usize) -> lpf_core::Result {
    let is_sound = |pid: Pid| {
        told.get(pid as usize)
            .is_some_and(|list| list.from == pid && list.bytes.len() == pushes * size_of::<usize>())
    };
    let odd = (0..nprocs).take_while(|_| !told.is_empty()).find(|&pid| !is_sound(pid));
    odd.or(told.get(nprocs as usize).map(|extra| extra.from))
        .map_or(Ok(()), |pid| Err(lpf_core::Error::malformed(pid)))
}

/// The sizes of the push in `place`. `told` is empty if they are all `own`.
fn sizes_of(told: &Inbox, place: usize, own: usize) -> Sizes {
    let sizes = told.iter().map(|list| bytemuck::cast_slice::<u8, usize>(list.bytes)[place]);
    if sizes.clone().all(|size| size == own) { Sizes::Same(own) } else { Sizes::Each(sizes.collect()) }
}
