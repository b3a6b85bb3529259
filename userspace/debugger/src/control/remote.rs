//! The handle that other threads steer the control thread with.

use std::{sync::Arc, time::Duration};

use acctrace_model::{gate::LaunchGate, pattern::Pattern, record::Record};
use acctrace_ptrace::Warden;
use crossbeam_channel::Sender;
use nix::sys::eventfd::EventFd;

use super::{Extent, Focus, LaunchBreakpoint, Request, Steer};

#[derive(Clone)]
pub(super) struct Post {
    pub(super) requests: Sender<Request>,
    pub(super) wake: Arc<EventFd>,
}

impl Post {
    /// A control thread that has ended holds nothing, so there is nothing left to ask of it.
    fn send(&self, request: Request) {
        let _ = self.requests.send(request);
        let _ = self.wake.write(1);
    }

    pub(super) fn steer(&self, steer: Steer) {
        self.send(Request::Steer(steer));
    }

    fn send_and_wait(&self, request: impl FnOnce(Sender<()>) -> Request) {
        let (done, finished) = crossbeam_channel::bounded(0);
        self.send(request(done));
        let _ = finished.recv();
    }
}

#[derive(Clone)]
pub struct Remote {
    pub(super) post: Post,
    pub(crate) warden: Warden,
    pub(crate) extent: Extent,
}

impl Remote {
    /// Starts to serve the launches that `gate` holds. `report` gets those that are traced,
    /// warnings and losses.
    pub fn arm(
        &self,
        gate: Box<dyn LaunchGate>,
        patterns: Vec<Pattern>,
        report: Box<dyn Fn(Record) + Send>,
    ) {
        let numbered = |(number, pattern)| LaunchBreakpoint { number, pattern, condition: None };
        let breakpoints = (1..).zip(patterns).map(numbered).collect();
        self.post.steer(Steer::Arm { gate, breakpoints, report });
    }

    pub fn warden(&self) -> &Warden {
        &self.warden
    }

    /// Replaces the patterns and the condition that the gate came with.
    pub(crate) fn select(&self, breakpoints: Vec<LaunchBreakpoint>) {
        self.post.send_and_wait(|done| Request::Steer(Steer::Select { breakpoints, done }));
    }

    pub(crate) fn focus(&self, focus: Option<Focus>) {
        self.post.steer(Steer::Focus(focus));
    }

    /// Stops a process wherever it is, unless a launch stop comes first.
    pub(crate) fn halt(&self, pid: u32, tid: u32) {
        self.post.steer(Steer::Halt { pid, tid });
    }

    /// Lets the stopped process run to the next match.
    pub fn resume(&self) {
        self.post.steer(Steer::Resume);
    }

    /// Gives the current stop a new time limit, counted from now.
    pub fn limit_stop(&self, limit: Option<Duration>) {
        self.post.steer(Steer::Limit(limit));
    }

    /// Lets every thread go, and stops none again.
    pub fn detach(&self) {
        self.post.send_and_wait(|done| Request::Steer(Steer::Detach { done }));
    }

    /// Runs `action` on the control thread as soon as it holds no thread. It is dropped instead if a
    /// session follows a process, which may go on for ever.
    pub fn when_idle(&self, action: impl FnOnce() + Send + 'static) {
        self.post.send(Request::WhenIdle(Box::new(action)));
    }

    /// Keeps one thread from running until the result is dropped, if it can be stopped.
    pub fn pause(&self, pid: u32, tid: u32) -> impl Sized + use<> {
        struct Paused(Post, u32);
        impl Drop for Paused {
            fn drop(&mut self) {
                self.0.send(Request::Unpause { tid: self.1 });
            }
        }
        self.post.send_and_wait(|done| Request::Pause { pid, tid, done });
        Paused(self.post.clone(), tid)
    }
}
