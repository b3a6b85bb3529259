//! The control thread, and the handles that other threads steer it with.

mod engine;
mod holdings;
mod remote;
mod verdicts;

use std::{
    io,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use acctrace_model::{
    condition::Condition,
    gate::LaunchGate,
    kernel::Kernel,
    launch::Launch,
    pattern::{Match, Pattern},
    record::Record,
};
use acctrace_ptrace::{Event, Listener, Owner, Warden};
use crossbeam_channel::{Receiver, Sender};
use nix::sys::eventfd::{EfdFlags, EventFd};

use self::remote::Post;
pub use self::remote::Remote;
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

/// What a stop holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    #[default]
    Process,
    Thread,
}

#[derive(Debug, Clone)]
pub(crate) struct LaunchBreakpoint {
    pub(crate) number: u32,
    pub(crate) pattern: Pattern,
    pub(crate) condition: Option<Condition>,
}

/// A breakpoint whose condition a launch meets, as far as is known without its memory.
#[derive(Debug, Clone)]
pub(crate) struct Candidate {
    pub(crate) number: u32,
    pub(crate) matched: Match,
    /// The launch's number among those that match the pattern.
    pub(crate) hit: u64,
}

/// While a session follows a process or steps a thread, launches elsewhere pass.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Focus {
    pub(crate) pid: u32,
    pub(crate) tid: Option<u32>,
    /// That process's launches stay held for now.
    pub(crate) defers: bool,
}

/// Something that has happened in a process that a session follows.
#[derive(Debug)]
pub struct HostEvent(pub(crate) Event);

#[non_exhaustive]
pub enum Notice {
    /// The first launch of a kernel that does not match.
    Seen(Arc<Kernel>),
    Stopped(Box<LaunchStop>),
    /// The stop reached its time limit, and the controller has detached.
    Expired,
    /// The stopped process was killed.
    Vanished,
    /// A stop that a session has asked for.
    Halted(Arc<StoppedProcess>),
    /// A thread may be waiting until the session gets this.
    Host(HostEvent),
    /// The process that does the ptrace work was killed, and the controller has detached.
    WardenLost,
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
    /// Waits until no thread is held.
    WhenIdle(Box<dyn FnOnce() + Send>),
    Steer(Steer),
}

/// Requests that wait for the work in hand.
enum Steer {
    Arm {
        gate: Box<dyn LaunchGate>,
        breakpoints: Vec<LaunchBreakpoint>,
        report: Box<dyn Fn(Record) + Send>,
    },
    Select {
        breakpoints: Vec<LaunchBreakpoint>,
        done: Sender<()>,
    },
    Focus(Option<Focus>),
    Halt {
        pid: u32,
        tid: u32,
    },
    Warden(Event),
    Resume,
    Limit(Option<Duration>),
    Detach {
        done: Sender<()>,
    },
    Quit,
}

/// Owns the control thread. Dropping it lets every thread go.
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
        let warden = Warden::in_thread(prepare_thread)?;
        let (controller, notices) =
            Self::with_warden(warden, purpose, Extent::Process, prepare_thread)?;
        controller.remote.arm(gate, patterns, report);
        Ok((controller, notices))
    }

    /// A controller that has no gate yet. Breakpoints are safe only if the warden is a process.
    pub fn with_warden(
        warden: Warden,
        purpose: Purpose,
        extent: Extent,
        prepare_thread: fn(),
    ) -> io::Result<(Self, Receiver<Notice>)> {
        let wake = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?);
        let (requests, inbox) = crossbeam_channel::unbounded();
        let (notify, notices) = crossbeam_channel::unbounded();
        let post = Post { requests, wake: wake.clone() };
        let (to_engine, to_session) = (post.clone(), notify.clone());
        warden.listen(Listener::Control, move |event| to_engine.steer(Steer::Warden(event)));
        warden.listen(Listener::Traps(Owner::Session), move |event| {
            let _ = to_session.send(Notice::Host(HostEvent(event)));
        });
        match purpose {
            Purpose::Break { max_stop } => warden.limit(max_stop),
            Purpose::Trace => warden.limit_holds(),
        }
        let remote = Remote { post, warden: warden.clone(), extent };
        // The demangler recurses once for each level of a template.
        let thread = thread::Builder::new().name("control".into()).stack_size(16 << 20).spawn(
            move || {
                prepare_thread();
                let holdings = holdings::Holdings::new(warden, inbox, wake);
                engine::Engine::new(holdings, purpose, extent, notify).run();
            },
        )?;
        Ok((Self { remote, thread: Some(thread) }, notices))
    }

    pub fn remote(&self) -> &Remote {
        &self.remote
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        self.remote.detach();
        self.remote.post.steer(Steer::Quit);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
        self.remote.warden.dismiss();
    }
}
