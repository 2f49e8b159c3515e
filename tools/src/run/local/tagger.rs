//! `-tag-output`: a thread that copies whole lines, so that a slow reader never holds up supervision.

use std::{
    collections::HashMap,
    io::{self, PipeReader, PipeWriter, Read},
    os::fd::{AsFd, BorrowedFd},
    sync::{Arc, mpsc},
    thread::{self, JoinHandle},
};

use nix::{
    errno::Errno,
    sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout},
};
use rustix::{
    event::{PollFd, PollFlags, poll},
    stdio,
};

/// A longer line is passed on in pieces, which bounds our memory.
const LONGEST_LINE: usize = 1 << 20;

/// As a descriptor it is readable once the thread has written everything.
pub struct Tagger {
    epoll: Arc<Epoll>,
    streams: mpsc::Sender<(u64, Stream)>,
    thread: JoinHandle<io::Result<()>>,
    done: PipeReader,
    /// The thread goes on while this pipe is open, as more streams may come.
    open: Option<PipeWriter>,
    count: u64,
}

struct Stream {
    tag: String,
    source: PipeReader,
    sink: BorrowedFd<'static>,
    line: Vec<u8>,
}

impl Tagger {
    pub fn start() -> io::Result<Self> {
        let epoll = Arc::new(Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?);
        let (streams, arrivals) = mpsc::channel();
        let (done, running) = io::pipe()?;
        let shared = epoll.clone();
        let thread = thread::Builder::new().spawn(move || {
            let _running = running;
            copy_all(&shared, &arrivals)
        })?;
        let mut tagger = Self { epoll, streams, thread, done, open: None, count: 0 };
        tagger.open = Some(tagger.add(String::new(), stdio::stdout())?);
        Ok(tagger)
    }

    /// The standard output and error for process `pid`.
    pub fn streams_for(&mut self, pid: u32) -> io::Result<[PipeWriter; 2]> {
        Ok([self.add(format!("[{pid}] "), stdio::stdout())?, self.add(format!("[{pid}] "), stdio::stderr())?])
    }

    /// Lets the thread end with the last of the streams that it has.
    pub fn close(&mut self) {
        self.open = None;
    }

    pub fn join(self) -> io::Result<()> {
        self.thread.join().expect("copying does not panic")
    }

    fn add(&mut self, tag: String, sink: BorrowedFd<'static>) -> io::Result<PipeWriter> {
        let (source, writer) = io::pipe()?;
        self.count += 1;
        // No event can come before the stream does, since we still hold the only writer.
        self.epoll.add(&source, EpollEvent::new(EpollFlags::EPOLLIN, self.count))?;
        let stream = Stream { tag, source, sink, line: Vec::new() };
        self.streams.send((self.count, stream)).map_err(|_| io::Error::other("-tag-output has failed"))?;
        Ok(writer)
    }
}

impl AsFd for Tagger {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.done.as_fd()
    }
}

fn copy_all(epoll: &Epoll, arrivals: &mpsc::Receiver<(u64, Stream)>) -> io::Result<()> {
    let mut streams: HashMap<_, _> = arrivals.recv().into_iter().collect();
    let mut buffer = vec![0; 1 << 16];
    let mut outcome = Ok(());
    while !streams.is_empty() {
        let mut event = [EpollEvent::empty()];
        match epoll.wait(&mut event, EpollTimeout::NONE) {
            Err(Errno::EINTR) => continue,
            result => result?,
        };
        streams.extend(arrivals.try_iter());
        let key = event[0].data();
        let stream = streams.get_mut(&key).expect("a stream leaves the epoll set before the map");
        match stream.copy(&mut buffer) {
            Ok(true) => continue,
            // Closing our end gives the process the SIGPIPE that it would have had without us.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => outcome = outcome.and(Err(error)),
            _ => {}
        }
        epoll.delete(&stream.source)?;
        streams.remove(&key);
    }
    outcome
}

impl Stream {
    /// Reads once and writes the lines that this completes. Says whether there is more to come.
    fn copy(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let length = self.source.read(buffer)?;
        let input = if length == 0 && !self.line.is_empty() { b"\n" } else { &buffer[..length] };
        let mut output = Vec::new();
        for piece in input.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.line.len() > LONGEST_LINE {
                output.extend_from_slice(self.tag.as_bytes());
                output.append(&mut self.line);
                output.extend((!piece.ends_with(b"\n")).then_some(b'\n'));
            }
        }
        write_all(self.sink, &output)?;
        Ok(length > 0)
    }
}

/// Waits for room also if whoever shares `sink` has made it non-blocking.
pub fn write_all(sink: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(sink, bytes) {
            Err(rustix::io::Errno::AGAIN) => drop(poll(&mut [PollFd::new(&sink, PollFlags::OUT)], None)?),
            written => bytes = &bytes[written?..],
        }
    }
    Ok(())
}
