//! Bad input fails the section with its cause, on all processes, and the next section works.
#![allow(clippy::reversed_empty_ranges)]

use lpf::{Buffer, Context, Error, ErrorKind, Region, Result};

use crate::check::{expect_panic, fails, is_last, mentions, next, nprocs_and_pid, panics, ring};

type Request = fn(&Context, usize, Region<u64>, Region<u64>) -> Result;

/// Each takes a peer, its own side and the remote side, which are two elements long.
const TRANSFERS: [(&str, Request); 4] = [
    ("put", |cx, peer, _, there| cx.put(&[1, 2], peer, there)),
    ("get", |cx, peer, _, there| cx.get(peer, there).map(drop)),
    ("hpput", |cx, peer, here, there| cx.hpput(here, peer, there)),
    ("hpget", |cx, peer, here, there| cx.hpget(peer, there, here)),
];
const SEND: (&str, Request) = ("send", |cx, peer, _, _| cx.send(&[1], peer));
const HPSEND: (&str, Request) = ("hpsend", |cx, peer, here, _| cx.hpsend(here, peer));
const WITH_OWN_SIDE: [(&str, Request); 3] = [TRANSFERS[2], TRANSFERS[3], HPSEND];

/// The last process makes a call that must fail at once. It ignores that, so only the library can spread it.
#[track_caller]
fn refused(kind: ErrorKind, words: &str, call: impl Fn(&Context, &Buffer<u64>) -> Result + Sync) {
    let error = fails(kind, words, |cx| {
        let row = cx.buffer(vec![7; 4]);
        cx.sync()?;
        cx.put(&[0; 4], next(cx), row.at(..))?;
        if is_last(cx) {
            assert_eq!(call(cx, &row).unwrap_err().kind(), kind);
        }
        mentions(cx.sync().unwrap_err(), words);
        assert_eq!(row.view(cx), [7; 4]);
        Ok(())
    });
    assert_eq!((error.pid(), error.superstep()), (Some(nprocs_and_pid().0 - 1), Some(1)), "{error}");
}

pub fn a_pid_out_of_range() {
    for pid in [nprocs_and_pid().0, 1 << 32, usize::MAX] {
        for (name, request) in TRANSFERS.into_iter().chain([SEND, HPSEND]) {
            let words = format!(" {name}: *pid {pid} is out of range");
            refused(ErrorKind::Pid, &words, |cx, row| request(cx, pid, row.at(..2), row.at(2..4)));
        }
        refused(ErrorKind::Pid, "node_of", |cx, _| cx.node_of(pid).map(drop));
    }
}

pub fn an_own_range_past_the_end() {
    for (name, request) in WITH_OWN_SIDE {
        refused(ErrorKind::Range, &format!("{name}*3..5"), |cx, row| {
            request(cx, 0, row.at(3..5), row.at(..2))
        });
    }
    refused(ErrorKind::Range, "hpput", |cx, row| cx.hpput(row.at(1..5).step_by(3), 0, row.at(..2)));
}

pub fn a_range_that_cannot_exist() {
    for (name, request) in TRANSFERS {
        for start in [usize::MAX / 8, usize::MAX - 2] {
            refused(ErrorKind::Range, name, |cx, row| request(cx, 0, row.at(..2), row.at(start..start + 2)));
        }
        refused(ErrorKind::Range, name, |cx, row| request(cx, 0, row.at(..2), row.at(usize::MAX)));
        refused(ErrorKind::Range, name, |cx, row| request(cx, 0, row.at(..2), row.at(..=usize::MAX)));
    }
    for (name, request) in WITH_OWN_SIDE {
        let words = format!("{name}*start after their end");
        refused(ErrorKind::Range, &words, |cx, row| request(cx, 0, row.at(3..1), row.at(..)));
    }
    refused(ErrorKind::Range, "put", |cx, row| cx.put(&[1, 2, 3], 0, row.at(..).step_by(usize::MAX / 2)));
}

pub fn sides_of_unequal_length() {
    for (name, request) in [TRANSFERS[0], TRANSFERS[2], TRANSFERS[3]] {
        let words = format!("{name}*number 3, but the other side of the transfer has 2");
        refused(ErrorKind::Range, &words, |cx, row| request(cx, 0, row.at(..2), row.at(..3)));
    }
}

pub fn a_remote_range_past_the_end() {
    for (_, request) in TRANSFERS {
        let error = fails(ErrorKind::Range, "3..5*its size is 4", |cx| {
            let row = cx.buffer(vec![7; if cx.pid() == 0 { 4 } else { 8 }]);
            if is_last(cx) {
                request(cx, 0, row.at(..2), row.at(3..5)).ok();
            }
            cx.sync().and_then(|()| cx.sync()).unwrap_err();
            assert!(row.view(cx).iter().all(|&word| word == 7));
            Ok(())
        });
        assert_eq!(error.superstep(), Some(0));
    }
}

pub fn a_local_buffer_as_the_remote_side() {
    for (name, request) in TRANSFERS {
        refused(ErrorKind::Slot, &format!("{name}*local"), |cx, row| {
            let local = cx.local(vec![0; 2]);
            request(cx, 0, row.at(..2), local.at(..))
        });
    }
}

pub fn a_buffer_that_has_gone() {
    for (name, request) in WITH_OWN_SIDE {
        refused(ErrorKind::Slot, name, |cx, row| {
            let stale = cx.local(vec![0; 2]).at(..);
            let _in_its_place = cx.local(vec![0u64; 2]);
            request(cx, 0, stale, row.at(..2))
        });
    }
    for (_, request) in TRANSFERS {
        fails(ErrorKind::Slot, "", |cx| {
            let mut row = Some(cx.buffer(vec![0; 2]));
            let stale = row.as_ref().unwrap().at(..);
            row.take_if(|_| cx.pid() == 0);
            cx.sync()?;
            let newer = cx.buffer(vec![7; 2]);
            if is_last(cx) {
                request(cx, 0, newer.at(..), stale).ok();
            }
            cx.sync().and_then(|()| cx.sync()).unwrap_err();
            assert_eq!(newer.view(cx), [7; 2]);
            Ok(())
        });
    }
}

pub fn a_buffer_of_another_context() {
    let foreign = lpf::run_threads(1, |cx| Ok(cx.buffer(vec![0; 2]).at(..))).unwrap()[0];
    for (_, request) in TRANSFERS {
        refused(ErrorKind::Slot, "another context", |cx, row| request(cx, 0, row.at(..2), foreign));
    }
    for (_, request) in WITH_OWN_SIDE {
        refused(ErrorKind::Slot, "another context", |cx, row| request(cx, 0, foreign, row.at(..2)));
    }
}

pub fn a_strided_message() {
    refused(ErrorKind::Argument, "strided", |cx, row| cx.hpsend(row.at(..).step_by(2), 0));
}

pub fn more_memory_than_there_is() {
    for len in [1 << 58, usize::MAX] {
        refused(ErrorKind::OutOfMemory, "zeroed", |cx, _| cx.zeroed::<u64>(len).map(drop));
    }
    refused(ErrorKind::OutOfMemory, "get", |cx, row| cx.get(0, row.at(..1 << 58)).map(drop));
}

//@ procs: 2 3 7
pub fn global_buffers_that_differ() {
    fails(ErrorKind::Disagreement, "registrations*made 1*made 2", |cx| {
        let _buffers = (cx.buffer(vec![0u8]), is_last(cx).then(|| cx.buffer(vec![0u8])));
        cx.sync()
    });
    fails(ErrorKind::Disagreement, "element sizes", |cx| {
        if is_last(cx) {
            drop(cx.buffer(vec![0u32; 2]))
        } else {
            drop(cx.buffer(vec![0u64; 1]))
        }
        cx.sync()
    });
}

//@ procs: 2 3 7
pub fn a_process_that_leaves_early() {
    let words = format!("process {} has left", nprocs_and_pid().0 - 1);
    fails(ErrorKind::Left, &words, |cx| if is_last(cx) { Ok(()) } else { cx.sync() });
    fails(ErrorKind::Left, &words, |cx| if is_last(cx) { Ok(()) } else { cx.nested(|_| Ok(())) });
}

//@ procs: 2 3 7
pub fn a_nested_section_against_a_sync() {
    fails(
        ErrorKind::Disagreement,
        "nested",
        |cx| if is_last(cx) { cx.nested(Context::sync) } else { cx.sync() },
    );
}

pub fn the_first_cause_outlasts_its_echoes() {
    let p = nprocs_and_pid().0;
    for culprit in [0, p / 2, p - 1] {
        let error = fails(ErrorKind::Other, "the cause", |cx| {
            cx.sync()?;
            cx.sync()?;
            if cx.pid() == culprit {
                return Err(Error::other("the cause"));
            }
            mentions(cx.sync().unwrap_err(), "the cause");
            mentions(cx.sync().unwrap_err(), "the cause");
            cx.send(&[0u8], p).unwrap_err();
            if cx.pid() % 2 == 0 {
                expect_panic();
                panic!("an echo");
            }
            Err(Error::other("an echo"))
        });
        assert_eq!(error.to_string(), format!("process {culprit}, superstep 2: the cause"));
    }
}

pub fn a_panic_is_a_cause() {
    fails(ErrorKind::Panic, "panicked: no luck", |cx| {
        if is_last(cx) {
            expect_panic();
            panic!("no luck");
        }
        cx.sync()
    });
    fails(ErrorKind::Panic, "no text", |_| std::panic::resume_unwind(Box::new(5)));
}

pub fn an_error_after_the_last_sync_is_not_lost() {
    fails(ErrorKind::Other, "No such file", |cx| {
        ring(cx)?;
        if is_last(cx) {
            std::fs::read("/no/such/file")?;
        }
        Ok(())
    });
}

pub fn a_fetch_of_a_failed_superstep_shows_nothing() {
    fails(ErrorKind::Other, "the cause", |cx| {
        let cell = cx.buffer(vec![1]);
        let fetch = cx.get(next(cx), cell.at(0))?;
        if cx.pid() == 0 {
            return Err(Error::other("the cause"));
        }
        cx.sync().unwrap_err();
        mentions(fetch.view(cx).unwrap_err(), "the cause");
        Ok(())
    });
}

pub fn a_view_through_another_context_panics(cx: &mut Context) -> Result {
    let mut outer = cx.buffer(vec![1]);
    let fetch = cx.get(0, outer.at(0))?;
    cx.sync()?;
    let inner = cx.nested(|inner| {
        panics("another context", || _ = outer.view(inner));
        panics("another context", || _ = outer.view_mut(inner));
        panics("another context", || _ = fetch.view(inner));
        Ok(inner.buffer(vec![2]))
    })?;
    panics("another context", || _ = inner.view(cx));
    ring(cx)
}

pub fn the_conflict_report_names_both_requests() {
    fails(ErrorKind::Conflict, "read by a put*written by a*same superstep", |cx| {
        cx.check_conflicts(true);
        let row = cx.buffer(vec![0u32; 4]);
        cx.hpput(row.at(..2), next(cx), row.at(1..3))?;
        cx.sync()
    });
}

pub fn the_conflict_report_passes_what_is_sound(cx: &mut Context) -> Result {
    cx.check_conflicts(true);
    let row = cx.buffer(vec![cx.pid(); 4]);
    cx.hpput(row.at(..).step_by(2), next(cx), row.at(1..).step_by(2))?;
    cx.put(&[9], 0, row.at(1))?;
    cx.sync()?;
    // A put has copied its source by the time that it is overwritten.
    cx.put(row.view(cx), next(cx), row.at(..))?;
    cx.sync()?;
    cx.check_conflicts(false);
    cx.hpput(row.at(..), next(cx), row.at(..))?;
    cx.sync()
}
