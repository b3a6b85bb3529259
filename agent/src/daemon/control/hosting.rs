//! Serves a guest, on a thread of its own, since a target's threads wait for its requests.

use std::{
    io::{IoSlice, Write as _},
    mem::MaybeUninit,
    os::{fd::AsFd as _, unix::net::UnixStream},
    sync::Arc,
    time::Duration,
};

use acctrace_model::sync::lock;
use acctrace_tracer::{Claim, Guest, Invitation, TracerError, raise_thread_share};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::{limits::Slot, reply};
use crate::{
    daemon::{
        Core,
        access::Peer,
        protocol::{Refusal, Share},
        recorder::Visit,
    },
    workers::spawn,
};

/// A guest that does not read its answers is sent away.
const WRITE_PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn start(
    mut socket: UnixStream,
    share: Share,
    (peer, slot): (Peer, Slot),
    core: Arc<Core>,
) -> Option<()> {
    socket
        .set_nonblocking(false)
        .and_then(|()| socket.set_write_timeout(Some(WRITE_PATIENCE)))
        .ok()?;
    let host = move || {
        let _slot = slot;
        match welcome(&core, share, peer) {
            Ok((guest, feed)) => {
                raise_thread_share();
                if hand_over(&socket, feed).is_ok() {
                    guest.serve(&socket);
                }
                core.recorder.lock().see_off(&guest);
            }
            Err(refusal) => _ = socket.write_all(&core.refusal(refusal)),
        }
    };
    spawn("guest", host).ok().map(drop)
}

/// Returns once its processes have their probes, with its end of the feed.
fn welcome(core: &Core, share: Share, peer: Peer) -> Result<(Arc<Guest>, UnixStream), Refusal> {
    if share.build != core.build {
        return Err(refused("it is another build of acctrace, or has other plugins"));
    }
    if share.claim != Claim::Listen && !core.probes.can_hold() {
        return Err(Refusal::new(Refusal::CANNOT_HOLD, TracerError::CannotHold));
    }
    if !peer.may_attach() {
        return Err(refused("kernel.yama.ptrace_scope lets only root trace"));
    }
    let (claim, visit) = (share.claim, Visit::new(peer, share).map_err(refused)?);
    if claim != Claim::Listen {
        // Starting it only when a thread is to be paused would take too long.
        core.warden();
    }
    let members = visit.members.clone();
    // What an exited process has left in the ring was checked last when it lived.
    let may_see = move |pid| {
        let process = lock(&members).get(&pid).cloned();
        process.is_some_and(|it| peer.may_see(&it) || it.has_exited())
    };
    let (feed, theirs) = UnixStream::pair().map_err(refused)?;
    let may_see = (!peer.sees_all).then(|| Box::new(may_see) as _);
    let guest = core.probes.invite(Invitation { claim, feed, may_see });
    let guest = Arc::new(guest.map_err(refused)?);
    core.recorder.lock().welcome(visit, guest.clone()).map_err(refused)?;
    if !core.errands.await_done() {
        core.recorder.lock().see_off(&guest);
        return Err(refused("it has not placed the probes in time"));
    }
    Ok((guest, theirs))
}

fn refused(reason: impl ToString) -> Refusal {
    Refusal::new(Refusal::REFUSED, reason)
}

fn hand_over(socket: &UnixStream, feed: UnixStream) -> rustix::io::Result<usize> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let (passed, line) = ([feed.as_fd()], reply(()));
    let mut rights = SendAncillaryBuffer::new(&mut room);
    rights.push(SendAncillaryMessage::ScmRights(&passed));
    sendmsg(socket, &[IoSlice::new(&line)], &mut rights, SendFlags::NOSIGNAL)
}
