//! Messages on a socket, each behind its length.

use std::{
    collections::VecDeque,
    io::{self, IoSlice, IoSliceMut, Write as _},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, AsRawFd as _, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg};
use serde::{Serialize, de::DeserializeOwned};

const HEAD_BYTES: usize = 4;
/// The kernel's SCM_MAX_FD. With room for all, none is left open unseen.
const MAX_PASSED_DESCRIPTORS: usize = 253;

/// On a socket that does not block, nothing here does.
pub(crate) struct Link {
    socket: UnixStream,
    received: Vec<u8>,
    unsent: Vec<u8>,
    /// Each is here by the time that its message is.
    pub(crate) descriptors: VecDeque<OwnedFd>,
}

impl Link {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self { socket, received: Vec::new(), unsent: Vec::new(), descriptors: VecDeque::new() }
    }

    /// A peer that is gone shows when reading.
    pub(crate) fn send(&mut self, message: &impl Serialize) {
        self.queue(message);
        self.flush();
    }

    /// Only on a socket that blocks.
    pub(crate) fn send_with(
        &mut self,
        message: &impl Serialize,
        descriptor: BorrowedFd,
    ) -> io::Result<()> {
        self.queue(message);
        let (socket, descriptors) = (self.socket.as_raw_fd(), [descriptor.as_raw_fd()]);
        let (bytes, rights) = (IoSlice::new(&self.unsent), ControlMessage::ScmRights(&descriptors));
        let sent = sendmsg::<()>(socket, &[bytes], &[rights], MsgFlags::MSG_NOSIGNAL, None);
        self.unsent.drain(..sent.unwrap_or(self.unsent.len()));
        self.flush();
        Ok(sent.map(drop)?)
    }

    fn queue(&mut self, message: &impl Serialize) {
        // Writing plain data to memory cannot fail.
        let body = rmp_serde::to_vec(message).unwrap_or_default();
        self.unsent.extend((body.len() as u32).to_ne_bytes());
        self.unsent.extend(body);
    }

    pub(crate) fn flush(&mut self) {
        while !self.unsent.is_empty() {
            match self.socket.write(&self.unsent) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return,
                Err(_) => self.unsent.clear(),
            }
        }
    }

    pub(crate) fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// `None` when no whole message has come yet; an error when none ever will.
    pub(crate) fn receive<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        loop {
            if let Some((head, rest)) = self.received.split_first_chunk::<HEAD_BYTES>()
                && let Some(body) = rest.get(..u32::from_ne_bytes(*head) as usize)
            {
                let message = rmp_serde::from_slice(body).map_err(io::Error::other);
                self.received.drain(..HEAD_BYTES + body.len());
                return message.map(Some);
            }
            let mut bytes = [0; 8192];
            match receive_some(self.socket.as_fd(), &mut bytes) {
                Ok((0, _)) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok((count, descriptor)) => {
                    self.received.extend(&bytes[..count]);
                    self.descriptors.extend(descriptor);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Returns the number of bytes, and the last descriptor that came with them.
fn receive_some(socket: BorrowedFd, bytes: &mut [u8]) -> io::Result<(usize, Option<OwnedFd>)> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_PASSED_DESCRIPTORS))];
    let (mut passed, flags) = (RecvAncillaryBuffer::new(&mut room), RecvFlags::CMSG_CLOEXEC);
    let message = recvmsg(socket, &mut [IoSliceMut::new(bytes)], &mut passed, flags)?;
    let descriptors = passed.drain().filter_map(|each| match each {
        RecvAncillaryMessage::ScmRights(descriptors) => Some(descriptors),
        _ => None,
    });
    Ok((message.bytes, descriptors.flatten().last()))
}
