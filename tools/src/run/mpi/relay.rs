//! Passes on what MPI's launcher writes: its own messages, and the output of ranks on other hosts, from which
//! the agents' reports are sifted. Threads do it, so that a slow reader never holds up supervision.

use std::{
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::BorrowedFd,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use crate::run::local::tagger::write_all;

/// No report is longer, so what only starts like one is not held back for ever.
const LONGEST_REPORT: usize = 1 << 16;

/// From the line of Open MPI (`plm:rsh`, later `plm:ssh`) about a harmless race with the ssh that it starts.
const FALSE_ALARM: &str = "sh: Warning: setpgid(";

#[derive(Default)]
struct State {
    is_muted: bool,
    writers: u32,
    last_write: Option<Instant>,
    error: Option<io::Error>,
}

#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<State>>);

impl Relay {
    /// Gives a stream for the launcher. Once that is closed and all is written, `reports` is closed too.
    pub fn open(
        &self,
        sink: BorrowedFd<'static>,
        marker: String,
        reports: PipeWriter,
    ) -> io::Result<PipeWriter> {
        let (source, writer) = io::pipe()?;
        let relay = self.clone();
        thread::Builder::new().spawn(move || {
            if let Err(error) = relay.copy(source, sink, marker.as_bytes(), &reports) {
                relay.state().error.get_or_insert(error);
            }
        })?;
        Ok(writer)
    }

    /// Drops all further output.
    pub fn mute(&self) {
        self.state().is_muted = true;
    }

    pub fn has_been_idle_for(&self, time: Duration) -> bool {
        let state = self.state();
        state.writers == 0 && state.last_write.is_none_or(|last| last.elapsed() >= time)
    }

    /// Why output could not be passed on. The relay is then mute.
    pub fn take_error(&self) -> Option<io::Error> {
        self.state().error.take()
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().expect("nothing panics under this lock")
    }

    fn copy(
        &self,
        mut source: PipeReader,
        sink: BorrowedFd,
        marker: &[u8],
        mut reports: &PipeWriter,
    ) -> io::Result<()> {
        let (mut buffer, mut pending) = (vec![0; 1 << 16], Vec::new());
        loop {
            let length = source.read(&mut buffer)?;
            if length == 0 {
                self.pass_on(sink, &pending);
                return Ok(());
            }
            pending.extend_from_slice(&buffer[..length]);
            let (output, found) = sift(&mut pending, marker);
            found.iter().try_for_each(|line| reports.write_all(line))?;
            self.pass_on(sink, &without_false_alarms(&output));
        }
    }

    fn pass_on(&self, sink: BorrowedFd, output: &[u8]) {
        if output.is_empty() || self.state().is_muted {
            return;
        }
        self.state().writers += 1;
        let written = write_all(sink, output);
        let mut state = self.state();
        state.writers -= 1;
        state.last_write = Some(Instant::now());
        if let Err(error) = written {
            (state.is_muted, state.error) = (true, Some(error));
        }
    }
}

fn without_false_alarms(output: &[u8]) -> Vec<u8> {
    let lines = output.split_inclusive(|&byte| byte == b'\n');
    lines.filter(|line| !String::from_utf8_lossy(line).contains(FALSE_ALARM)).collect::<Vec<_>>().concat()
}

/// Takes the output and the whole reports out of `pending`, and leaves what may be the start of a report.
pub fn sift(pending: &mut Vec<u8>, marker: &[u8]) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (mut output, mut reports) = (Vec::new(), Vec::new());
    let mut rest = &pending[..];
    loop {
        let could_start = |&at: &usize| rest[at..].iter().zip(marker).all(|(a, b)| a == b);
        let start = (0..rest.len()).find(could_start).unwrap_or(rest.len());
        output.extend_from_slice(&rest[..start]);
        rest = &rest[start..];
        match rest.iter().position(|&byte| byte == b'\n') {
            Some(end) => {
                reports.push(rest[..=end].to_vec());
                rest = &rest[end + 1..];
            }
            None if rest.len() > LONGEST_REPORT => output.extend_from_slice(std::mem::take(&mut rest)),
            None => break,
        }
    }
    *pending = rest.to_vec();
    (output, reports)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_false_alarm_is_dropped() {
        let output = b"\xff\n[first:7] plm:rsh: Warning: setpgid(9,9) failed in parent\nplm:rsh: Error";
        assert_eq!(without_false_alarms(output), b"\xff\nplm:rsh: Error");
    }

    #[test]
    fn reports_are_found_however_the_stream_is_cut() {
        let stream = b"unfinished\x1edoor:one\n line\n\x1edo not\x1e\x1edoor:two\nend";
        for piece in 1..=stream.len() {
            let (mut pending, mut output, mut reports) = (Vec::new(), Vec::new(), Vec::new());
            for bytes in stream.chunks(piece) {
                pending.extend_from_slice(bytes);
                let (more_output, more_reports) = sift(&mut pending, b"\x1edoor:");
                output.extend(more_output);
                reports.extend(more_reports);
            }
            assert_eq!(output, b"unfinished line\n\x1edo not\x1eend");
            assert_eq!(reports, [b"\x1edoor:one\n", b"\x1edoor:two\n"]);
        }
    }
}
