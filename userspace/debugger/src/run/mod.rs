//! Run control: what happens between one stop and the next.
//!
//! A trap holds only the thread that met it. The process is stopped once that is known to matter,
//! so a false condition or a step in progress costs the other threads nothing.

mod breakpoints;
mod device;
mod glance;
mod halt;
mod hits;
mod hooks;
mod lines;
mod location;
mod lone_step;
mod plan;
mod planting;
mod position;
mod stops;
mod watchpoint;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use acctrace_model::api::Api;
use acctrace_ptrace::{Cause, Event, Motion, Owner, PlantError, Registers, Traps};
use acctrace_symbols::{Activation, AddressSpace, ModuleCache, Process};
use acctrace_values::History;

pub use self::{
    breakpoints::BreakpointRow,
    device::RuntimeStart,
    halt::{Halt, HaltCause},
    planting::TrapError,
};
pub(crate) use self::{
    breakpoints::{Breakpoint, Breakpoints, Kind},
    device::{DeviceRun, LaneFilter, Side},
    location::{Location, Places},
    plan::Goal,
    watchpoint::Watchpoint,
};
use self::{
    device::{Alone, Starts},
    hits::Verdict,
    hooks::Hooks,
    plan::Plan,
};
use crate::{Extent, HostTarget, Remote, StoppedProcess, control::Focus, device::Links};

pub(crate) struct Runner {
    pub(crate) remote: Remote,
    pub(crate) modules: ModuleCache,
    pub(crate) breakpoints: Breakpoints,
    pub(crate) links: Links,
    /// `None` until a command needs it.
    pub(crate) device: Option<DeviceRun>,
    alone: Option<Alone>,
    /// The threads that are held while another steps.
    bystanders: Vec<u32>,
    held_since: Instant,
    starts: Starts,
    max_stop: Option<Duration>,
    /// Of the current stop.
    stop_limit: Option<Duration>,
    /// For the user, about what has happened meanwhile.
    pub(crate) notes: Vec<String>,
    /// The breakpoint that a glance has found the next launch stop to be for.
    pub(crate) chosen: Option<u32>,
    /// Of the latest stop. The breakpoints are in this process.
    pid: u32,
    /// It is followed even with no trap, so that its crash is a stop and its exit is seen.
    is_attached: bool,
    pub(crate) has_exited: bool,
    /// The process shares the user's terminal, whose Ctrl-C is meant for us.
    pub(crate) catches_ctrl_c: bool,
    state: State,
    pub(crate) space: Option<Arc<AddressSpace>>,
    hooks: Option<Hooks>,
    plan: Option<Plan>,
    /// Where the latest launch that was stepped from returns to.
    launch_return: Option<(Return, &'static Api)>,
    planted: Option<Traps>,
    /// The device's code that runs on host threads, as the warden knows it.
    device_code: Vec<std::ops::Range<u64>>,
    focus: Option<Focus>,
    /// Threads that trapped while another's stop was under way.
    deferred: VecDeque<Event>,
    /// A halt that a launch stop got in front of.
    overtaken: Option<(u32, Reason)>,
}

enum State {
    Running,
    Halting(u32, Reason),
    /// With the threads that have been shown, and so are to pass a breakpoint at which they stand.
    Stopped(Vec<(u32, Motion)>),
}

pub(crate) struct Reason {
    pub(crate) cause: HaltCause,
    /// How many inlined functions begin here, and count as not yet entered.
    pub(crate) hidden: usize,
    /// Set when the stop is about a lane of the device.
    pub(crate) lane: Option<acctrace_helper::Thread>,
}

impl From<HaltCause> for Reason {
    fn from(cause: HaltCause) -> Self {
        Self { cause, hidden: 0, lane: None }
    }
}

/// A thread's coming back to a frame. In a recursion, deeper frames come back to the same address.
#[derive(Debug, Clone, Copy)]
struct Return {
    tid: u32,
    address: u64,
    stack_pointer: u64,
}

impl Return {
    fn to(tid: u32, frame: &Activation) -> Option<Self> {
        Some(Self { tid, address: frame.at.address, stack_pointer: frame.stack_pointer()? })
    }

    fn is_reached(&self, tid: u32, registers: &Registers) -> bool {
        (self.tid, self.address) == (tid, registers.rip) && registers.rsp >= self.stack_pointer
    }
}

impl Runner {
    pub(crate) fn new(remote: Remote, modules: ModuleCache, max_stop: Option<Duration>) -> Self {
        let (breakpoints, notes, pid, is_attached, has_exited, space, hooks) = Default::default();
        let (plan, launch_return, planted, focus, deferred, overtaken) = Default::default();
        let state = State::Running;
        Self {
            links: Links::new(remote.warden.clone(), modules.clone()),
            device: None,
            alone: None,
            bystanders: Vec::new(),
            held_since: Instant::now(),
            starts: Starts::default(),
            max_stop,
            stop_limit: max_stop,
            remote,
            modules,
            breakpoints,
            notes,
            chosen: None,
            pid,
            is_attached,
            has_exited,
            catches_ctrl_c: false,
            state,
            space,
            hooks,
            plan,
            launch_return,
            planted,
            device_code: Vec::new(),
            focus,
            deferred,
            overtaken,
        }
    }

    pub(crate) fn is_following(&self) -> bool {
        self.planted.is_some()
    }

    pub(crate) fn on_event(&mut self, event: Event, history: &mut History) {
        match event {
            // Its breakpoint is back after the step.
            Event::Trapped { tid, .. } if self.bystanders.contains(&tid) => {
                self.deferred.push_back(event)
            }
            Event::Trapped { tid, .. } if !matches!(self.state, State::Running) => {
                match self.remote.extent {
                    Extent::Thread if !self.is_halting(tid) => self.go(tid, Motion::Free),
                    _ => self.deferred.push_back(event),
                }
            }
            Event::Trapped { tid, ref cause, ref registers, .. }
                if self.is_alone(Side::Host) && self.is_device_trap(tid, cause, registers.rip)
                    && self.is_device_thread(tid) =>
            {
                self.deferred.push_back(event)
            }
            Event::Trapped { pid, tid, cause, registers } if pid == self.pid => {
                self.on_trap((tid, &cause, &registers), history)
            }
            Event::Executed { pid } if pid == self.pid => {
                let had_program = self.space.is_some();
                self.forget_program();
                (self.planted, self.overtaken) = (Some(Traps::default()), None);
                if had_program && !self.starts.are_awaited() {
                    self.notes.push(format!("process {pid} is running a new program"));
                }
                self.read_space(pid);
                self.plant_and_go(pid, Motion::Free);
            }
            Event::Trapped { tid, .. } | Event::Executed { pid: tid } => self.go(tid, Motion::Free),
            Event::ThreadExited { tid }
                if self.plan.as_ref().is_some_and(|plan| plan.tid == tid) =>
            {
                self.notes.push(format!("thread {tid} has exited before its step was over"));
                self.plan = None;
                self.interrupt();
            }
            Event::Exited { pid } if pid == self.pid => self.on_exit(),
            Event::Unwatched { tid } => self.notes.push(format!(
                "warning: thread {tid} is not watched while it is in a transfer, which a stop would cut short"
            )),
            Event::Unplanted { error: error @ PlantError::Sealed, .. } => self.notes.push(format!("warning: {error}")),
            // Its code has been unloaded, or the process is ending.
            Event::Unplanted { address, .. } if self.is_gone(address) => {}
            Event::Unplanted { address, error, .. } => {
                self.notes.push(format!("warning: {}", TrapError::Plant(address, error)))
            }
            _ => {}
        }
    }

    fn on_trap(&mut self, trap: (u32, &Cause, &Registers), history: &mut History) {
        let (tid, cause, registers) = trap;
        if *cause == Cause::Breakpoint && self.halts_at_start(tid, registers.rip) {
            return;
        }
        let mut is_for_device = self.is_device_trap(tid, cause, registers.rip);
        // A fault in a kernel is the device's. All else is the host's first.
        if is_for_device && matches!(cause, Cause::Signal { .. }) {
            if self.offer_to_device(trap, history) {
                return;
            }
            is_for_device = false;
        }
        let is_known = |space: &&Arc<AddressSpace>| {
            space.mapping_at(registers.rip).is_some_and(|each| each.executable)
        };
        let has_loaded = self.hooks.iter().any(|hooks| hooks.loader.contains(&registers.rip));
        let known = self.space.as_ref().filter(is_known).filter(|_| !has_loaded).cloned();
        let Some(space) = known.or_else(|| self.read_space(tid)) else {
            return self.go(tid, Motion::Free);
        };
        let thread = StoppedProcess::of_thread(self.pid, tid, *registers, &self.remote.warden);
        match self.judge(&HostTarget::in_space(thread, space), tid, cause, registers, history) {
            Verdict::Halt(reason) => {
                let tid = if *cause == Cause::CtrlC { self.after_ctrl_c(tid) } else { tid };
                self.halt(tid, reason)
            }
            Verdict::Go(_) if is_for_device && self.offer_to_device(trap, history) => {}
            Verdict::Go(motion) => self.plant_and_go(tid, motion),
        }
    }

    fn on_exit(&mut self) {
        self.forget_program();
        (self.has_exited, self.is_attached, self.starts) = (true, false, Starts::default());
        (self.planted, self.focus, self.overtaken) = (None, None, None);
        self.remote.focus(None);
    }

    fn is_gone(&self, address: u64) -> bool {
        !Process(self.pid).live_thread().read_memory(address, &mut [0])
    }

    fn is_halting(&self, tid: u32) -> bool {
        matches!(self.state, State::Halting(halting, _) if halting == tid)
    }

    fn plant_and_go(&mut self, tid: u32, motion: Motion) {
        match self.plant_host() {
            Err(error @ TrapError::Plant(..)) => {
                self.halt(tid, HaltCause::Error { error: error.to_string() }.into())
            }
            _ => self.go(tid, motion),
        }
    }

    fn go(&self, tid: u32, motion: Motion) {
        self.remote.warden.go(tid, Owner::Session, motion);
    }
}
