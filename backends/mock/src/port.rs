//! The device's socket, over which the runtime and the helper both call it.

use std::{
    io::{self, BufReader, Write as _},
    os::{
        linux::net::SocketAddrExt as _,
        unix::net::{SocketAddr, UnixStream},
    },
};

use acctrace_helper::{Bytes, Request, Triple};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::ffi::is_same_user;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Call {
    Allocate {
        bytes: u64,
    },
    Load {
        path: String,
        source: String,
    },
    Parameters {
        module: u64,
        kernel: String,
    },
    Launch(LaunchCall),
    /// These five wait until all launches have ended.
    Free {
        address: u64,
    },
    Unload {
        module: u64,
    },
    CopyIn {
        address: u64,
        bytes: Bytes,
    },
    CopyOut {
        address: u64,
        length: u64,
    },
    Synchronize,
    /// A vendor's debugger library has types of its own; this one borrows acctrace's.
    Debug(Box<Request>),
    /// Stop the next launch that this host thread makes.
    Enter {
        thread: Option<u64>,
    },
    /// Waits until there is something new to poll.
    AwaitEvent,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct LaunchCall {
    pub(crate) module: u64,
    pub(crate) kernel: String,
    pub(crate) grid: Triple,
    pub(crate) block: Triple,
    pub(crate) shared_bytes: u32,
    pub(crate) stream: u64,
    pub(crate) parameters: Vec<u8>,
    /// The caller's thread pointer, which unlike its id is the same in every namespace.
    pub(crate) thread: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Parameter {
    pub(crate) name: String,
    pub(crate) type_name: String,
    pub(crate) bytes: u32,
}

/// As in `mockacc.h`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Code {
    InvalidValue = 1,
    OutOfMemory,
    NoDevice,
    InvalidSource,
    NotFound,
    LaunchFailed,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Failure(pub(crate) Code, pub(crate) String);

impl<T: Into<String>> From<T> for Failure {
    fn from(reason: T) -> Self {
        Self(Code::InvalidValue, reason.into())
    }
}

pub(crate) type Answer<T> = Result<T, Failure>;

/// An abstract name leaves nothing behind; both ends check the other's user.
pub(crate) fn address(number: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("mockacc-{number:x}"))
}

pub(crate) fn encode<T: Serialize>(message: &T) -> Vec<u8> {
    rmp_serde::to_vec_named(message).unwrap_or_default()
}

pub(crate) struct Port(BufReader<UnixStream>);

impl Port {
    pub(crate) fn connect(number: u64) -> Answer<Self> {
        let socket = address(number).and_then(|at| UnixStream::connect_addr(&at)).map_err(gone)?;
        if !is_same_user(&socket) {
            return Err(Failure(Code::NoDevice, "the mock device is another user's".into()));
        }
        Ok(Self(BufReader::new(socket)))
    }

    pub(crate) fn call<T: DeserializeOwned>(&mut self, call: &Call) -> Answer<T> {
        self.0.get_ref().write_all(&encode(call)).map_err(gone)?;
        rmp_serde::from_read(&mut self.0).map_err(gone)?
    }
}

fn gone(error: impl std::fmt::Display) -> Failure {
    Failure(Code::NoDevice, format!("the mock device does not answer: {error}"))
}
