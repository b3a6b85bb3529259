//! A command's end of the daemon's socket.

use std::{
    io::{self, IoSliceMut, Write as _},
    mem::MaybeUninit,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use acctrace_model::{api::Api, history::History, text::Safe};
use acctrace_tracer::{Claim, TracerError, build_fingerprint};
use nix::{
    sys::socket::{getsockopt, sockopt::PeerCredentials},
    unistd::Uid,
};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use serde::de::DeserializeOwned;

use super::protocol::{self, Answer, Envelope, Refusal, Request, Share, Status, WatchedProcess};
use crate::Scope;

const PATIENCE: Duration = Duration::from_secs(10);
const BUSY_PAUSE: Duration = Duration::from_millis(100);
const MAX_ANSWER_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    #[error(
        "no daemon listens at {}; start 'acctrace daemon', or name its socket with --socket",
        .0.display()
    )]
    Absent(PathBuf),
    #[error("cannot talk to the daemon at {}: {cause}; check its log", path.display())]
    Broken { path: PathBuf, cause: io::Error },
    /// No such process, as far as this user may know.
    #[error("{}", Safe(.0))]
    NotFound(String),
    #[error("{}", Safe(.0))]
    Refused(String),
    /// Its probes only record, and the claim needs threads to wait.
    #[error("{}", TracerError::CannotHold)]
    CannotHold,
}

pub struct Client {
    path: PathBuf,
    socket: UnixStream,
    /// What came with the latest answer.
    passed: Option<OwnedFd>,
}

impl Client {
    pub fn connect(path: &Path) -> Result<Self, ClientError> {
        let connect = || {
            let socket = UnixStream::connect(path)?;
            // Its word decides which processes are stopped.
            let owner = getsockopt(&socket, PeerCredentials)?.uid();
            if owner != 0 && owner != Uid::effective().as_raw() {
                return Err(io::Error::other(format!("user {owner} runs it, and not root")));
            }
            socket.set_read_timeout(Some(PATIENCE))?;
            socket.set_write_timeout(Some(PATIENCE)).map(|()| socket)
        };
        let socket = connect().map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => {
                ClientError::Absent(path.into())
            }
            _ => ClientError::Broken { path: path.into(), cause },
        })?;
        Ok(Self { path: path.into(), socket, passed: None })
    }

    pub fn status(&mut self) -> Result<Status, ClientError> {
        self.ask(&Request::Status)
    }

    /// Those that this user may see.
    pub fn processes(&mut self) -> Result<Vec<WatchedProcess>, ClientError> {
        self.ask(&Request::Processes)
    }

    /// Of the latest process with that pid that this user may see.
    pub fn history(&mut self, pid: u32) -> Result<History, ClientError> {
        self.ask(&Request::History { pid })
    }

    /// Returns the socket for `SharedProbes::new` and the feed, once the probes are in place.
    pub fn share(
        mut self,
        apis: &[&'static Api],
        scope: Scope,
        claim: Claim,
    ) -> Result<(UnixStream, UnixStream), ClientError> {
        let (pid, container) = match scope.base() {
            Scope::Tree(pid) => (Some(pid), None),
            Scope::Container(id) => (None, Some(id.to_string())),
            _ => (None, None),
        };
        let exclude = scope.exclusions().iter().map(ToString::to_string).collect();
        let build = build_fingerprint(apis);
        self.ask::<()>(&Request::Share(Share { build, claim, pid, container, exclude }))?;
        let feed =
            self.passed.ok_or_else(|| ClientError::Refused("the daemon sent no feed".into()))?;
        Ok((self.socket, feed.into()))
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, ClientError> {
        let started = Instant::now();
        loop {
            let answer = self.exchange(request);
            let answer =
                answer.map_err(|cause| ClientError::Broken { path: self.path.clone(), cause })?;
            match answer {
                Answer::Reply(value) => return Ok(value),
                Answer::Error(Refusal { kind, message }) => match &*kind {
                    Refusal::BUSY if started.elapsed() < PATIENCE => thread::sleep(BUSY_PAUSE),
                    Refusal::NOT_FOUND => return Err(ClientError::NotFound(message)),
                    Refusal::CANNOT_HOLD => return Err(ClientError::CannotHold),
                    _ => return Err(ClientError::Refused(message)),
                },
            }
        }
    }

    fn exchange<T: DeserializeOwned>(&mut self, request: &Request) -> io::Result<Answer<T>> {
        // A daemon that turns a connection away says why before it closes it.
        let _ = self.socket.write_all(&protocol::line(request));
        let (mut line, mut part) = (Vec::new(), vec![0; 64 << 10]);
        while !line.ends_with(b"\n") {
            let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut passed = RecvAncillaryBuffer::new(&mut room);
            let into = &mut [IoSliceMut::new(&mut part)];
            let count = match recvmsg(&self.socket, into, &mut passed, RecvFlags::CMSG_CLOEXEC) {
                Err(rustix::io::Errno::INTR) => continue,
                Err(rustix::io::Errno::AGAIN) => {
                    return Err(io::Error::other("it does not answer"));
                }
                received => received?.bytes,
            };
            if let Some(RecvAncillaryMessage::ScmRights(mut rights)) = passed.drain().next() {
                self.passed = rights.next();
            }
            if count == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            } else if line.len() + count > MAX_ANSWER_BYTES {
                return Err(io::Error::other("its answer has more than 64 MiB"));
            }
            line.extend_from_slice(&part[..count]);
        }
        Ok(serde_json::from_slice::<Envelope<_>>(&line)?.body)
    }
}
