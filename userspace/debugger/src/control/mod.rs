//! The ptrace thread, and the handles that other threads steer it with.

mod all_stop;
mod engine;
mod holdings;

use std::{
    io,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use acctrace_model::{
    gate::LaunchGate,
    kernel::Kernel,
    launch::Launch,
    pattern::{Match, Pattern},
    record::Record,
};
use crossbeam_channel::{Receiver, Sender};
use nix::sys::eventfd::{EfdFlags, EventFd};

use crate::StoppedProcess;

/// What happens to a launch that matches.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Purpose {
    /// It is reported. With no patterns, every launch matches.
    Trace,
    /// Its process is stopped, for `max_stop` at most.
    Break { max_stop: Option<Duration> },
}

#[non_exhaustive]
pub enum Notice {
    /// The first launch of a kernel that does not match.
    Seen(Arc<Kernel>),
    Stopped(Box<LaunchStop>),
    /// The stop reached its time limit, and the controller has detached.
    Expired,
    /// The stopped process was killed.
    Vanished,
}

pub struct LaunchStop {
    pub launch: Launch,
    pub matched: Match,
    pub process: Arc<StoppedProcess>,
}

enum Request {
    Pause {
        pid: u32,
        tid: u32,
        done: Sender<()>,
    },
    Unpause {
        tid: u32,
    },
    /// Waits until no thread is under ptrace.
    WhenIdle(Box<dyn FnOnce() + Send>),
    Steer(Steer),
}

/// Requests that wait for the work in hand.
enum Steer {
    Resume,
    Limit(Option<Duration>),
    Detach { done: Sender<()> },
    Quit,
}

/// Owns the ptrace thread. Dropping it lets every thread go.
pub struct Controller {
    remote: Remote,
    thread: Option<JoinHandle<()>>,
}

impl Controller {
    /// `report` gets the launches that were held, warnings and losses. `prepare_thread` runs first
    /// on the new thread.
    pub fn start(
        gate: Box<dyn LaunchGate>,
        patterns: Vec<Pattern>,
        purpose: Purpose,
        report: Box<dyn Fn(Record) + Send>,
        prepare_thread: fn(),
    ) -> io::Result<(Self, Receiver<Notice>)> {
        let wake = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?);
        let (requests, inbox) = crossbeam_channel::unbounded();
        let (notify, notices) = crossbeam_channel::unbounded();
        let remote = Remote { requests, wake: wake.clone() };
        // The demangler recurses once for each level of a template.
        let thread =
            thread::Builder::new().name("ptrace".into()).stack_size(16 << 20).spawn(move || {
                prepare_thread();
                let holdings = holdings::Holdings::new(gate, inbox, wake);
                engine::Engine::new(holdings, patterns, purpose, report, notify).run();
            })?;
        Ok((Self { remote, thread: Some(thread) }, notices))
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.remote.detach();
        self.remote.send(Request::Steer(Steer::Quit));
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

#[derive(Clone)]
pub struct Remote {
    requests: Sender<Request>,
    wake: Arc<EventFd>,
}

impl Remote {
    /// A ptrace thread that has ended holds nothing, so there is nothing left to ask of it.
    fn send(&self, request: Request) {
        let _ = self.requests.send(request);
        let _ = self.wake.write(1);
    }

    fn send_and_wait(&self, request: impl FnOnce(Sender<()>) -> Request) {
        let (done, finished) = crossbeam_channel::bounded(0);
        self.send(request(done));
        let _ = finished.recv();
    }

    /// Lets the stopped process run to the next match.
    pub fn resume(&self) {
        self.send(Request::Steer(Steer::Resume));
    }

    /// Gives the current stop a new time limit, counted from now.
    pub fn limit_stop(&self, limit: Option<Duration>) {
        self.send(Request::Steer(Steer::Limit(limit)));
    }

    /// Lets every thread go, and stops none again.
    pub fn detach(&self) {
        self.send_and_wait(|done| Request::Steer(Steer::Detach { done }));
    }

    /// Runs `action` on the ptrace thread as soon as it holds no thread.
    pub fn when_idle(&self, action: impl FnOnce() + Send + 'static) {
        self.send(Request::WhenIdle(Box::new(action)));
    }

    /// Keeps one thread from running until the result is dropped, if it can be stopped.
    pub fn pause(&self, pid: u32, tid: u32) -> impl Sized + use<> {
        struct Paused(Remote, u32);
        impl Drop for Paused {
            fn drop(&mut self) {
                self.0.send(Request::Unpause { tid: self.1 });
            }
        }
        self.send_and_wait(|done| Request::Pause { pid, tid, done });
        Paused(self.clone(), tid)
    }
}
