//! Joining over TCP, by threads on loopback.
#![cfg(feature = "mpi")]

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use lpf_core::{Context, Interface, Pid};

const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_millis(100);

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Joins, and checks that a letter gets from everybody to everybody.
fn join(port: u16, timeout: Duration, pid: Pid, nprocs: Pid) -> Result<(), String> {
    let transport = lpf_mpi::join_over_tcp("127.0.0.1", &port.to_string(), timeout, pid, nprocs);
    let mut core = Context::new(transport.map_err(|error| error.to_string())?, Interface::Rust);
    // Longer than a letter may be.
    let letter = |from: Pid| vec![from as u8; 1_500_000];
    let mine = letter(pid);
    let heard = core.consult("test", &Vec::from_iter((0..nprocs).map(|peer| (peer, &mine[..])))).unwrap();
    assert!(heard.into_iter().eq((0..nprocs).map(|peer| (peer, letter(peer)))));
    core.leave().map_err(|error| error.to_string())
}

fn connect(port: u16) -> TcpStream {
    let deadline = Instant::now() + LONG;
    loop {
        match TcpStream::connect(("127.0.0.1", port)) {
            Ok(socket) => return socket,
            Err(error) => assert!(Instant::now() < deadline, "{error}"),
        }
        thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn the_order_of_starting_is_free_and_the_port_can_be_used_again() {
    let port = free_port();
    thread::scope(|scope| {
        for pid in [2, 1, 0, 3] {
            scope.spawn(move || (0..3).for_each(|_| join(port, LONG, pid, 4).unwrap()));
            thread::sleep(SHORT / 2);
        }
    });
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
}

#[test]
fn strangers_and_wrong_visitors_harm_nothing() {
    let port = free_port();
    thread::scope(|scope| {
        scope.spawn(|| join(port, LONG, 0, 3).unwrap());
        let mut strangers: Vec<_> = (0..150).map(|_| connect(port)).collect();
        strangers[149].write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        strangers[148].write_all(b"lpf").unwrap();
        drop(connect(port));

        assert!(join(port, LONG, 1, 4).unwrap_err().ends_with("the group there is not of 4 processes"));
        assert!(join(port, SHORT, 1, 3).unwrap_err().contains("not complete in time"));
        // Its seat is free again. Of two with one pid, the later is turned away before the group is complete.
        let (done, outcomes) = std::sync::mpsc::channel();
        for done in [done.clone(), done] {
            scope.spawn(move || done.send(join(port, LONG, 1, 3)).unwrap());
        }
        assert!(outcomes.recv().unwrap().unwrap_err().ends_with("another process has this pid"));
        join(port, LONG, 2, 3).unwrap();
        outcomes.recv().unwrap().unwrap();
    });
}

#[test]
fn a_group_that_cannot_form_is_an_error() {
    let port = free_port();
    assert!(join(port, SHORT, 0, 2).unwrap_err().ends_with("only 1 of 2 processes came in time"));
    assert!(join(port, SHORT, 1, 2).unwrap_err().contains("not complete in time"));
    assert!(join(port, LONG, 2, 2).unwrap_err().starts_with("pid 2 is out of range"));
    assert!(join(0, LONG, 0, 2).unwrap_err().contains("cannot find a port"));
    let _taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
    assert!(join(port, LONG, 0, 2).unwrap_err().contains("cannot listen"));
}
