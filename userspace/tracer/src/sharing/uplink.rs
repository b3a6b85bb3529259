//! A guest's requests to the daemon, in the place of the probes' maps.

use std::{
    io::{Read as _, Write as _},
    net::Shutdown,
    os::unix::net::UnixStream,
    sync::Mutex,
    time::Duration,
};

use acctrace_abi::{self as abi, Config, HandleKey, Ticket};
use acctrace_model::{record::LossCause, sync::lock};
use zerocopy::{IntoBytes as _, transmute};

use super::wire::{Request, step};

pub(crate) struct Uplink {
    socket: Mutex<UnixStream>,
    config: Mutex<Config>,
    losses: Mutex<Vec<(LossCause, u64)>>,
}

impl Uplink {
    pub(super) fn new(socket: UnixStream, flags: u32) -> Self {
        let config = Config { flags, ..Config::default() }.into();
        Self { socket: socket.into(), config, losses: Mutex::default() }
    }

    /// False too when the daemon has gone. A late answer must not pass for the next one's.
    pub(super) fn ask<const N: usize>(&self, step: u64, words: [u64; N]) -> bool {
        let (mut request, mut answer) = (Request { step, words: [0; 5] }, [0]);
        request.words[..N].copy_from_slice(&words);
        let socket = &mut *lock(&self.socket);
        if socket
            .write_all(request.as_bytes())
            .and_then(|()| socket.read_exact(&mut answer))
            .is_err()
        {
            let _ = socket.shutdown(Shutdown::Both);
        }
        answer == [1]
    }

    pub(super) fn close(&self) {
        let _ = lock(&self.socket).shutdown(Shutdown::Both);
    }

    pub(crate) fn configure(&self, change: impl FnOnce(&mut Config)) {
        let config = &mut *lock(&self.config);
        let was_armed = config.flags & abi::HOLD_UNKNOWN != 0;
        change(config);
        if was_armed && config.flags & abi::HOLD_UNKNOWN == 0 {
            self.ask(step::DISARM, []);
        }
    }

    pub(crate) fn overlook(&self, tid: u32) {
        self.ask(step::OVERLOOK, [tid.into()]);
    }

    pub(crate) fn is_waiting(&self, ticket: Ticket) -> bool {
        self.ask(step::IS_WAITING, [ticket.time_ns, ticket.tid])
    }

    pub(crate) fn end_wait(&self, ticket: Ticket) -> bool {
        self.ask(step::END_WAIT, [ticket.time_ns, ticket.tid])
    }

    pub(crate) fn set_verdict(&self, key: HandleKey, waits: bool, expires: Option<Duration>) {
        let [a, b, c]: [u64; 3] = transmute!(key);
        let lifetime_ns = expires.map_or(0, |after| (after.as_nanos() as u64).max(1));
        self.ask(step::VERDICT, [a, b, c, waits.into(), lifetime_ns]);
    }

    pub(crate) fn forget_verdicts(&self) {
        self.ask(step::FORGET_VERDICTS, []);
    }

    pub(crate) fn passes_during_stop(&self, pid: u32) -> bool {
        let passes = ![0, pid].contains(&lock(&self.config).stopped_pid);
        self.count(LossCause::PassedDuringStop, passes.into());
        passes
    }

    pub(super) fn count(&self, cause: LossCause, more: u64) {
        let losses = &mut *lock(&self.losses);
        match losses.iter_mut().find(|(each, _)| *each == cause) {
            Some((_, count)) => *count += more,
            None => losses.push((cause, more)),
        }
    }

    pub(crate) fn counted(&self, cause: LossCause) -> u64 {
        lock(&self.losses).iter().find(|(each, _)| *each == cause).map_or(0, |(_, count)| *count)
    }
}
