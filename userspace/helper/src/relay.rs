//! The helper's end of a `TracerIoctl`. It works for a while after acctrace has gone.

use std::{
    io::{IoSlice, IoSliceMut},
    os::fd::{AsRawFd as _, OwnedFd, RawFd},
};

use nix::{
    errno::Errno,
    sys::socket::{ControlMessage, MsgFlags, recvmsg, sendmsg},
};

#[derive(Debug)]
pub struct Relay(pub OwnedFd);

impl Relay {
    /// Without the warden, the error is the one for a process that is gone.
    pub fn call(
        &self,
        structure: &mut [u8],
        buffer: &mut [u8],
        pipe: Option<RawFd>,
    ) -> nix::Result<i32> {
        let socket = self.0.as_raw_fd();
        let rights = pipe.as_ref().map(std::slice::from_ref).map(ControlMessage::ScmRights);
        let packet = [IoSlice::new(structure), IoSlice::new(buffer)];
        let sent = sendmsg::<()>(socket, &packet, rights.as_slice(), MsgFlags::MSG_NOSIGNAL, None);
        sent.or(Err(Errno::ESRCH))?;
        let mut result = (-(Errno::ESRCH as i32)).to_ne_bytes();
        let mut answer = [&mut result[..], structure, buffer].map(IoSliceMut::new);
        while matches!(
            recvmsg::<()>(socket, &mut answer, None, MsgFlags::empty()),
            Err(Errno::EINTR)
        ) {}
        match i32::from_ne_bytes(result) {
            error @ ..0 => Err(Errno::from_raw(-error)),
            count => Ok(count),
        }
    }
}
