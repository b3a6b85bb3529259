//! The client's socket, and the thread that sorts what arrives into replies and events.

use std::{
    collections::HashMap,
    io,
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::{Arc, Mutex},
    thread,
};

use acctrace_model::sync::lock;
use crossbeam_channel::{Receiver, Sender};

use super::Warden;
use crate::{
    Event, Listener,
    link::Link,
    protocol::{Message, Reply, Request},
    repair::Repairs,
};

pub(super) type Listen = Arc<dyn Fn(Event) + Send + Sync>;

pub(super) struct Connection {
    socket: UnixStream,
    pub(super) writer: Mutex<Link>,
    pub(super) shared: Arc<Mutex<Shared>>,
    /// Disconnected once the warden has ended.
    pub(super) ended: Receiver<()>,
}

#[derive(Default)]
pub(super) struct Shared {
    requests_made: u64,
    waiting: HashMap<u64, Sender<Reply>>,
    pub(super) listeners: Vec<(Listener, Listen)>,
    pub(super) repairs: Repairs,
    is_over: bool,
}

impl Connection {
    pub(super) fn close(&self) {
        lock(&self.shared).is_over = true;
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}

impl Warden {
    pub(super) fn connect(
        socket: UnixStream,
        ended: Receiver<()>,
        prepare_thread: fn(),
    ) -> io::Result<Self> {
        let (shared, reader) = (Arc::<Mutex<Shared>>::default(), Link::new(socket.try_clone()?));
        let writer = Link::new(socket.try_clone()?).into();
        let for_reader = shared.clone();
        thread::Builder::new().name("warden".into()).spawn(move || {
            prepare_thread();
            read_messages(reader, &for_reader);
        })?;
        Ok(Self(Arc::new(Connection { socket, writer, shared, ended })))
    }

    pub(super) fn tell(&self, request: Request) {
        lock(&self.0.writer).send(&(None::<u64>, request));
    }

    /// `None` when the warden is gone.
    pub(super) fn ask(&self, request: Request) -> Option<Reply> {
        let (reply, replied) = crossbeam_channel::bounded(1);
        let mut shared = Some(lock(&self.0.shared)).filter(|shared| !shared.is_over)?;
        shared.requests_made += 1;
        let number = shared.requests_made;
        shared.waiting.insert(number, reply);
        drop(shared);
        lock(&self.0.writer).send(&(Some(number), request));
        replied.recv().ok()
    }
}

fn read_messages(mut link: Link, shared: &Mutex<Shared>) {
    while let Ok(Some(message)) = link.receive() {
        let mut shared = lock(shared);
        match message {
            Message::Reply(number, reply) => {
                shared.waiting.remove(&number).map(|waiting| waiting.send(reply));
            }
            Message::Event(listener, event) => {
                shared.repairs.follow(&event);
                let found = shared.listeners.iter().find(|(each, _)| *each == listener);
                let listen = found.map(|(_, listen)| listen.clone());
                drop(shared);
                listen.inspect(|listen| listen(event));
            }
        }
    }
    let over = Shared { is_over: true, ..Shared::default() };
    let Shared { listeners, repairs, is_over, .. } = std::mem::replace(&mut *lock(shared), over);
    if !is_over {
        repairs.carry_out();
        listeners.iter().for_each(|(_, listen)| listen(Event::Lost));
    }
}
