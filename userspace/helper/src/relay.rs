//! The helper's end of a `TracerIoctl`. It works for a while after acctrace has gone.

use std::{
    io::{IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::OwnedFd,
    thread,
};

use nix::errno::Errno;
use rustix::{
    io::{read, retry_on_intr, write},
    net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags, recvmsg, sendmsg},
};

#[derive(Debug)]
pub struct Relay(pub OwnedFd);

impl Relay {
    /// The driver's notices go on to `pipe`. Without the warden, the error is the one for a process
    /// that is gone.
    pub fn call(
        &self,
        structure: &mut [u8],
        buffer: &mut [u8],
        pipe: Option<OwnedFd>,
    ) -> nix::Result<i32> {
        let packet = [IoSlice::new(structure), IoSlice::new(buffer)];
        let sent = sendmsg(&self.0, &packet, &mut Default::default(), SendFlags::NOSIGNAL);
        sent.or(Err(Errno::ESRCH))?;
        let mut result = (-(Errno::ESRCH as i32)).to_ne_bytes();
        let mut answer = [&mut result[..], structure, buffer].map(IoSliceMut::new);
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let (mut passed, flags) = (RecvAncillaryBuffer::new(&mut room), RecvFlags::CMSG_CLOEXEC);
        let _ = retry_on_intr(|| recvmsg(&self.0, &mut answer, &mut passed, flags));
        if let Some(RecvAncillaryMessage::ScmRights(mut rights)) = passed.drain().next()
            && let Some((from, to)) = rights.next().zip(pipe)
        {
            let forwarding = thread::Builder::new().name("notices".into());
            forwarding.spawn(move || forward(&from, &to)).or(Err(Errno::EAGAIN))?;
        }
        match i32::from_ne_bytes(result) {
            error @ ..0 => Err(Errno::from_raw(-error)),
            count => Ok(count),
        }
    }
}

/// Until debugging ends. A pipe that is full has been told enough.
fn forward(from: &OwnedFd, to: &OwnedFd) {
    let mut notices = [0; 256];
    while let Ok(count @ 1..) = retry_on_intr(|| read(from, &mut notices)) {
        let _ = retry_on_intr(|| write(to, &notices[..count]));
    }
}
