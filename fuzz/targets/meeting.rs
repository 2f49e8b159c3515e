//! The meeting over TCP and the frames that follow it, for the host and for a visitor.
//!
//! A true meeting is recorded once. One side of it is then replayed, with the input XORed into it and any
//! surplus appended. All sockets are this process's own, on loopback.
#![no_main]

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use lpf_core::{Flags, Letter, Pid, Span};
use rustix::net::{self, AddressFamily, SocketType, sockopt};

/// Longer than the fuzzer waits, so that a meeting which stalls is a failure.
const TIMEOUT: Duration = Duration::from_secs(600);
const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);

struct Stage {
    /// Bound but not listening, which keeps the host's port from other processes.
    _reservation: OwnedFd,
    host: SocketAddr,
    /// What each process said.
    streams: [Vec<u8>; 2],
}

static STAGE: LazyLock<Stage> = LazyLock::new(record);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, skip, damage @ ..] = input else { return };
    let pid = Pid::from(choice % 2);
    let intact = &STAGE.streams[1 - pid as usize];
    // From the end, where the frames are.
    let start = intact.len().saturating_sub(usize::from(*skip) * (1 + usize::from(choice / 2 % 2)));
    let mut damaged = intact.clone();
    damaged.resize(intact.len().max(start + damage.len()), 0);
    damaged[start..].iter_mut().zip(damage).for_each(|(byte, mask)| *byte ^= mask);
    damaged.truncate(if *choice < 240 { usize::MAX } else { start });
    // If the damaged side is turned away, the intact one that follows must get in.
    if pid == 0 { against_host([&damaged, intact]) } else { against_visitor([&damaged, intact]) }
});

/// Joins, and makes two exchanges. Returns whether all went well.
fn take_part(pid: Pid, at: SocketAddr) -> bool {
    let joined = lpf_mpi::join_over_tcp("127.0.0.1", &at.port().to_string(), TIMEOUT, pid, 2);
    let Ok(mut transport) = joined else { return false };
    assert!(transport.nprocs() == 2 && transport.node_of(1) < 2);
    (0..2).all(|_| {
        let (outgoing, mut incoming) = ([Letter { peer: 1 - pid, bytes: Span::of(b"a letter") }], Vec::new());
        // SAFETY: the letter is a short constant.
        let outcome = unsafe { transport.exchange(Flags::default(), &outgoing, &mut incoming) };
        let is_proper = |letter: &Letter| letter.peer == 1 - pid && letter.bytes.len > 0;
        assert!(outcome.is_err() || incoming.len() <= 1 && incoming.iter().all(is_proper), "{incoming:?}");
        outcome.is_ok()
    })
}

/// The other end may have hung up at any point.
fn replay(mut socket: TcpStream, stream: &[u8]) -> TcpStream {
    // Closing then leaves no port in TIME_WAIT.
    sockopt::set_socket_linger(&socket, Some(Duration::ZERO)).unwrap();
    let _ = socket.write_all(stream).and_then(|()| socket.shutdown(Shutdown::Write));
    socket
}

fn against_host(streams: [&[u8]; 2]) {
    thread::scope(|scope| {
        let host = scope.spawn(|| take_part(0, STAGE.host));
        let sockets = streams.map(|stream| Some(replay(connect(STAGE.host, || host.is_finished())?, stream)));
        host.join().unwrap();
        drop(sockets);
    });
}

fn against_visitor(streams: [&[u8]; 2]) {
    let (listener, is_over) = (TcpListener::bind(ANY_PORT).unwrap(), AtomicBool::new(false));
    let address = listener.local_addr().unwrap();
    thread::scope(|scope| {
        let calls = listener.incoming().map(Result::unwrap).take_while(|_| !is_over.load(Relaxed));
        let host = scope
            .spawn(move || Vec::from_iter(calls.zip(streams).map(|(call, stream)| replay(call, stream))));
        take_part(1, address);
        is_over.store(true, Relaxed);
        let _wake_up = replay(TcpStream::connect(address).unwrap(), &[]);
        host.join().unwrap();
    });
}

fn connect(address: SocketAddr, is_too_late: impl Fn() -> bool) -> Option<TcpStream> {
    while !is_too_late() {
        match TcpStream::connect(address) {
            Ok(socket) => return Some(socket),
            Err(_) => thread::sleep(Duration::from_micros(50)),
        }
    }
    None
}

fn record() -> Stage {
    let reservation = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    sockopt::set_socket_reuseaddr(&reservation, true).unwrap();
    net::bind(&reservation, &SocketAddr::from(ANY_PORT)).unwrap();
    let host: SocketAddr = net::getsockname(&reservation).unwrap().try_into().unwrap();
    let tap = TcpListener::bind(ANY_PORT).unwrap();
    let streams = thread::scope(|scope| {
        for (pid, at) in [(0, host), (1, tap.local_addr().unwrap())] {
            scope.spawn(move || assert!(take_part(pid, at), "the true meeting fails"));
        }
        let ends = [connect(host, || false).unwrap(), tap.accept().unwrap().0];
        let copies = [0, 1].map(|from| {
            let (source, sink) = (ends[from].try_clone().unwrap(), ends[1 - from].try_clone().unwrap());
            scope.spawn(move || pass_on(source, sink))
        });
        copies.map(|copy| copy.join().unwrap())
    });
    Stage { _reservation: reservation, host, streams }
}

fn pass_on(mut source: TcpStream, mut sink: TcpStream) -> Vec<u8> {
    let (mut stream, mut buffer) = (Vec::new(), [0; 1024]);
    while let Ok(len @ 1..) = source.read(&mut buffer) {
        sink.write_all(&buffer[..len]).unwrap();
        stream.extend(&buffer[..len]);
    }
    stream
}
