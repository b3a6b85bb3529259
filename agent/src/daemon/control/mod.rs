//! The daemon's socket: who may connect how often, and the answers.

mod hosting;
mod limits;
mod listener;

use std::{sync::Arc, time::Duration};

use acctrace_model::history::{End, Gap, History, Level};
use serde::Serialize;
use tokio::{
    io::{AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader},
    net::{UnixListener, UnixStream},
    task::spawn_blocking,
    time::{sleep, timeout},
};

use self::limits::{Limits, Slot};
pub(super) use self::listener::claim;
use super::{
    Core,
    access::{Handle, Peer},
    fleet,
    protocol::{self, Answer, Envelope, Refusal, Request, Status, VERSION},
    recorder::{BOOT_ID, stamp},
};

const MAX_REQUEST_BYTES: u64 = 64 << 10;
/// For a request to come, and for its answer to be read.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Never returns.
pub(super) async fn serve(listener: UnixListener, core: Arc<Core>) {
    let limits = Arc::new(Limits::default());
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let admit = || {
            let who = socket.peer_cred().map_err(|error| error.to_string())?;
            let slot = limits.admit(who.uid())?;
            Ok::<_, String>((Peer::new(who.pid(), [who.uid(), who.gid()])?, slot))
        };
        match admit() {
            Ok((peer, slot)) => drop(tokio::spawn(converse(socket, peer, slot, core.clone()))),
            Err(reason) => {
                let line = core.refusal(Refusal::new(Refusal::REFUSED, reason));
                let _ = socket.into_std().and_then(|mut it| std::io::Write::write(&mut it, &line));
            }
        }
    }
}

async fn converse(socket: UnixStream, peer: Peer, slot: Slot, core: Arc<Core>) -> Option<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut socket).take(MAX_REQUEST_BYTES);
        let count = timeout(PATIENCE, limited.read_until(b'\n', &mut line)).await.ok()?.ok()?;
        let is_too_long = count as u64 == MAX_REQUEST_BYTES;
        let request = match count {
            0 => return None,
            _ if is_too_long => {
                Err(Refusal::new(Refusal::BAD_REQUEST, "a request has 64 KiB at most"))
            }
            _ if !slot.take_turn() => {
                Err(Refusal::new(Refusal::BUSY, "too many requests; slow down"))
            }
            _ => parse(&line),
        };
        let answer = match request {
            Ok(Request::Share(share)) => {
                let socket = socket.into_inner().into_std().ok()?;
                return hosting::start(socket, share, (peer, slot), core);
            }
            Ok(request) => {
                let core = core.clone();
                spawn_blocking(move || core.answer(request, peer)).await.ok()?
            }
            Err(refusal) => core.refusal(refusal),
        };
        timeout(PATIENCE, socket.write_all(&answer)).await.ok()?.ok().filter(|()| !is_too_long)?;
    }
}

fn parse(line: &[u8]) -> Result<Request, Refusal> {
    let bad = |error| {
        Refusal::new(Refusal::BAD_REQUEST, format!("{error:.200}; see docs/daemon-formats.md"))
    };
    let read = |error: serde_json::Error| bad(error.to_string());
    let Envelope { protocol, body } =
        serde_json::from_slice::<Envelope<serde_json::Value>>(line).map_err(read)?;
    if !(1..=VERSION).contains(&protocol) {
        let message =
            format!("this daemon speaks protocol {VERSION}, and not {protocol}; upgrade it");
        return Err(Refusal::new(Refusal::BAD_REQUEST, message));
    }
    serde_json::from_value(body).map_err(read)
}

/// For fuzzing: the request as a client would write it, or why it is refused.
pub fn rewrite_request(line: &[u8]) -> Result<Vec<u8>, String> {
    parse(line).map(protocol::line).map_err(|refusal| refusal.message)
}

fn reply(value: impl Serialize) -> Vec<u8> {
    protocol::line(Answer::Reply(value))
}

impl Core {
    fn refusal(&self, refusal: Refusal) -> Vec<u8> {
        self.recorder.lock().counters.add(fleet::REFUSALS, &[("kind", &refusal.kind)], 1.0);
        protocol::line(Answer::<()>::Error(refusal))
    }

    fn answer(&self, request: Request, peer: Peer) -> Vec<u8> {
        match request {
            Request::Processes => reply(self.recorder.lock().processes(peer)),
            Request::History { pid } => {
                self.history(pid, peer).map_or_else(|it| self.refusal(it), reply)
            }
            _ => reply(Status {
                acctrace: env!("CARGO_PKG_VERSION").into(),
                pid: std::process::id(),
                healthy: self.is_healthy(),
            }),
        }
    }

    /// A process that is not the peer's gets the same answer as one that never was.
    fn history(&self, pid: u32, peer: Peer) -> Result<History, Refusal> {
        if let Some(history) = self.recorder.lock().history(pid, peer) {
            return Ok(history);
        }
        let (mut found, mut failure) = (Vec::new(), None);
        for each in self.store.find(pid) {
            match each {
                Ok(history) => found.extend(peer.may_read(history.reader).then_some(history)),
                Err(reason) => failure = peer.sees_all.then_some(reason),
            }
        }
        let Some(mut history) = found.into_iter().max_by_key(|history| history.unix_time_ns) else {
            return Err(failure
                .map(|reason| Refusal::new(Refusal::REFUSED, reason))
                .unwrap_or_else(|| {
                    let cure = if peer.sees_all {
                        "'acctrace ps' shows those that it watches"
                    } else {
                        "another user's takes sudo"
                    };
                    Refusal::new(
                        Refusal::NOT_FOUND,
                        format!("the daemon has no history of process {pid}; {cure}"),
                    )
                }));
        };
        let is_same =
            |it: &Handle| it.start_ticks == history.start_ticks && history.boot_id == *BOOT_ID;
        match Handle::open(pid).ok().filter(|it| is_same(it) && !it.has_exited()) {
            Some(process) if !peer.may_see(&process) => {
                return Err(Refusal::new(
                    Refusal::NOT_FOUND,
                    format!("process {pid} is no longer yours to trace"),
                ));
            }
            // It lives on, and is excluded.
            Some(_) => {
                history.last_gap.take_if(|gap| gap.to_ns.is_some());
                history.gaps += u64::from(history.last_gap.is_none());
                history.last_gap.get_or_insert(Gap { from_ns: history.time_ns, to_ns: None });
                (history.watch, history.waits) = (Level::Off, Vec::new());
                stamp(&mut history);
            }
            None => _ = history.end.get_or_insert_with(End::default),
        }
        Ok(history)
    }
}
