//! Makes the ioctls of a helper that a driver takes only from the tracer of the main thread.
//!
//! The helper is not trusted: the pid, the pointer and the descriptor in a call are the warden's.

use std::{
    fs::{File, OpenOptions},
    io::{self, IoSlice},
    os::fd::{AsRawFd as _, OwnedFd},
    time::{Duration, Instant},
};

use acctrace_model::relay::{MAX_PACKET_BYTES, TracerIoctl};
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::socket::{ControlMessage, MsgFlags, recv, sendmsg},
    unistd::pipe2,
};

use super::Server;
use crate::sys;

/// For a helper to detach once the warden is leaving, which includes the margin of its own time
/// limit, or for its heir to come once it has died.
const GRACE: Duration = Duration::from_secs(15);

pub(super) struct Relay {
    pid: u32,
    ioctl: TracerIoctl,
    /// `None` once the helper has ended.
    pub(super) socket: Option<OwnedFd>,
    packet: Vec<u8>,
    /// The driver, for as long as it debugs the process for us.
    session: Option<File>,
    /// When it was last sure to be needed.
    needed: Instant,
}

fn errno(error: io::Error) -> Errno {
    Errno::from_raw(error.raw_os_error().unwrap_or(libc::EIO))
}

fn put(structure: &mut [u8], at: usize, value: u32) {
    structure[at..][..4].copy_from_slice(&value.to_ne_bytes());
}

/// The driver waits for its writes when debugging ends, so the helper must not make them block.
fn notice_pipe() -> nix::Result<(OwnedFd, OwnedFd)> {
    let (reader, writer) = pipe2(OFlag::O_CLOEXEC)?;
    fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(|_| (reader, writer))
}

impl Relay {
    /// The main thread must then stay attached.
    pub(super) fn is_debugging(&self) -> bool {
        self.session.is_some()
    }

    /// `may_begin` is asked before debugging begins. `notices` gets the helper's end of a pipe.
    fn call(
        &mut self,
        packet: &mut [u8],
        notices: &mut Option<OwnedFd>,
        may_begin: impl FnOnce() -> bool,
    ) -> nix::Result<i32> {
        let parts = packet.split_at_mut_checked(self.ioctl.structure_bytes());
        let (structure, buffer) = parts.ok_or(Errno::EINVAL)?;
        let wanted = self.ioctl.attachments(structure);
        let wanted = wanted.filter(|it| it.buffer.map_or(0, |(_, bytes)| bytes) == buffer.len());
        let wanted = wanted.ok_or(Errno::EINVAL)?;
        let (reader, writer) = wanted.pipe_at.map(|_| notice_pipe()).transpose()?.unzip();
        *notices = reader;
        if let Some((at, writer)) = wanted.pipe_at.zip(writer.as_ref()) {
            put(structure, at, writer.as_raw_fd() as u32);
        }
        put(structure, self.ioctl.pid_at, self.pid);
        let buffer = wanted.buffer.map(|(at, _)| (at, buffer));
        if wanted.operation == self.ioctl.beginning {
            may_begin().then_some(()).ok_or(Errno::EPERM)?;
            self.end();
            let device = OpenOptions::new().read(true).write(true).open(&self.ioctl.device);
            let device = device.map_err(errno)?;
            let result = sys::ioctl(&device, self.ioctl.request, structure, buffer)?;
            self.session = Some(device);
            return Ok(result);
        }
        // Another debugger's session is not the helper's to end.
        let device = self.session.as_ref().ok_or(Errno::EINVAL)?;
        let result = sys::ioctl(device, self.ioctl.request, structure, buffer)?;
        self.session.take_if(|_| wanted.operation == self.ioctl.ending);
        Ok(result)
    }

    /// The driver lets the device run again.
    fn end(&mut self) {
        if let Some(device) = self.session.take() {
            let mut structure = vec![0; self.ioctl.structure_bytes()];
            put(&mut structure, self.ioctl.pid_at, self.pid);
            put(&mut structure, self.ioctl.operation_at, self.ioctl.ending);
            let _ = sys::ioctl(&device, self.ioctl.request, &mut structure, None);
        }
    }

    /// One call, so that a helper cannot keep the warden from its other work.
    fn serve(&mut self, may_begin: impl FnOnce() -> bool) {
        let mut packet = std::mem::take(&mut self.packet);
        // With no room for them, the kernel discards any descriptors that the helper sends.
        match self.socket.as_ref().map(|it| recv(it.as_raw_fd(), &mut packet, MsgFlags::empty())) {
            Some(Ok(count @ 1..)) => {
                let mut notices = None;
                let result = self.call(&mut packet[..count], &mut notices, may_begin);
                let passed = notices.as_ref().filter(|_| result.is_ok()).map(|it| [it.as_raw_fd()]);
                let rights = passed.as_ref().map(|it| ControlMessage::ScmRights(it));
                let result = result.unwrap_or_else(|error| -(error as i32)).to_ne_bytes();
                let answer = [&result, &packet[..count]].map(IoSlice::new);
                self.socket.take_if(|it| {
                    let flags = MsgFlags::MSG_NOSIGNAL;
                    sendmsg::<()>(it.as_raw_fd(), &answer, rights.as_slice(), flags, None).is_err()
                });
            }
            Some(Err(Errno::EAGAIN | Errno::EINTR)) => {}
            _ => self.socket = None,
        }
        self.packet = packet;
    }
}

impl Server {
    /// A new helper takes over the session of one that has died.
    pub(super) fn begin_relay(&mut self, pid: u32, ioctl: TracerIoctl) {
        let socket = self.link.as_mut().and_then(|link| link.descriptors.pop_front());
        let socket = socket.filter(|it| fcntl(it, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).is_ok());
        let session = self.relays.remove(&pid).and_then(|earlier| earlier.session);
        let (packet, needed) = (vec![0; MAX_PACKET_BYTES], Instant::now());
        self.relays.insert(pid, Relay { pid, ioctl, socket, packet, session, needed });
    }

    pub(super) fn tend_relays(&mut self) {
        for (pid, mut relay) in std::mem::take(&mut self.relays) {
            // Outside a stop, the id could have passed to another process.
            let is_stopped = self.stop.as_ref().is_some_and(|stop| stop.pid == pid);
            relay.serve(|| is_stopped && self.seize(pid, pid).is_ok());
            if !self.is_leaving && (relay.socket.is_some() || is_stopped) {
                relay.needed = Instant::now();
            }
            // A dead helper's traps would end the program if the driver stopped debugging now.
            let awaits_heir = relay.is_debugging() && !self.is_leaving;
            if (relay.socket.is_some() || awaits_heir) && relay.needed.elapsed() < GRACE {
                self.relays.insert(pid, relay);
            } else {
                relay.end();
            }
        }
    }
}
