//! The daemon's probes, as a guest uses them.

use std::{
    io::BufReader,
    os::unix::net::UnixStream,
    sync::{Arc, Mutex},
};

use acctrace_model::{
    api::Api,
    record::{Record, RuntimeLoad},
    sync::lock,
};

use super::{
    Uplink,
    wire::{Frame, Note, read_frame, step},
};
use crate::{
    LaunchRing, ProbeGate, Settings, TracerError, maps::Shared, monotonic_ns, stream::Stream,
};

const FEED_BUFFER_BYTES: usize = 64 << 10;

pub struct SharedProbes {
    apis: Vec<&'static Api>,
    stream: Arc<Mutex<Stream>>,
    uplink: Arc<Uplink>,
}

impl SharedProbes {
    /// The daemon must have this build's fingerprint, and serve `socket` with `Guest::serve`.
    pub fn new(
        apis: &[&'static Api],
        settings: Settings,
        socket: UnixStream,
    ) -> Result<(Self, LaunchRing, ProbeGate), TracerError> {
        let uplink = Arc::new(Uplink::new(socket, settings.flags()));
        let shared = Arc::new(Shared::at_daemon(apis, uplink.clone()));
        let stream = Stream::new(shared.clone(), settings, None)?;
        let (queue, stream) = (stream.gate.clone(), Arc::new(Mutex::new(stream)));
        let ring = LaunchRing::of_daemon(stream.clone(), uplink.clone());
        let gate = ProbeGate { stream: stream.clone(), shared, queue };
        Ok((Self { apis: apis.into(), stream, uplink }, ring, gate))
    }

    /// It must be called several times a second, or no thread waits for this guest. Returns whether
    /// the daemon answers.
    pub fn heartbeat(&self) -> bool {
        self.uplink.ask(step::HEARTBEAT, [])
    }

    /// Has `read` report once it has all that the probes have seen so far.
    pub fn flush(&self) -> bool {
        self.uplink.ask(step::FLUSH, [])
    }

    /// The daemon lets go of every thread that waits for this guest.
    pub fn leave(&self) {
        self.uplink.close();
    }

    /// Takes in the feed until it ends. `report` gets the records that are no calls, and `None`
    /// for a flush.
    pub fn read(&self, feed: &UnixStream, mut report: impl FnMut(Option<Record>)) {
        let mut feed = BufReader::with_capacity(FEED_BUFFER_BYTES, feed);
        while let Some(frame) = read_frame(&mut feed) {
            match frame {
                Frame::Entry(entry) => {
                    let mut entry = Some(entry);
                    lock(&self.stream).take_in(|_| entry.take())
                }
                Frame::Note(Note::Flushed) => report(None),
                Frame::Note(note) => self.on_note(note).into_iter().for_each(|it| report(Some(it))),
            }
        }
    }

    fn on_note(&self, note: Note) -> Option<Record> {
        let backend_named =
            |name| self.apis.iter().map(|api| api.backend).find(|it| it.name == name);
        match note {
            Note::Load { time_ns, pid, process, backend, path, entry_points, late } => {
                let backend = backend_named(backend)?.name;
                let load = RuntimeLoad { time_ns, pid, process, backend, path, entry_points, late };
                return Some(Record::RuntimeLoad(load));
            }
            Note::Exit { time_ns, pid } => {
                return Some(Record::Exit { time_ns, pid, status: None });
            }
            Note::Warning(message) => {
                return Some(Record::Warning { time_ns: monotonic_ns(), message });
            }
            Note::Forget { time_ns, pid, backend } => {
                lock(&self.stream).forget(pid, time_ns, backend.and_then(backend_named))
            }
            Note::Lost(cause, count) => self.uplink.count(cause, count),
            Note::Flushed => {}
        }
        None
    }
}
