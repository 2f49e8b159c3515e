//! Safe programs that try to have memory freed, or kept for ever, under a transfer.

use std::any::Any;
use std::cell::RefCell;
use std::sync::Mutex;
use std::{fs, mem, panic};

use lpf::{Buffer, Context, Error, ErrorKind, Fetch, Inbox, Result};
use send_wrapper::SendWrapper;

use crate::check::{expect_panic, fails, is_last, is_light, next, panics, pattern, previous, ring};

/// 8 bytes and 8 MiB, in words.
const LENGTHS: [usize; 2] = [1, 1 << 20];

/// Handles on both ends of every kind of request.
struct Queued {
    ends: [Buffer<u64>; 2],
    sources: [Buffer<u64>; 2],
    fetch: Fetch<u64>,
}

/// Queues requests that each bring the previous process's pattern.
fn queue(cx: &Context, len: usize) -> Result<Queued> {
    let words = pattern(cx.pid(), len);
    let (global, local) = (cx.buffer(words.clone()), cx.local(words));
    let (put, got) = (cx.zeroed(len)?, cx.local(vec![0; len]));
    cx.hpput(local.at(..), next(cx), put.at(..))?;
    cx.hpsend(local.at(..), next(cx))?;
    cx.hpget(previous(cx), global.at(..), got.at(..))?;
    Ok(Queued { fetch: cx.get(previous(cx), global.at(..))?, ends: [put, got], sources: [global, local] })
}

/// Ways to be rid of handles.
fn disposals<T: 'static>() -> [fn(T); 3] {
    let unwind = |handles| {
        panics("past the handles", move || {
            let _handles = handles;
            panic!("past the handles")
        })
    };
    [drop, forget, unwind]
}

/// Syncs while fresh memory, which would take the place of any that was freed too early, is watched.
fn sync_among_decoys(cx: &mut Context, len: usize) -> Result {
    let (plain, shared) = (vec![3u64; len], cx.local(vec![3u64; len]));
    cx.sync()?;
    assert!(plain == vec![3; len] && shared.view(cx) == plain);
    assert!(cx.inbox()?.iter().eq([(previous(cx), &pattern(previous(cx), len)[..])]));
    Ok(())
}

/// A forgotten handle is a leak to valgrind, so there it stays reachable. The library cannot tell.
fn forget<T: 'static>(handles: T) {
    static KEPT: Mutex<Vec<SendWrapper<Box<dyn Any>>>> = Mutex::new(Vec::new());
    if is_light() {
        KEPT.lock().unwrap().push(SendWrapper::new(Box::new(handles)))
    } else {
        mem::forget(handles)
    }
}

pub fn sources_go_with_transfers_queued(cx: &mut Context) -> Result {
    for (len, dispose) in LENGTHS.into_iter().flat_map(|len| disposals().map(|dispose| (len, dispose))) {
        let Queued { ends: [put, got], sources, fetch } = queue(cx, len)?;
        dispose(sources);
        sync_among_decoys(cx, len)?;
        let expected = pattern(previous(cx), len);
        assert!([put.view(cx), got.view(cx), fetch.view(cx)?] == [&expected[..]; 3]);
    }
    Ok(())
}

pub fn destinations_go_with_transfers_queued(cx: &mut Context) -> Result {
    for (len, dispose) in LENGTHS.into_iter().flat_map(|len| disposals().map(|dispose| (len, dispose))) {
        dispose(queue(cx, len)?);
        sync_among_decoys(cx, len)?;
    }
    Ok(())
}

/// Sections in which the last process goes with its transfers queued, while the others wait for them.
fn abandon_sections(len: usize) {
    let abandon = |end: fn(Queued) -> Result| {
        move |cx: &mut Context| {
            let queued = queue(cx, len)?;
            if is_last(cx) { end(queued) } else { cx.sync() }
        }
    };
    fails(ErrorKind::Other, "no luck", abandon(|_| Err(Error::other("no luck"))));
    let unwind = |_| {
        expect_panic();
        panic!("no luck")
    };
    fails(ErrorKind::Panic, "no luck", abandon(unwind));
    lpf::run(|cx| queue(cx, len).map(forget)).unwrap();
}

pub fn sections_end_with_transfers_queued() {
    LENGTHS.into_iter().for_each(abandon_sections);
}

fn resident_bytes() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    kib.unwrap().trim().parse::<usize>().unwrap() << 10
}

/// Checks that `rounds` more calls add less than `slack` to the most that a few first ones needed.
fn does_not_grow(rounds: usize, slack: usize, mut round: impl FnMut() -> Result) -> Result {
    let mut before = 0;
    for _ in 0..4 {
        round()?;
        before = before.max(resident_bytes());
    }
    (0..rounds).try_for_each(|_| round())?;
    let after = resident_bytes();
    assert!(after < before + slack, "the process grew from {before} to {after} bytes");
    Ok(())
}

//@ on: pthread shm mpirma-openmpi
//@ procs: 1 2
pub fn dropping_in_a_loop_does_not_grow_the_process(cx: &mut Context) -> Result {
    // Each slack is well below what the loop would leak with one buffer, or one word, a round.
    for (len, rounds, slack) in [(1, 100_000, 768 << 10), (1 << 20, 24, 128 << 20)] {
        does_not_grow(rounds, slack, || {
            drop(queue(cx, len)?);
            cx.sync()?;
            cx.inbox::<u64>().map(drop)
        })?;
        // Threads share the measure, so none may go on before all have taken it.
        cx.sync()?;
    }
    Ok(())
}

//@ on: pthread shm mpirma-openmpi
//@ procs: 1 2
pub fn abandoning_sections_in_a_loop_does_not_grow_the_process() {
    let round = || {
        abandon_sections(1 << 20);
        Ok(())
    };
    does_not_grow(10, 128 << 20, round).unwrap();
}

pub fn handles_outlive_their_section_in_a_thread_local() {
    thread_local!(static KEPT: RefCell<Vec<(Queued, Inbox<u64>)>> = const { RefCell::new(Vec::new()) });
    let keep = |cx: &mut Context| {
        drop(queue(cx, 100_000)?);
        cx.sync()?;
        let handles = (queue(cx, 100_000)?, cx.inbox()?);
        KEPT.with_borrow_mut(|kept| kept.push(handles));
        Ok(())
    };
    lpf::run(keep).unwrap();
    lpf::run(|cx| {
        let kept = KEPT.take();
        // Other threads than the caller's have ended, and dropped theirs then.
        assert!(cx.pid() != 0 || kept.len() == 1);
        let newer = queue(cx, 100_000)?;
        for (mut old, inbox) in kept {
            panics("another context", || old.ends[0].view_mut(cx).fill(0));
            panics("another context", || _ = old.fetch.view(cx));
            assert!(inbox.iter().eq([(previous(cx), &pattern(previous(cx), 100_000)[..])]));
        }
        cx.sync()?;
        cx.hpput(newer.sources[1].at(..), next(cx), newer.sources[0].at(..))?;
        cx.sync()?;
        assert!(newer.sources[0].view(cx) == pattern(previous(cx), 100_000));
        Ok(())
    })
    .unwrap();
}

pub fn swapped_contexts_keep_their_memory(cx: &mut Context) -> Result {
    let outer = queue(cx, 100_000)?;
    // The caller is process 0 of `run_threads`, so a wrapper that checks the thread lets a context in.
    let smuggled = SendWrapper::new(RefCell::new(&mut *cx));
    let swap = |inner: &mut Context| mem::swap(inner, &mut smuggled.borrow_mut());
    lpf::run_threads(1, |inner| {
        let buffer = inner.local(pattern(9, 100_000));
        swap(inner);
        panics("another context", || _ = buffer.view(inner));
        assert!(buffer.view(&smuggled.borrow()) == pattern(9, 100_000));
        inner.sync()?;
        swap(inner);
        Ok(())
    })?;
    drop(smuggled);
    assert!(outer.ends[0].view(cx) == pattern(previous(cx), 100_000));
    Ok(())
}

pub fn a_context_swapped_out_of_its_section_is_dead() {
    let outer = |cx: &mut Context| {
        let smuggled = SendWrapper::new(RefCell::new((&mut *cx, None)));
        lpf::run_threads(2, |inner| {
            let buffer = inner.buffer(pattern(9, 100_000));
            if inner.pid() == 0 {
                let (outer, kept) = &mut *smuggled.borrow_mut();
                *kept = Some(buffer);
                mem::swap(inner, outer);
            }
            Ok(())
        })?;
        let buffer = smuggled.take().into_inner().1.unwrap();
        assert!(buffer.view(cx) == pattern(9, 100_000));
        panics("borrowed", || _ = cx.hpput(buffer.at(..), 1, buffer.at(..)));
        panics("borrowed", || _ = cx.sync());
        panics("borrowed", || _ = cx.nested(|_| Ok(())));
        Ok(())
    };
    lpf::run(outer).unwrap();
}

struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic::resume_unwind(Box::new("a destructor"));
    }
}

pub fn destructors_panic_with_transfers_queued() {
    fails(ErrorKind::Panic, "a destructor", |cx| {
        let _queued = queue(cx, 100_000)?;
        drop(is_last(cx).then(|| Bomb));
        cx.sync()
    });
    // The payload of a panic is the library's to drop.
    fails(ErrorKind::Panic, "no text", |cx| {
        let _queued = queue(cx, 100_000)?;
        if is_last(cx) { panic::resume_unwind(Box::new(Bomb)) } else { cx.sync() }
    });
    // So is the value of a section that failed elsewhere.
    lpf::run(|cx| {
        let inner =
            |inner: &mut Context| if inner.pid() == 0 { Err(Error::other("no luck")) } else { Ok(Bomb) };
        let caught = panic::catch_unwind(panic::AssertUnwindSafe(|| cx.nested(inner).is_err()));
        assert_eq!(caught.ok(), (cx.pid() == 0).then_some(true));
        ring(cx)
    })
    .unwrap();
}

pub fn a_reducer_drops_its_operand_and_all_that_is_queued(cx: &mut Context) -> Result {
    for len in LENGTHS {
        let operand = cx.local(vec![1u64; len]);
        let (region, mut handles) = (operand.at(..), Some((operand, queue(cx, len)?)));
        let mut decoy = Vec::new();
        cx.allreduce_slice(region, |a, b| {
            if let Some(handles) = handles.take() {
                drop(handles);
                decoy = vec![3u64; len];
            }
            assert_eq!(b, 1);
            a + b
        })?;
        assert!(decoy.iter().all(|&word| word == 3));
        drop(handles);
        sync_among_decoys(cx, len)?;
    }
    Ok(())
}

//@ procs: 2 3 7
pub fn a_reducer_panics_with_transfers_queued() {
    for len in LENGTHS {
        fails(ErrorKind::Panic, "a destructor", |cx| {
            let mut handles = Some((queue(cx, len)?, cx.local(vec![1u64; len])));
            let region = handles.as_ref().unwrap().1.at(..);
            cx.allreduce_slice(region, |a, _| {
                let _dropped = (Bomb, handles.take());
                a
            })
        });
    }
}

//@ procs: 2
pub fn a_buffer_that_a_reducer_drops_goes_with_the_next_collective() {
    fails(ErrorKind::Slot, "hpsend*dropped", |cx| {
        let mut buffer = Some(cx.buffer(vec![0u64; 1]));
        let region = buffer.as_ref().unwrap().at(..);
        for _ in 0..2 {
            cx.allreduce(1u64, |a, b| {
                buffer = None;
                a + b
            })?;
        }
        cx.hpsend(region, 0)
    });
}
