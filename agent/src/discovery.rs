//! Follows processes as they load runtimes, fork, execute and exit.

mod errands;
mod looking;
mod reactions;
mod upkeep;

use std::{
    collections::{HashMap, HashSet},
    os::fd::AsFd,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use acctrace_model::record::Record;
use acctrace_tracer::{Attachment, LoadWatcher, LoaderRing, Probes, TracerError, monotonic_ns};
use nix::sys::{
    epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout},
    eventfd::EventFd,
};

use crate::{
    AgentError, EventQueue, PauseThread, Scope,
    loader::LoaderProbes,
    look::Looks,
    members::Members,
    runtimes::{LINGER, Runtimes},
};

/// Epoll tokens; any other is the pid of a process that has exited.
const WAKE: u64 = 0;
const QUIT: u64 = u64::MAX;
/// A storm of forks must not keep exits and Ctrl-C waiting.
const MAX_DRAINS_IN_A_ROW: usize = 64;
const MAX_DRAINING_TIME: Duration = Duration::from_secs(1);

pub(crate) struct Discovery {
    scope: Scope,
    /// The process that was named, while it lives.
    root: Option<u32>,
    probes: Arc<Probes>,
    events: EventQueue,
    runtimes: Runtimes,
    watcher: LoadWatcher,
    loader_ring: LoaderRing,
    loader_probes: LoaderProbes,
    /// Those of the commands that the daemon's guests have named, each with how many have.
    guest_loaders: HashMap<u32, (LoaderProbes, usize)>,
    pause: Option<PauseThread>,
    epoll: Epoll,
    /// All processes of a tree or a container; host-wide, those with a runtime.
    members: Members,
    /// Excluded processes with a runtime, which their children inherit.
    spared: HashSet<u32>,
    without_main_thread: HashSet<u32>,
    upkeep: upkeep::Upkeep,
}

impl Discovery {
    /// Returns once every process that is running has its probes.
    pub(crate) fn start(
        scope: Scope,
        probes: Arc<Probes>,
        events: EventQueue,
        runtimes: Runtimes,
        loader_ring: LoaderRing,
        pause: Option<PauseThread>,
    ) -> Result<Self, AgentError> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).map_err(waiting_failed)?;
        // Watching begins before the scan, so that no load falls between the two.
        let watcher = LoadWatcher::open()?;
        for descriptor in watcher.descriptors().chain([loader_ring.as_fd()]) {
            listen(&epoll, descriptor, WAKE)?;
        }
        if let Some(government) = &runtimes.government {
            listen(&epoll, &government.errands.bell, WAKE)?;
        }
        let (loader_probes, guest_loaders, members, spared, without_main_thread) =
            Default::default();
        let root = if let Scope::Tree(root) = scope.base() { Some(root) } else { None };
        let mut discovery = Self {
            scope,
            root,
            probes,
            events,
            runtimes,
            watcher,
            loader_ring,
            loader_probes,
            guest_loaders,
            pause,
            epoll,
            members,
            spared,
            without_main_thread,
            upkeep: Default::default(),
        };
        let mut looks = Looks::default();
        if let Some(root) = root {
            discovery.members.follow(root, None, &discovery.epoll);
            if !discovery.members.gone().is_empty() {
                return Err(AgentError::Gone(root));
            }
            looks.at(root).new_loader = true;
        }
        discovery.scan(&mut looks)?;
        discovery.catch_up(looks)?;
        Ok(discovery)
    }

    /// Works until `quit` is signalled, then removes the probes.
    pub(crate) fn run(mut self, quit: &EventFd) {
        if let Err(error) = self.work_until(quit) {
            self.events.fail(error);
        }
        let loaders = self
            .guest_loaders
            .into_values()
            .map(|(loaders, _)| loaders)
            .chain([self.loader_probes]);
        let attachments = self
            .runtimes
            .into_attachments()
            .chain(loaders.flat_map(LoaderProbes::into_attachments));
        let attachments = Vec::from_iter(attachments.inspect(Attachment::silence));
        // Removal waits for threads that are inside a probe, so they must be let out.
        drop(self.loader_ring.waiting());
        thread::scope(|scope| {
            // A thread that cannot start drops them here.
            let removal =
                thread::Builder::new().spawn_scoped(scope, || Attachment::remove_all(attachments));
            while removal.as_ref().is_ok_and(|removal| !removal.is_finished()) {
                drop(self.loader_ring.waiting());
                thread::sleep(Duration::from_millis(1));
            }
        });
    }

    fn work_until(&mut self, quit: &EventFd) -> Result<(), AgentError> {
        listen(&self.epoll, quit, QUIT)?;
        let mut ready = [EpollEvent::empty(); 64];
        while !self.container_has_ended()? {
            let mut exited = self.members.gone();
            let longest = self.tend()?;
            let timeout = match (exited.is_empty(), self.runtimes.expire()) {
                (false, _) => Duration::ZERO,
                (true, true) => LINGER.min(longest),
                (true, false) => longest,
            };
            let timeout = EpollTimeout::from(timeout.as_millis() as u16);
            let count = match self.epoll.wait(&mut ready, timeout) {
                Err(nix::Error::EINTR) => continue,
                result => result.map_err(waiting_failed)?,
            };
            // Loads come first: a parent's exit must not release what its new child has mapped.
            self.catch_up(Looks::default())?;
            self.run_errands()?;
            for token in ready[..count].iter().map(EpollEvent::data) {
                match token {
                    WAKE => {}
                    QUIT => return Ok(()),
                    pid => exited.push(pid as u32),
                }
            }
            // The pid may be another process's by now.
            exited.retain(|pid| self.members.has_exited(*pid));
            exited.into_iter().for_each(|pid| self.on_exit(pid, monotonic_ns()));
        }
        Ok(())
    }

    fn catch_up(&mut self, mut looks: Looks) -> Result<(), AgentError> {
        // A waiting thread's loads were recorded before it began to wait.
        let _waiting_in_loader = self.loader_ring.waiting();
        let started = Instant::now();
        for round in 0.. {
            // Placing probes is slow, so newcomers are paused before each next process's turn.
            if round == 0 || (round < MAX_DRAINS_IN_A_ROW && started.elapsed() < MAX_DRAINING_TIME)
            {
                for load in self.watcher.drain_timed() {
                    self.on_load(load, &mut looks)?;
                }
            }
            let Some((pid, look)) = looks.pop() else { break };
            self.look_at(pid, &look)?;
        }
        Ok(())
    }

    fn retire_loader_probes(&mut self) {
        let attachments = std::mem::take(&mut self.loader_probes).into_attachments();
        attachments.for_each(|attachment| self.runtimes.retire(attachment));
    }

    fn on_exit(&mut self, pid: u32, time_ns: u64) {
        let was_root = self.root.take_if(|root| *root == pid).is_some();
        let was_user = self.runtimes.is_user(pid);
        self.members.remove(pid);
        self.spared.remove(&pid);
        self.without_main_thread.remove(&pid);
        // Host-wide, a process can launch and be gone before it is known as a user.
        if was_user || self.scope == Scope::Host {
            self.probes.forget(pid, time_ns, None);
        }
        if was_user || was_root {
            self.events.push(Record::Exit { time_ns, pid, status: None });
        }
        self.runtimes.remove_user(pid);
    }

    /// Reports the end, unless a process has joined unnoticed.
    fn container_has_ended(&mut self) -> Result<bool, AgentError> {
        let (Scope::Container(id), true) = (self.scope.base(), self.members.is_empty()) else {
            return Ok(false);
        };
        let mut looks = Looks::default();
        self.scan(&mut looks)?;
        self.catch_up(looks)?;
        if self.members.is_empty() {
            self.events
                .push(Record::ContainerExit { time_ns: monotonic_ns(), container: id.to_string() });
        }
        Ok(self.members.is_empty())
    }
}

pub(crate) fn listen(epoll: &Epoll, descriptor: impl AsFd, token: u64) -> Result<(), TracerError> {
    epoll.add(descriptor, EpollEvent::new(EpollFlags::EPOLLIN, token)).map_err(waiting_failed)
}

pub(crate) fn waiting_failed(errno: nix::Error) -> TracerError {
    TracerError::during("wait for events")(errno.into())
}
