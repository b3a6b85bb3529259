//! Makes the ioctls of a helper that a driver takes only from the tracer of the main thread.
//!
//! The helper is not trusted: the pid, the pointer and the descriptor in a call are the warden's.

use std::{
    fs::{File, OpenOptions},
    io,
    os::{
        fd::{AsFd as _, AsRawFd as _, OwnedFd},
        unix::fs::{FileTypeExt as _, OpenOptionsExt as _},
    },
    time::{Duration, Instant},
};

use acctrace_model::relay::{MAX_PACKET_BYTES, TracerIoctl};
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, OFlag, fcntl},
    sys::socket::{MsgFlags, send},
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
fn own_end(pipe: Option<OwnedFd>) -> nix::Result<File> {
    let pipe = File::from(pipe.ok_or(Errno::EBADF)?);
    pipe.metadata().is_ok_and(|it| it.file_type().is_fifo()).then_some(()).ok_or(Errno::EBADF)?;
    let path = format!("/proc/self/fd/{}", pipe.as_raw_fd());
    OpenOptions::new().write(true).custom_flags(libc::O_NONBLOCK).open(path).map_err(errno)
}

impl Relay {
    /// The main thread must then stay attached.
    pub(super) fn is_debugging(&self) -> bool {
        self.session.is_some()
    }

    /// `may_begin` is asked before debugging begins.
    fn call(
        &mut self,
        packet: &mut [u8],
        pipe: Option<OwnedFd>,
        may_begin: impl FnOnce() -> bool,
    ) -> nix::Result<i32> {
        let parts = packet.split_at_mut_checked(self.ioctl.structure_bytes());
        let (structure, buffer) = parts.ok_or(Errno::EINVAL)?;
        let wanted = self.ioctl.attachments(structure);
        let wanted = wanted.filter(|it| it.buffer.map_or(0, |(_, bytes)| bytes) == buffer.len());
        let wanted = wanted.ok_or(Errno::EINVAL)?;
        let pipe = wanted.pipe_at.map(|at| own_end(pipe).map(|it| (at, it))).transpose()?;
        if let Some((at, pipe)) = &pipe {
            put(structure, *at, pipe.as_raw_fd() as u32);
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
        match self.socket.as_ref().map(|it| sys::receive(it.as_fd(), &mut packet)) {
            Some(Ok((count @ 1.., pipe))) => {
                let result = self.call(&mut packet[..count], pipe, may_begin);
                let result = result.unwrap_or_else(|error| -(error as i32)).to_ne_bytes();
                let (answer, flags) =
                    ([&result, &packet[..count]].concat(), MsgFlags::MSG_NOSIGNAL);
                self.socket.take_if(|it| send(it.as_raw_fd(), &answer, flags).is_err());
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
