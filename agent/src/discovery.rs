//! Follows processes as they load runtimes, fork, execute and exit.

use std::{
    any::Any,
    collections::{HashMap, HashSet},
    os::fd::{AsFd, OwnedFd},
    sync::Arc,
    thread,
    time::Duration,
};

use acctrace_model::record::Record;
use acctrace_symbols::Process;
use acctrace_tracer::{
    Attachment, LoadEvent, LoadWatcher, LoaderRing, Probes, TracerError, monotonic_ns, open_pidfd,
};
use nix::sys::{
    epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout},
    eventfd::EventFd,
};

use crate::{AgentError, EventQueue, PauseThread, Scope, loader::LoaderProbes, runtimes::Runtimes};

/// Epoll tokens; any other is the pid of a process that has exited.
const WAKE: u64 = 0;
const QUIT: u64 = u64::MAX;

pub(crate) struct Discovery {
    scope: Scope,
    probes: Arc<Probes>,
    events: EventQueue,
    runtimes: Runtimes,
    watcher: LoadWatcher,
    loader_ring: LoaderRing,
    loader_probes: LoaderProbes,
    pause: Option<PauseThread>,
    epoll: Epoll,
    /// The users of a runtime and the members of the tree, each with its pidfd.
    followed: HashMap<u32, OwnedFd>,
    without_main_thread: HashSet<u32>,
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
        let (loader_probes, followed, without_main_thread) = Default::default();
        let mut discovery = Self {
            scope,
            probes,
            events,
            runtimes,
            watcher,
            loader_ring,
            loader_probes,
            pause,
            epoll,
            followed,
            without_main_thread,
        };
        if let Scope::Tree(root) = scope
            && !discovery.follow(root)
        {
            return Err(AgentError::Gone(root));
        }
        discovery.scan()?;
        if let Scope::Tree(root) = scope {
            discovery.loader_probes = LoaderProbes::attach(&discovery.probes, Process(root))?;
        }
        discovery.catch_up(false)?;
        Ok(discovery)
    }

    /// Works until `quit` is signalled, then removes the probes.
    pub(crate) fn run(mut self, quit: &EventFd) {
        if let Err(error) = self.work_until(quit) {
            self.events.fail(error);
        }
        let attachments = self.runtimes.into_attachments().chain(self.loader_probes.attachments);
        thread::scope(|scope| {
            let removal = scope.spawn(|| Attachment::remove_all(attachments));
            // Removal waits for threads that are inside a probe, so they must be let out.
            while !removal.is_finished() {
                drop(self.loader_ring.waiting());
                thread::sleep(Duration::from_millis(1));
            }
        });
    }

    fn work_until(&mut self, quit: &EventFd) -> Result<(), AgentError> {
        listen(&self.epoll, quit, QUIT)?;
        let mut ready = [EpollEvent::empty(); 64];
        loop {
            let count = match self.epoll.wait(&mut ready, EpollTimeout::NONE) {
                Err(nix::Error::EINTR) => continue,
                result => result.map_err(waiting_failed)?,
            };
            // Loads come first: a parent's exit must not release what its new child has mapped.
            self.catch_up(true)?;
            for token in ready[..count].iter().map(EpollEvent::data) {
                match token {
                    WAKE => {}
                    QUIT => return Ok(()),
                    pid => self.on_exit(pid as u32),
                }
            }
        }
    }

    /// `loader_was_probed` says that the loader's probes are older than all unread events.
    fn catch_up(&mut self, loader_was_probed: bool) -> Result<(), AgentError> {
        // A waiting thread's loads were recorded before it began to wait.
        let _waiting_in_loader = self.loader_ring.waiting();
        loop {
            let backends = self.runtimes.backends;
            let loads =
                self.watcher.drain(|path| backends.iter().any(|backend| backend.owns(path)));
            let placed_before = self.runtimes.placements;
            self.on_loads(loads, loader_was_probed)?;
            if self.runtimes.placements == placed_before {
                self.runtimes.settle();
                return Ok(());
            }
        }
    }

    fn on_loads(
        &mut self,
        loads: Vec<LoadEvent>,
        mut loader_was_probed: bool,
    ) -> Result<(), AgentError> {
        // The processes to look at again, each with whether it is held in its loader.
        let mut changed = HashMap::new();
        let mut paused = Vec::new();
        let per_process = self.scope != Scope::Host;
        for load in loads {
            match load {
                LoadEvent::Mapped { pid, tid } if self.is_in_scope(pid) => {
                    let is_root = self.scope == Scope::Tree(pid);
                    let held =
                        is_root && loader_was_probed && self.loader_probes.cover(Process(pid));
                    paused.extend(self.pause_if(!held, pid, tid));
                    // A runtime that is loaded again hands out its old handles anew.
                    self.probes.forget_handles(pid);
                    changed.insert(pid, held);
                }
                LoadEvent::Forked { pid, parent } if self.followed.contains_key(&parent) => {
                    let inherits = self.runtimes.is_user(parent) || changed.contains_key(&parent);
                    if self.follow(pid) && inherits {
                        // Links for one process do not pass to its child.
                        paused.extend(self.pause_if(per_process, pid, pid));
                        changed.insert(pid, false);
                    }
                }
                LoadEvent::MainThreadExited { pid }
                    if per_process && self.followed.contains_key(&pid) =>
                {
                    self.without_main_thread.insert(pid);
                }
                // Another thread has taken the process over, and its links died with the old one.
                LoadEvent::Executed { pid } if self.without_main_thread.remove(&pid) => {
                    paused.extend(self.pause_if(true, pid, pid));
                    self.runtimes.remove_user(pid);
                    self.probes.forget_handles(pid);
                    if self.scope == Scope::Tree(pid) {
                        loader_was_probed = false;
                        let fresh =
                            LoaderProbes::attach(&self.probes, Process(pid)).unwrap_or_default();
                        let dead = std::mem::replace(&mut self.loader_probes, fresh);
                        dead.attachments.into_iter().for_each(|each| self.runtimes.retire(each));
                    }
                    changed.insert(pid, false);
                }
                LoadEvent::Executed { pid } if self.runtimes.is_user(pid) => {
                    self.probes.forget_handles(pid);
                    changed.insert(pid, false);
                }
                LoadEvent::Overflow => self.scan()?,
                _ => {}
            }
        }
        changed.into_iter().try_for_each(|(pid, held)| self.refresh(pid, held))
    }

    fn pause_if(&self, wanted: bool, pid: u32, tid: u32) -> Option<Box<dyn Any>> {
        self.pause.as_ref().filter(|_| wanted).map(|pause| pause(pid, tid))
    }

    fn scan(&mut self) -> Result<(), AgentError> {
        let all = Process::all().map_err(TracerError::during("list the processes in /proc"))?;
        let in_scope: Vec<_> = all.into_iter().filter(|pid| self.is_in_scope(*pid)).collect();
        in_scope.into_iter().try_for_each(|pid| self.refresh(pid, false))
    }

    fn refresh(&mut self, pid: u32, held: bool) -> Result<(), AgentError> {
        for error in self.runtimes.refresh(pid, held) {
            // With nothing else to show for the chosen process, going on would only mislead.
            if self.scope == Scope::Tree(pid) && self.runtimes.is_empty() {
                return Err(error);
            }
            self.events.warn(error);
        }
        if self.scope == Scope::Host && !self.runtimes.is_user(pid) {
            self.followed.remove(&pid);
        } else if !self.follow(pid) {
            self.on_exit(pid);
        }
        Ok(())
    }

    fn is_in_scope(&self, pid: u32) -> bool {
        // Records from different processors come in any order, so a fork may be yet to come.
        let parent =
            |pid: &u32| Process(*pid).status().ok()?.number("PPid").filter(|pid| *pid != 0);
        self.scope == Scope::Host
            || std::iter::successors(Some(pid), parent).any(|pid| self.followed.contains_key(&pid))
    }

    /// False when the process has gone.
    fn follow(&mut self, pid: u32) -> bool {
        if !self.followed.contains_key(&pid)
            && let Ok(pidfd) = open_pidfd(pid)
            && listen(&self.epoll, &pidfd, pid.into()).is_ok()
        {
            self.followed.insert(pid, pidfd);
        }
        self.followed.contains_key(&pid)
    }

    fn on_exit(&mut self, pid: u32) {
        let was_user = self.runtimes.is_user(pid);
        self.followed.remove(&pid);
        self.without_main_thread.remove(&pid);
        if was_user {
            self.probes.forget_handles(pid);
        }
        if was_user || self.scope == Scope::Tree(pid) {
            self.events.push(Record::Exit { time_ns: monotonic_ns(), pid, status: None });
        }
        self.runtimes.remove_user(pid);
    }
}

fn listen(epoll: &Epoll, descriptor: impl AsFd, token: u64) -> Result<(), TracerError> {
    epoll.add(descriptor, EpollEvent::new(EpollFlags::EPOLLIN, token)).map_err(waiting_failed)
}

pub(crate) fn waiting_failed(errno: nix::Error) -> TracerError {
    TracerError::during("wait for events")(errno.into())
}
