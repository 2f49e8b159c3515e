//! The MPI engines, at the sizes where they change their ways.
#![cfg(feature = "mpi")]

mod mpi_support;

use lpf::mpi::rsmpi::Threading;
use lpf::mpi::rsmpi::topology::Color;
use lpf::mpi::rsmpi::traits::*;
use lpf::mpi::{Hook, rsmpi};
use lpf::{Context, ErrorKind, Result};
use lpf_core::{Interface, World};
use lpf_job::{Engine, Settings};
use mpi_support::{job, on_both_engines, outside, passes, start};

/// Words that no other process or place has.
fn words(pid: usize, len: usize) -> Vec<u64> {
    (0..len as u64).map(|index| (pid as u64) << 40 | index).collect()
}

fn neighbours(cx: &Context) -> (usize, usize) {
    ((cx.pid() + cx.nprocs() - 1) % cx.nprocs(), (cx.pid() + 1) % cx.nprocs())
}

fn ring(cx: &mut Context, len: usize) -> Result {
    let (previous, next) = neighbours(cx);
    let [mine, put, got] = [(); 3].map(|()| cx.buffer(words(cx.pid(), len)));
    cx.hpput(mine.at(..), next, put.at(..))?;
    cx.hpget(next, mine.at(..), got.at(..))?;
    cx.sync()?;
    assert!(put.view(cx) == words(previous, len) && got.view(cx) == words(next, len), "{len} words");
    Ok(())
}

/// Random requests of many sizes that overlap each other and their sources. Returns the memory at the end.
fn scramble(cx: &mut Context, len: usize, supersteps: usize) -> Result<Vec<u64>> {
    let mut state = cx.pid() as u64 + 1;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    let memory = cx.buffer(words(cx.pid(), len));
    for _ in 0..supersteps {
        for _ in 0..below(6) {
            let scale = below(12);
            let (peer, size) = (below(cx.nprocs()), 1 + below((len >> scale).max(1)));
            let [from, to] =
                [(); 2].map(|()| below(len - size + 1)).map(|start| memory.at(start..start + size));
            if below(3) == 0 { cx.hpget(peer, from, to) } else { cx.hpput(from, peer, to) }?;
        }
        cx.sync()?;
    }
    Ok(memory.view(cx).to_vec())
}

fn scramble_as_threads_do(len: usize, supersteps: usize) -> Result {
    lpf::run(|cx| {
        let memory = scramble(cx, len, supersteps)?;
        // Process 0 alone runs the threads, and sends each process what it should have.
        if cx.pid() == 0 {
            let expected = lpf::run_threads(cx.nprocs(), |cx| scramble(cx, len, supersteps))?;
            expected.iter().enumerate().try_for_each(|(pid, memory)| cx.send(memory, pid))?;
        }
        cx.sync()?;
        assert!(cx.inbox::<u64>()?.get(0).unwrap().1 == memory);
        Ok(())
    })
}

#[test]
fn overlapping_transfers_end_as_on_threads() {
    on_both_engines(&[1, 2, 3, 8, 11], || {
        scramble_as_threads_do(20_000, 60)?;
        // Loans of several pieces.
        scramble_as_threads_do(1_300_000, 6)
    });
}

#[test]
fn a_small_message_limit_changes_no_result() {
    if outside(|| scramble_as_threads_do(20_000, 20)) {
        for (engine, nprocs) in [("mpirma", 2), ("mpimsg", 2), ("mpimsg", 9)] {
            passes(nprocs, &[("LPF_ENGINE", engine), ("LPF_MPI_MAX_MSG_SIZE", "501")]);
        }
    }
}

#[test]
fn letters_of_every_length_around_a_message_s_arrive() {
    on_both_engines(&[2], || {
        lpf::run(|cx| {
            for len in (1..64).chain(3900..4100).chain(7900..8100).chain(16_300..16_400) {
                let message: Vec<_> = (0..len).map(|index| (index % 251) as u8).collect();
                cx.send(&message, 1 - cx.pid())?;
                cx.sync()?;
                assert!(cx.inbox::<u8>()?.get(0).unwrap().1 == message, "{len} bytes");
            }
            Ok(())
        })
    });
}

#[test]
fn a_superstep_may_lend_more_areas_than_a_window_takes() {
    const AREAS: usize = 200;
    const LEN: usize = 5000;
    on_both_engines(&[3], || {
        lpf::run(|cx| {
            let (previous, next) = neighbours(cx);
            let sources: Vec<_> =
                (0..AREAS).map(|area| cx.local(words(cx.pid() * AREAS + area, LEN))).collect();
            let all = cx.zeroed::<u64>(AREAS * LEN)?;
            for (area, source) in sources.iter().enumerate() {
                cx.hpput(source.at(..), next, all.at(area * LEN..(area + 1) * LEN))?;
            }
            cx.sync()?;
            let expected = (0..AREAS).flat_map(|area| words(previous * AREAS + area, LEN));
            assert!(all.view(cx).iter().copied().eq(expected));
            Ok(())
        })
    });
}

#[test]
fn loans_of_a_failed_superstep_leave_nothing_behind() {
    const LEN: usize = 100_000;
    on_both_engines(&[2, 9], || {
        for owner_knows in [false, true] {
            let outcome = lpf::run(|cx| {
                let (mine, short) = (cx.local(words(0, LEN)), cx.zeroed::<u64>(LEN - cx.pid())?);
                cx.hpput(mine.at(..), neighbours(cx).1, short.at(..LEN))?;
                if owner_knows && cx.pid() == 1 {
                    return Err(lpf::Error::other("given up"));
                }
                cx.sync()
            });
            assert!(matches!(outcome.unwrap_err().kind(), ErrorKind::Range | ErrorKind::Other));
            lpf::run(|cx| ring(cx, LEN))?;
        }
        Ok(())
    });
}

/// Through the job's shares, a large team within a large team takes 73 processes.
#[test]
fn letters_for_an_outer_team_wait_while_its_leader_is_in_an_inner_one() {
    let main = || {
        let world = lpf_mpi::MpiWorld::join(Engine::MpiMsg, Settings::get().unwrap()).unwrap();
        let enter = |team: Result<_, _>| lpf_core::Context::new(team.unwrap(), Interface::Rust);
        let report_to_leader = |core: &mut lpf_core::Context, team: &[u8]| {
            let heard = core.consult("report", &[(0, team)]).unwrap();
            assert_eq!(heard.len(), if core.pid() == 0 { 9 } else { 0 });
            assert!(heard.iter().all(|(_, letter)| letter == team));
        };
        let (outer, inner) = ([0, 1, 2, 3, 4, 5, 6, 7, 8], [0, 9, 10, 11, 12, 13, 14, 15, 16]);
        let mut core = enter(if world.rank() == 0 { world.summon(&outer) } else { world.await_summons() });
        let team: &[u8] = if outer.contains(&world.rank()) { b"outer" } else { b"inner" };
        report_to_leader(&mut core, team);
        if world.rank() == 0 {
            let mut nested = enter(world.summon(&inner));
            (0..2).for_each(|_| report_to_leader(&mut nested, b"inner"));
        }
        report_to_leader(&mut core, team);
        drop(core);
        world.finish();
        Ok(())
    };
    if outside(main) {
        passes(17, &[]);
    }
}

#[test]
fn hooks_on_parts_of_a_job_leave_its_messages_alone() {
    on_both_engines(&[1, 5], || {
        let universe = rsmpi::initialize().unwrap();
        let world = universe.world();
        let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
        for comm in [&world, &half] {
            let mut hook = Hook::new(comm)?;
            let (mut received, next) = (-1, comm.process_at_rank((comm.rank() + 1) % comm.size()));
            rsmpi::request::scope(|scope| {
                let any_message = comm.any_process().immediate_receive_into(scope, &mut received);
                assert!(hook.run(|_| Err::<(), _>(lpf::Error::other("no"))).is_err());
                let place = hook.run(|cx| ring(cx, 50_000).map(|()| (cx.pid() as i32, cx.nprocs() as i32)));
                assert_eq!(place, Ok((comm.rank(), comm.size())));
                next.send(&42);
                any_message.wait();
            });
            assert_eq!(received, 42);
        }
        let mut outlives_mpi = Hook::new(&world)?;
        drop((half, universe));
        assert_eq!(outlives_mpi.run(|_| Ok(())).unwrap_err().to_string(), "MPI has been finalised");
        Ok(())
    });
}

#[test]
fn a_program_that_owns_mpi_can_also_run_sections_on_the_job() {
    on_both_engines(&[3], || {
        let universe = rsmpi::initialize().unwrap();
        lpf::run(|cx| ring(cx, 50_000))?;
        universe.world().barrier();
        Ok(())
    });
}

#[test]
fn a_process_that_finalises_mpi_too_early_ends_the_job() {
    let main = || {
        let universe = rsmpi::initialize().unwrap();
        lpf::run(|_| Ok(()))?;
        if std::env::var("EARLY") == Ok(universe.world().rank().to_string()) {
            return Ok(());
        }
        lpf::run(|_| Ok(()))
    };
    if outside(main) {
        for early in ["0", "1"] {
            let outcome = job(2, &[("EARLY", early)]);
            let is_told = outcome.text.contains("called MPI_Finalize while");
            assert!(outcome.status == Some(1) && is_told, "{:?}\n{}", outcome.status, outcome.text);
        }
    }
}

#[test]
fn finalising_mpi_while_a_peer_enters_a_hook_ends_the_job() {
    let main = || {
        let universe = rsmpi::initialize().unwrap();
        let mut hook = lpf::mpi::Hook::new(&universe.world())?;
        if std::env::var("EARLY") == Ok(universe.world().rank().to_string()) {
            drop(universe);
        }
        hook.run(|cx| cx.sync())
    };
    if outside(main) {
        for early in ["0", "1"] {
            let outcome = job(2, &[("EARLY", early)]);
            let is_told = outcome.text.contains("called MPI_Finalize while another process waits");
            assert!(outcome.status == Some(1) && is_told, "{:?}\n{}", outcome.status, outcome.text);
        }
    }
}

#[test]
fn mpirun_alone_makes_one_job_that_says_once_how_it_delivers() {
    let main = || {
        lpf::run(|cx| {
            assert_eq!((cx.nprocs(), cx.engine()), (3, "mpirma"));
            Ok(())
        })
    };
    if outside(main) {
        assert_eq!(passes(3, &[("LPF_LOG_LEVEL", "1")]).matches("lpf: mpirma ").count(), 1);
    }
}

#[test]
fn a_process_that_exits_in_a_section_ends_the_job_and_never_with_0() {
    let main = || {
        lpf::run(|cx| match cx.pid() {
            1 => std::process::exit(std::env::var("STATUS").unwrap().parse().unwrap()),
            _ => cx.sync(),
        })
    };
    if outside(main) {
        for (engine, status, expected) in [("mpirma", "0", 1), ("mpimsg", "42", 42)] {
            let outcome = job(3, &[("LPF_ENGINE", engine), ("STATUS", status)]);
            assert_eq!(outcome.status, Some(expected), "{}", outcome.text);
        }
    }
}

#[test]
fn a_launcher_that_mpi_does_not_understand_is_named() {
    if outside(|| lpf::run(|_| Ok(()))) {
        let outcome = start(&[], &[("SLURM_STEP_NUM_TASKS", "4")]);
        assert_ne!(outcome.status, Some(0));
        assert!(
            outcome.text.contains("srun started 4 processes, but MPI sees only this one"),
            "{}",
            outcome.text
        );
    }
}

#[test]
fn hybrid_starts_threads_only_if_mpi_allows_them() {
    let main = || {
        let level =
            if std::env::var_os("FUNNELED").is_some() { Threading::Funneled } else { Threading::Single };
        let (_universe, provided) = rsmpi::initialize_with_threading(level).unwrap();
        assert_eq!(provided, level);
        println!("the outcome is {:?}", lpf::run(|cx| ring(cx, 1)).map_err(|error| error.to_string()));
        Ok(())
    };
    if outside(main) {
        let variables = [("LPF_ENGINE", "hybrid"), ("LPF_MAX_PROCS", "2"), ("FUNNELED", "1")];
        let said = passes(1, &variables[..2]);
        assert!(said.contains("need MPI_Init_thread to provide MPI_THREAD_FUNNELED or more"), "{said}");
        let said = passes(1, &variables);
        assert!(said.contains("the outcome is Ok"), "{said}");
    }
}
