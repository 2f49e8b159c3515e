//! Both ends of the handshake at `lpfrun`'s door, each against any bytes and descriptors.
#![no_main]

use std::fs::File;
use std::io::{IoSlice, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

use lpf_job::host::{Door, Host};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

/// More than any honest message carries.
const MOST_FILES: usize = 8;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, files, bytes @ ..] = input else { return };
    let open_files = || std::fs::read_dir("/proc/self/fd").unwrap().count();
    let (before, files) = (open_files(), usize::from(*files) % (MOST_FILES + 1));
    if choice % 2 == 0 {
        call(bytes, files, choice / 2)
    } else {
        answer(bytes, files)
    }
    assert_eq!(open_files(), before, "a descriptor has leaked");
});

fn say(socket: &UnixStream, bytes: &[u8], files: usize) {
    let file = File::open("/dev/null").unwrap();
    let files = vec![file.as_fd(); files];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_FILES))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    assert!(control.push(SendAncillaryMessage::ScmRights(&files)));
    sendmsg(socket, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL).unwrap();
    socket.shutdown(Shutdown::Write).unwrap();
}

/// Whatever a caller says, the host can answer it.
fn call(bytes: &[u8], files: usize, decision: u8) {
    let host = Host::new(2, 2, true).unwrap();
    let socket =
        UnixStream::connect_addr(&SocketAddr::from_abstract_name(host.door.name()).unwrap()).unwrap();
    say(&socket, bytes, files);
    let caller = host.door.accept().unwrap().expect("it is this user's");
    let Some(rank) = caller.rank() else { return };
    assert_eq!(rank.to_ne_bytes(), bytes[4..8]);
    match decision % 3 {
        0 => drop(host.admit(caller).unwrap()),
        1 => caller.dismiss(),
        _ => caller.refuse(),
    }
}

/// Whatever a door answers, the caller returns, with no more files than it was given.
fn answer(bytes: &[u8], files: usize) {
    let name = format!("lpf-fuzz-{}", std::process::id());
    let door = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    std::thread::scope(|scope| {
        let host = scope.spawn(|| {
            let (mut socket, _) = door.accept().unwrap();
            socket.read_exact(&mut [0]).unwrap();
            say(&socket, bytes, files);
        });
        if let Ok(fetched) = Door::fetch(&name, 0) {
            assert!(fetched.expect("the door is there").1.len() <= files);
        }
        // The scope alone does not wait for the thread's locals, which would then pass for a leak.
        host.join().unwrap();
    });
}
