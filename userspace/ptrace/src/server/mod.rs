//! The warden: one thread that traces, and never waits for its client.

mod advance;
mod births;
mod causes;
mod changes;
mod code;
mod debug_registers;
mod detour;
mod emulate;
mod family;
mod followed;
mod gentle;
mod goal;
mod limits;
mod loan;
mod orphans;
mod parking;
mod relay;
mod requests;
mod signals;
mod stop;
mod thread;

use std::{
    collections::BTreeMap,
    ffi::CString,
    io,
    os::{fd::AsFd as _, unix::net::UnixStream},
    time::{Duration, Instant},
};

use acctrace_symbols::ModuleCache;
use nix::{
    poll::{PollFd, PollFlags, ppoll},
    sys::{
        prctl,
        signal::{SigSet, Signal},
        signalfd::{SfdFlags, SignalFd},
    },
};

pub(crate) use self::{
    code::{Code, Original},
    debug_registers::DebugRegisters,
};
use self::{
    followed::Followed, gentle::Gentle, goal::Goal, limits::Deafness, loan::AwaitedCall,
    orphans::Bequest, relay::Relay, stop::Stop, thread::Thread,
};
use crate::{
    Event, Listener, Owner, WARDEN_NAME,
    link::Link,
    protocol::{Message, Reply},
};

/// How often time limits are checked, and traps that a uprobe may have replaced.
const TICK: Duration = Duration::from_millis(20);
/// How long detaching waits for threads that have yet to stop, before it answers.
const DETACH_PATIENCE: Duration = Duration::from_millis(100);

struct Server {
    /// `None` once the client has gone.
    link: Option<Link>,
    /// SIGCHLD, in a process of its own. A thread has to poll instead.
    signals: Option<SignalFd>,
    threads: BTreeMap<u32, Thread>,
    /// Threads that the kernel has attached, and whose parents have yet to report them.
    newborn: BTreeMap<u32, Instant>,
    followed: BTreeMap<u32, Followed>,
    bequest: Bequest,
    stop: Option<Stop>,
    /// The call in a stop for which the client waits.
    awaited_call: Option<AwaitedCall>,
    goal: Option<Goal>,
    /// By process.
    relays: BTreeMap<u32, Relay>,
    limit: Option<Duration>,
    /// No hold outlasts `PROBE_PATIENCE`.
    are_holds_brief: bool,
    deafness: Deafness,
    gentle: Gentle,
    /// The stop is watching a thread for the moment to interrupt it.
    is_observing: bool,
    /// Nothing is held any more, nor will be.
    is_leaving: bool,
    /// The requests to settle or detach that have no reply yet.
    detaching: Vec<(u64, Instant)>,
    modules: ModuleCache,
    last_change: Instant,
    last_tick: Instant,
}

/// The warden's `main`. Its standard input is the socket from `Warden::in_process`.
pub fn serve_standard_input() -> io::Result<()> {
    // Only SIGKILL, sent to this very process, ends it before its work is done.
    SigSet::all().thread_block()?;
    nix::unistd::setsid()?;
    prctl::set_name(&CString::new(WARDEN_NAME)?)?;
    let _ = std::fs::write("/proc/self/oom_score_adj", "-1000");
    let signals = SignalFd::with_flags(&Signal::SIGCHLD.into(), SfdFlags::SFD_NONBLOCK)?;
    serve(io::stdin().as_fd().try_clone_to_owned()?.into(), Some(signals))
}

pub(crate) fn serve(socket: UnixStream, signals: Option<SignalFd>) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    crate::undertaker::start();
    let (threads, newborn, followed, bequest, stop, limit) = Default::default();
    let (deafness, gentle, is_observing, is_leaving, detaching, modules) = Default::default();
    let (link, last_change, last_tick) = (Some(Link::new(socket)), Instant::now(), Instant::now());
    let mut server = Server {
        link,
        signals,
        threads,
        newborn,
        followed,
        bequest,
        stop,
        awaited_call: None,
        goal: None,
        relays: BTreeMap::new(),
        limit,
        are_holds_brief: false,
        deafness,
        gentle,
        is_observing,
        is_leaving,
        detaching,
        modules,
        last_change,
        last_tick,
    };
    while server.link.is_some() || !server.may_exit() {
        server.turn();
    }
    Ok(())
}

impl Server {
    fn turn(&mut self) {
        self.collect_changes();
        if crate::undertaker::has_reaped() {
            self.look_at_each_thread();
        }
        self.take_requests();
        if self.last_tick.elapsed() >= TICK {
            self.last_tick = Instant::now();
            self.tick();
        }
        self.tend_calls_in_stops();
        self.tend_goal();
        self.tend_relays();
        let is_expecting = self.advance_all();
        self.tend_stop();
        self.answer_detaching(is_expecting);
        let is_stopping = self.stop.as_ref().is_some_and(|stop| !stop.is_in_place());
        let nap = (self.last_change.elapsed() / 4).clamp(Duration::from_micros(20), TICK / 4);
        let is_idle = self.threads.is_empty()
            && self.newborn.is_empty()
            && self.link.is_some()
            // Without SIGCHLD, nothing would tell of an orphan's first stop.
            && (self.signals.is_some() || !crate::sys::has_tracees());
        self.wait(if is_expecting || is_stopping { Some(nap) } else { (!is_idle).then_some(TICK) });
    }

    fn wait(&mut self, timeout: Option<Duration>) {
        let link = self.link.as_ref().map(|link| {
            let writes = if link.has_unsent() { PollFlags::POLLOUT } else { PollFlags::empty() };
            PollFd::new(link.as_fd(), PollFlags::POLLIN | writes)
        });
        let signals =
            self.signals.as_ref().map(|each| PollFd::new(each.as_fd(), PollFlags::POLLIN));
        let relays = self.relays.values().filter_map(|relay| relay.socket.as_ref());
        let relays = relays.map(|socket| PollFd::new(socket.as_fd(), PollFlags::POLLIN));
        let mut sources: Vec<_> = link.into_iter().chain(signals).chain(relays).collect();
        let _ = ppoll(&mut sources, timeout.map(Into::into), None);
        let _ = self.signals.as_ref().map(SignalFd::read_signal);
        self.link.iter_mut().for_each(Link::flush);
    }

    fn take_requests(&mut self) {
        while let Some(link) = &mut self.link {
            match link.receive() {
                Ok(None) => return,
                Ok(Some((number, request))) => {
                    self.last_change = Instant::now();
                    self.on_sign_of_life();
                    if let (Some(number), Some(reply)) = (number, self.carry_out(number, request)) {
                        self.send(Message::Reply(number, reply));
                    }
                }
                Err(_) => {
                    self.link = None;
                    self.leave();
                }
            }
        }
    }

    fn tick(&mut self) {
        if self.stop.is_some()
            || self.is_leaving
            || self.threads.values().any(Thread::waits_for_client)
        {
            self.look_at_main_threads();
        }
        for thread in self.threads.values().filter(|thread| thread.awaits_trap) {
            let _ = crate::sys::interrupt(thread.tracee.tid);
        }
        self.adopt_orphans();
        self.leave_sealed_processes();
        self.enforce_limits();
        let is_users = |(pid, each): (&u32, &Followed)| each.traps(Owner::Session).map(|_| *pid);
        if let Some(pid) = self.followed.iter().find_map(is_users).filter(|_| self.stop.is_none()) {
            self.apply_traps(pid);
        }
    }

    fn answer_detaching(&mut self, is_expecting: bool) {
        let is_due =
            |(_, since): &mut (u64, Instant)| !is_expecting || since.elapsed() >= DETACH_PATIENCE;
        for (number, _) in self.detaching.extract_if(.., is_due).collect::<Vec<_>>() {
            self.send(Message::Reply(number, Reply::Done(true)));
        }
    }

    fn send(&mut self, message: Message) {
        self.link.iter_mut().for_each(|link| link.send(&message));
    }

    fn tell(&mut self, listener: Listener, event: Event) {
        self.send(Message::Event(listener, event));
    }
}

fn after(limit: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(limit?)
}
