//! Reads a connection. A thread waits for the client's next packet, and lends the connection out
//! with it: a burst of packets is then served with no change of threads between them.

use std::{
    io::{self, BufRead as _, BufReader},
    net::Shutdown,
    os::{fd::AsFd as _, unix::net::UnixStream},
    time::Duration,
};

use crossbeam_channel::Sender;
use nix::poll::{PollFd, PollFlags, poll};

use super::{
    listener::Event,
    packet::{self, Input},
};

const GREETING_PATIENCE: Duration = Duration::from_secs(10);
const WRITE_PATIENCE: Duration = Duration::from_secs(10);
/// A burst is over after a silence of this long.
const PAUSE_MS: u16 = 2;

/// Dropping it gives the connection back to its thread.
pub(super) struct Inlet {
    source: Option<BufReader<UnixStream>>,
    home: Sender<BufReader<UnixStream>>,
}

impl Inlet {
    /// The next packet, if all of it comes at once.
    pub(super) fn next_of_burst(&mut self) -> Option<Input> {
        let source = self.source.as_mut()?;
        if source.buffer().is_empty() {
            let mut socket = [PollFd::new(source.get_ref().as_fd(), PollFlags::POLLIN)];
            poll(&mut socket, PAUSE_MS).ok().filter(|ready| *ready > 0)?;
        }
        let all = source.fill_buf().ok()?;
        let mut rest = all;
        let input = packet::read(&mut rest).ok()?;
        let used = all.len() - rest.len();
        source.consume(used);
        Some(input)
    }
}

impl Drop for Inlet {
    fn drop(&mut self) {
        self.source.take().map(|source| self.home.send(source));
    }
}

/// A connection counts only if it begins with a sound packet. So a port scan detaches nothing, and
/// a web page cannot send commands in the body of a request.
pub(super) fn read(stream: UnixStream, tell: &dyn Fn(Event) -> bool) -> io::Result<()> {
    stream.set_read_timeout(Some(GREETING_PATIENCE))?;
    stream.set_write_timeout(Some(WRITE_PATIENCE))?;
    let mut source = BufReader::with_capacity(16 << 10, stream);
    let mut input = packet::read(&mut source)?;
    if !matches!(input, Input::Packet { is_intact: true, .. }) {
        return source.get_ref().shutdown(Shutdown::Both);
    }
    source.get_ref().set_read_timeout(None)?;
    tell(Event::Opened(source.get_ref().try_clone()?));
    loop {
        if input != Input::Noise {
            let (home, returned) = crossbeam_channel::bounded(1);
            tell(Event::Input(input, Inlet { source: Some(source), home }));
            source = returned.recv().map_err(io::Error::other)?;
        }
        input = packet::read(&mut source)?;
    }
}
