//! What the engine asks of its inner transport.
#![allow(unsafe_code)]

mod recorder;

use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;
use std::{env, thread};

use lpf_core::{Area, Context, Error, Interface, Pid, Result, Scope, Source, Span, Transport};
use lpf_hybrid::Crew;
use lpf_job::Spin;
use lpf_shared::ThreadTeam;
use recorder::{BROKEN, REFUSED, Record, Recorder, UNSERVED};

const THREADS: [Pid; 3] = [3, 1, 2];
const PROCESSES: Pid = THREADS.len() as Pid;
const PROCESS_OF: [usize; 6] = [0, 0, 0, 1, 2, 2];
const LARGE: usize = 100_000;

/// Runs a section, and returns the record of it. A thread that fails an assertion leaves the others waiting.
fn run(body: impl Fn(&mut Context, &Mutex<Record>) + Send + Sync + 'static) -> Record {
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || {
        let (team, record) = (ThreadTeam::new(PROCESSES, Spin::Cond).unwrap(), Arc::<Mutex<_>>::default());
        let on_seat = |seat: Box<dyn Transport>| {
            let mut cx = Context::new(seat, Interface::Rust);
            body(&mut cx, &record);
            assert_eq!(cx.leave().is_err(), cx.fault().is_some());
        };
        let os_process = |process: Pid| {
            let inner = Box::new(Recorder::new(team.seat(process).unwrap(), record.clone()));
            let (crew, first) =
                Crew::new(inner, |process| THREADS[process as usize], Some(Spin::Cond)).unwrap();
            let (crew, on_seat) = (&crew, &on_seat);
            thread::scope(|scope| {
                for thread in 1..THREADS[process as usize] {
                    scope.spawn(move || on_seat(crew.seat(thread).unwrap()));
                }
                on_seat(first);
            });
        };
        thread::scope(|scope| {
            (0..PROCESSES).for_each(|process| _ = scope.spawn(move || os_process(process)))
        });
        done.send(std::mem::take(&mut *record.lock().unwrap()))
    });
    outcome.recv_timeout(Duration::from_secs(120)).expect("the section ends")
}

fn pattern(pid: Pid, len: usize) -> Vec<u8> {
    (0..len).map(|index| (index % 251) as u8 ^ (pid as u8 + 1)).collect()
}

/// One superstep, in which each pid puts `len(pid, peer)` bytes to each peer, and gets as many from it.
fn trade(cx: &mut Context, record: &Mutex<Record>, len: impl Fn(Pid, Pid) -> usize) -> Result {
    let (s, p) = (cx.pid(), cx.nprocs());
    let (mut source, mut landed) = (pattern(s, LARGE), vec![0u8; 2 * p as usize * LARGE]);
    let lent = Span::of(&source);
    // SAFETY: both outlive the sync, and no later one names their slots.
    let [from, to] = [&mut source, &mut landed]
        .map(|bytes| unsafe { cx.register(Scope::Global, Span::of_mut(bytes)) }.unwrap());
    for peer in 0..p {
        cx.put(Source::Later(Area::new(from, 0, len(s, peer))), peer, to, s as usize * LARGE)?;
        cx.get(peer, from, 0, Area::new(to, (p + peer) as usize * LARGE, len(s, peer)))?;
    }
    let synced = cx.sync();
    assert!(!record.lock().unwrap().open_loans.iter().any(|(_, loan)| loan.span.overlaps(lent)));
    synced?;
    for (peer, place) in (0..p).chain(0..p).zip(0..) {
        let mut expected = pattern(peer, if place < p { len(peer, s) } else { len(s, peer) });
        expected.resize(LARGE, 0);
        assert!(landed[place as usize * LARGE..][..LARGE] == expected, "{s} has wrong bytes from {peer}");
    }
    Ok(())
}

#[test]
fn pids_count_through_the_processes_and_have_their_hosts() {
    run(|cx, _| {
        let nodes: Vec<_> = (0..cx.nprocs()).map(|pid| cx.node_of(pid).unwrap()).collect();
        assert_eq!((cx.engine(), nodes), ("hybrid", vec![0, 0, 0, 1, 0, 0]));
    });
}

#[test]
fn an_empty_sync_is_one_inner_exchange_for_all_threads() {
    let exchanges = |syncs| run(move |cx, _| (0..syncs).for_each(|_| cx.sync().unwrap())).exchanges;
    assert_eq!(exchanges(10) - exchanges(0), 10 * THREADS.len());
}

#[test]
fn data_between_threads_never_touches_the_inner_transport() {
    let record = run(|cx, record| {
        for len in [1, 200, 5000, LARGE] {
            let together = |a: Pid, b: Pid| PROCESS_OF[a as usize] == PROCESS_OF[b as usize];
            trade(cx, record, |s, peer| if together(s, peer) { len } else { 0 }).unwrap();
        }
    });
    assert_eq!((record.letter_bytes, record.loan_calls), (0, 0));
}

#[test]
fn bundles_above_the_inner_limits_arrive_whole() {
    let record = run(|cx, record| {
        for len in [1, 100, 300, 1, 4000] {
            trade(cx, record, |s, _| len + s as usize).unwrap();
        }
    });
    assert!(record.letter_bytes > 2 * 22 * 4000);
}

#[test]
fn large_transfers_are_pulled_with_their_anchors_whichever_threads_have_them() {
    let record = run(|cx, record| {
        for pair in (0..6).flat_map(|s| (0..6).map(move |peer| (s, peer))) {
            trade(cx, record, |s, peer| if (s, peer) == pair { LARGE } else { 0 }).unwrap();
        }
        trade(cx, record, |_, _| LARGE).unwrap();
    });
    // 22 of the 36 pairs are in different processes. Each has a put and a get, alone and then together.
    assert_eq!((record.pulled_bytes, record.unanchored), (22 * 2 * 2 * LARGE, 0));
    assert!(record.letter_bytes < LARGE);
}

#[test]
fn what_the_inner_transport_refuses_or_leaves_still_arrives() {
    run(|cx, record| {
        trade(cx, record, |s, peer| [REFUSED, UNSERVED, LARGE, 0][(s + peer) as usize % 4]).unwrap();
    });
}

#[test]
fn a_failed_sync_ends_its_loans_before_it_returns() {
    for lender in 0..6 {
        run(move |cx, record| {
            if cx.pid() == (lender + 1) % 6 {
                cx.fail("", Error::other("on purpose"));
            }
            let error = trade(cx, record, |s, _| if s == lender { LARGE } else { 0 }).unwrap_err();
            assert!(error.to_string().contains("on purpose"), "{error}");
        });
    }
}

#[test]
fn an_inner_error_on_any_threads_errand_ends_the_job() {
    const NAME: &str = "an_inner_error_on_any_threads_errand_ends_the_job";
    if env::var_os(NAME).is_some() {
        run(|cx, record| trade(cx, record, |s, peer| if (s, peer) == (5, 1) { BROKEN } else { 0 }).unwrap());
        return;
    }
    let job =
        Command::new(env::current_exe().unwrap()).args(["--exact", NAME]).env(NAME, "1").output().unwrap();
    let said = String::from_utf8_lossy(&job.stderr);
    assert_eq!(job.status.code(), Some(1), "{said}");
    assert!(
        said.contains("superstep 0") && said.contains("hybrid engine failed: the cable is cut"),
        "{said}"
    );
}
