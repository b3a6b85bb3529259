//! The GDB remote protocol: one connection for the host, and one for the device.

mod accelerator;
mod address;
mod client;
mod exchange;
mod facade;
mod files;
mod inlet;
mod libraries;
mod listener;
mod memory;
mod monitor;
mod packet;
mod peer;
mod registers;
mod running;
mod scripts;
mod signals;
mod stops;
mod threads;
mod traps;

use std::{
    fmt, io,
    path::PathBuf,
    time::{Duration, Instant},
};

use acctrace_debugger::{
    HaltCause,
    commands::{Session, TargetKind},
};
use acctrace_model::text::Safe;
use crossbeam_channel::{Receiver, Sender};

pub(crate) use self::listener::Arrival;
pub use self::{address::Address, listener::remove_stale_socket};
use self::{
    client::Client,
    facade::Facade,
    listener::{Event, Listener},
    packet::Input,
    scripts::Folder,
};
use crate::{CLIENT_GONE, Content, Ending, Message, Server, Wish, reason};

/// After the end, for a debugger that has yet to detach from its other target.
const FAREWELL_PATIENCE: Duration = Duration::from_secs(1);
/// The session's owner has other things to see to.
const LONGEST_BURST: Duration = Duration::from_millis(20);
/// No process has it, so no client takes a local one for the target.
const UNUSED_PID: u32 = 1 << 30;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    #[error("'{}' is no address; write PORT, IP:PORT, or a socket's path with a '/'", Safe(.0))]
    Address(String),
    #[error("debuggers cannot be given the path '{}'; use only letters, digits and /._-", Safe(.0))]
    Path(String),
    #[error(
        "whoever reaches {0} would control the process, with no password; use loopback and 'ssh -L', or add --allow-remote"
    )]
    Exposed(Address),
    #[error("the device takes the port after the host's; choose a lower one")]
    LastPort,
    #[error("cannot listen at {0}: {1}; choose another address, or port 0 for any")]
    Listen(Address, io::Error),
    #[error("cannot make the command files: {0}; check TMPDIR")]
    Folder(io::Error),
}

/// What a back end's devices are to a debugger that knows them.
#[derive(Debug, Clone, Copy)]
pub struct Dialect {
    pub backend: &'static str,
    pub triple: &'static str,
    /// A client learns of registers when it connects, and there may be no lane to ask by then.
    /// With a count, the name is followed by each number below that.
    pub registers: &'static [(&'static str, u32)],
}

#[derive(Default)]
#[non_exhaustive]
pub struct Options {
    /// With none, the sockets are in a private folder.
    pub address: Option<Address>,
    pub allows_remote: bool,
    /// The device shows its own architecture, and not x86-64.
    pub has_true_triple: bool,
    /// One more user who may connect.
    pub guest: Option<u32>,
    pub dialects: &'static [Dialect],
    /// The functions of which a call means that a device is in use.
    pub launch_functions: Vec<&'static str>,
    /// Hears of each folder and socket before it is made. A killed server cannot remove them.
    pub before_making: Option<fn(&std::path::Path)>,
}

/// How to connect. The files are there from the first stop on.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Invitation {
    pub host: Address,
    pub device: Address,
    pub gdb: PathBuf,
    pub lldb: PathBuf,
}

/// Why a packet gets an error.
struct Refusal(String);

impl<T: fmt::Display> From<T> for Refusal {
    fn from(reason: T) -> Self {
        Self(reason.to_string())
    }
}

type Reply = Result<Vec<u8>, Refusal>;

const MALFORMED: &str = "the packet is malformed";

fn ok() -> Reply {
    Ok(b"OK".into())
}

fn number(text: &str) -> Result<u64, Refusal> {
    u64::from_str_radix(text, 16).map_err(|_| MALFORMED.into())
}

fn numbers<const COUNT: usize>(text: &str) -> Result<[u64; COUNT], Refusal> {
    let all = text.split(',').map(number).collect::<Result<Vec<_>, _>>()?;
    all.try_into().map_err(|_| MALFORMED.into())
}

struct Stop {
    target: TargetKind,
    host_tid: u32,
    cause: Option<HaltCause>,
    text: String,
}

/// What both connections have in common.
struct Shared {
    options: Options,
    invitation: Invitation,
    facade: Facade,
    folder: Folder,
    /// 0 for a file.
    pid: u32,
    /// `None` while the process runs.
    stop: Option<Stop>,
    /// The fatal signal of the latest stop.
    signal: Option<u8>,
    actions_made: u64,
}

pub struct GdbServer {
    shared: Shared,
    listeners: [(TargetKind, Listener); 2],
    clients: Vec<Client>,
    /// Until the first stop.
    post: Option<Sender<Message>>,
    messages: Receiver<Message>,
    warn: fn(&str),
    has_warned: bool,
}

impl GdbServer {
    /// This starts no thread. Connections wait until the first stop.
    pub fn bind(options: Options, warn: fn(&str)) -> Result<Self, ServeError> {
        let announce = options.before_making.unwrap_or(|_| ());
        let folder = Folder::new(options.guest, announce).map_err(ServeError::Folder)?;
        let host = options.address.clone().unwrap_or(Address::Unix(folder.path("socket")));
        if !host.is_local() && !options.allows_remote {
            return Err(ServeError::Exposed(host));
        }
        let device = host.beside().ok_or(ServeError::LastPort)?;
        let bind = |at| {
            if let Address::Unix(path) = &at {
                announce(path);
            }
            Listener::bind(&at, options.guest).map_err(|why| ServeError::Listen(at, why))
        };
        let (host, device) = (bind(host)?, bind(device)?);
        let invitation = Invitation {
            host: host.address.clone(),
            device: device.address.clone(),
            gdb: folder.path("connect.gdb"),
            lldb: folder.path("connect.lldb"),
        };
        let (post, messages) = crossbeam_channel::bounded(16);
        let (facade, pid, stop, signal, actions_made) = Default::default();
        Ok(Self {
            shared: Shared { options, invitation, facade, folder, pid, stop, signal, actions_made },
            listeners: [(TargetKind::Host, host), (TargetKind::Device, device)],
            clients: Vec::new(),
            post: Some(post),
            messages,
            warn,
            has_warned: false,
        })
    }

    pub fn invitation(&self) -> &Invitation {
        &self.shared.invitation
    }

    fn open(&mut self, session: &mut Session, post: &Sender<Message>) -> io::Result<()> {
        if let Some(pid) = session.about().map(|about| about.pid).filter(|_| session.is_live()) {
            self.shared.pid = pid;
            session.keep_to(pid);
        }
        self.shared.write_scripts(session)?;
        let users = Vec::from_iter(self.shared.options.guest);
        let users = [users, vec![nix::unistd::geteuid().as_raw()]].concat();
        self.listeners
            .iter()
            .try_for_each(|(target, it)| it.open(*target, users.clone(), post.clone()))
    }

    /// The process is let go with the host's client, or with the last one.
    fn dismiss(&mut self, session: &mut Session, index: usize, why: &'static str) -> Option<Wish> {
        let client = self.clients.remove(index);
        let numbers = client.traps.values().map(|trap| trap.number).chain(client.guard);
        numbers.for_each(|number| session.remove_breakpoint(number));
        (client.target == TargetKind::Host || self.clients.is_empty()).then_some(Wish::Detach(why))
    }

    fn on_input(&mut self, session: &mut Session, index: usize, input: Input) -> Option<Wish> {
        let client = &mut self.clients[index];
        match input {
            Input::Packet { contents, is_intact } if client.acknowledge(is_intact) => {
                return self.on_packet(session, index, &contents);
            }
            Input::Oversized => {
                client.acknowledge(true);
                client.reply(Err("the packet has more than 128 KiB; send it in parts".into()));
            }
            Input::Repeat => client.repeat(),
            Input::Interrupt => session.interrupt(),
            _ => {}
        }
        None
    }

    fn warn_once(&mut self, refused: &str) {
        if !std::mem::replace(&mut self.has_warned, true) {
            (self.warn)(&format!("a connection is refused: {refused}"));
        }
    }
}

impl Server for GdbServer {
    fn messages(&self) -> Receiver<Message> {
        self.messages.clone()
    }

    fn on_message(&mut self, session: &mut Session, Message(content): Message) -> Option<Wish> {
        let Content::Gdb(Arrival { target, connection, event }) = content else { return None };
        let index = self.clients.iter().position(|client| client.connection == connection);
        match (event, index) {
            (Event::Refused(who), _) => self.warn_once(&format!("it is from {who}")),
            (Event::Opened(stream), _) => {
                let client = Client::new(target, connection, stream);
                match self.clients.iter().any(|other| other.target == target) {
                    true => self.warn_once(&format!("the {} has a client", target.name())),
                    false => self.clients.push(client),
                }
            }
            (Event::Closed, Some(index)) => return self.dismiss(session, index, CLIENT_GONE),
            (Event::Input(first, mut inlet), Some(index)) => {
                let (started, mut next) = (Instant::now(), Some(first));
                while let Some(input) = next {
                    let wish = self.on_input(session, index, input);
                    let is_idle = |it: &Client| it.connection == connection && !it.is_waiting;
                    let goes_on = self.clients.get(index).is_some_and(is_idle);
                    if wish.is_some() || !goes_on || started.elapsed() > LONGEST_BURST {
                        return wish;
                    }
                    next = inlet.next_of_burst();
                }
            }
            _ => {}
        }
        None
    }

    fn on_stop(&mut self, session: &mut Session, cause: Option<HaltCause>) -> Option<Wish> {
        let (target, text) = (session.current_target(), reason::describe(session, cause.as_ref()));
        let host_tid = session.about().map_or(0, |about| about.tid);
        self.shared.signal = match &cause {
            Some(HaltCause::Signal { signal, .. }) => signals::by_name(signal),
            _ => None,
        };
        self.shared.stop = Some(Stop { target, host_tid, cause, text });
        if let Some(Err(error)) = self.post.take().map(|post| self.open(session, &post)) {
            (self.warn)(&ServeError::Folder(error).to_string());
            return Some(Wish::Detach("error"));
        }
        self.tell_of_stop(session);
        None
    }

    fn on_end(&mut self, ending: Ending) {
        let (signal, deadline) = (self.shared.signal, Instant::now() + FAREWELL_PATIENCE);
        let is_told = |client: &mut Client| client.is_waiting && client.tell_of_end(ending, signal);
        self.clients.retain_mut(|client| !is_told(client));
        while !self.clients.is_empty()
            && let Ok(Message(Content::Gdb(arrival))) = self.messages.recv_deadline(deadline)
        {
            self.clients.retain_mut(|client| match &arrival.event {
                _ if client.connection != arrival.connection => true,
                Event::Input(Input::Packet { contents, is_intact }, _) => {
                    !client.acknowledge(*is_intact) || client.after_end(contents, ending, signal)
                }
                event => !matches!(event, Event::Closed),
            });
        }
        self.clients.clear();
    }
}
