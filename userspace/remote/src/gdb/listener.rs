//! Takes connections from those who may have them.

use std::{
    fs, io,
    net::TcpListener,
    os::{
        fd::OwnedFd,
        unix::{
            fs::{FileTypeExt as _, lchown},
            net::{UnixListener, UnixStream},
        },
    },
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use acctrace_debugger::commands::TargetKind;
use crossbeam_channel::Sender;
use nix::sys::stat::{Mode, fchmod};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use super::{
    Address,
    inlet::{self, Inlet},
    packet::Input,
    peer,
};
use crate::{Content, Message};

const MAX_CONNECTIONS: usize = 16;
/// A host that no longer answers is noticed after four of these.
const PROBE_PERIOD: Duration = Duration::from_secs(5);

pub(crate) struct Arrival {
    pub(super) target: TargetKind,
    pub(super) connection: u64,
    pub(super) event: Event,
}

pub(super) enum Event {
    /// Its first packet follows. The calls that are made on it suit TCP too.
    Opened(UnixStream),
    Input(Input, Inlet),
    Closed,
    /// For the user.
    Refused(String),
}

pub(super) struct Listener {
    socket: Arc<Socket>,
    pub(super) address: Address,
}

enum Socket {
    Unix(UnixListener),
    Tcp(TcpListener),
}

impl Listener {
    /// A Unix socket is given to `owner`.
    pub(super) fn bind(address: &Address, owner: Option<u32>) -> io::Result<Self> {
        let (socket, address) = match address {
            Address::Unix(path) => (Socket::Unix(bind_privately(path, owner)?), address.clone()),
            Address::Tcp(address) => {
                let listener = TcpListener::bind(address)?;
                let address = Address::Tcp(listener.local_addr()?);
                (Socket::Tcp(listener), address)
            }
        };
        Ok(Self { socket: socket.into(), address })
    }

    /// Peers on this host must be one of `users`.
    pub(super) fn open(
        &self,
        target: TargetKind,
        users: Vec<u32>,
        post: Sender<Message>,
    ) -> io::Result<()> {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(0);
        let socket = self.socket.clone();
        let accept = move || {
            let readers = Arc::new(());
            loop {
                let (stream, refusal) = match socket.accept(&users) {
                    Ok(accepted) => accepted,
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                    Err(_) => {
                        thread::sleep(Duration::from_millis(50));
                        continue;
                    }
                };
                let (connection, post) = (CONNECTIONS.fetch_add(1, Relaxed), post.clone());
                let tell = move |event| {
                    post.send(Message(Content::Gdb(Arrival { target, connection, event }))).is_ok()
                };
                if let Some(refusal) = refusal {
                    tell(Event::Refused(refusal));
                } else if Arc::strong_count(&readers) <= MAX_CONNECTIONS {
                    let counted = readers.clone();
                    let _ = thread::Builder::new().name("client".into()).spawn(move || {
                        let _ = (inlet::read(stream, &tell), tell(Event::Closed), counted);
                    });
                }
            }
        };
        thread::Builder::new().name("listener".into()).spawn(accept).map(drop)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = match &*self.socket {
            Socket::Unix(socket) => net::shutdown(socket, net::Shutdown::Both),
            Socket::Tcp(socket) => net::shutdown(socket, net::Shutdown::Both),
        };
        if let Address::Unix(path) = &self.address {
            let _ = fs::remove_file(path);
        }
    }
}

impl Socket {
    /// With the reason why that peer may not connect.
    fn accept(&self, users: &[u32]) -> io::Result<(UnixStream, Option<String>)> {
        let judge = |user: Option<u32>| match user {
            Some(user) if users.contains(&user) => None,
            Some(user) => Some(format!("user {user}")),
            None => Some("a user who is not known".into()),
        };
        match self {
            Self::Unix(listener) => {
                let stream = listener.accept()?.0;
                let user = sockopt::socket_peercred(&stream).ok().map(|peer| peer.uid.as_raw());
                Ok((stream, judge(user)))
            }
            Self::Tcp(listener) => {
                let (stream, theirs) = listener.accept()?;
                let ours = stream.local_addr()?;
                // A peer on this host can choose any of its addresses, and can close early.
                let is_remote =
                    || peer::is_elsewhere(theirs) && !ours.ip().to_canonical().is_loopback();
                let refusal = match peer::user_of(theirs, ours) {
                    None if is_remote() => None,
                    user => judge(user),
                };
                stream.set_nodelay(true)?;
                sockopt::set_socket_keepalive(&stream, true)?;
                sockopt::set_tcp_keepidle(&stream, PROBE_PERIOD)?;
                sockopt::set_tcp_keepintvl(&stream, PROBE_PERIOD)?;
                sockopt::set_tcp_keepcnt(&stream, 3)?;
                Ok((OwnedFd::from(stream).into(), refusal))
            }
        }
    }
}

/// Does nothing unless the path is a socket on which nobody listens.
pub fn remove_stale_socket(path: &Path) -> io::Result<()> {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
    let is_unheard = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && UnixStream::connect(path).is_err_and(is_unheard) {
        fs::remove_file(path)?;
    }
    Ok(())
}

fn bind_privately(path: &Path, owner: Option<u32>) -> io::Result<UnixListener> {
    remove_stale_socket(path)?;
    let socket =
        net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    // The file is made with this mode, so it is never open to others.
    fchmod(&socket, Mode::S_IRUSR | Mode::S_IWUSR)?;
    net::bind(&socket, &SocketAddrUnix::new(path)?)?;
    net::listen(&socket, MAX_CONNECTIONS as i32)?;
    lchown(path, owner, None)?;
    Ok(socket.into())
}
