//! A session that goes from stop to stop of live processes.

use std::{rc::Rc, sync::Arc, time::Duration};

use acctrace_model::{
    api::Api,
    condition::Condition,
    launch::Launch,
    pattern::{Match, Pattern},
};
use acctrace_saved::{About, Capture};
use acctrace_symbols::ModuleCache;

use super::{Session, parse::parse, table::Needs, view::View};
use crate::{
    HostEvent, HostTarget, LaunchStop, Remote, StoppedProcess,
    run::{Halt, HaltCause, Kind, Reason, Runner},
};

impl Session {
    /// `apis` name the results of launches.
    pub fn live(
        remote: Remote,
        modules: ModuleCache,
        apis: &'static [&'static Api],
        max_stop: Option<Duration>,
    ) -> Self {
        Self {
            runner: Some(Runner::new(remote, modules, max_stop)),
            apis,
            max_stop,
            ..Self::default()
        }
    }

    /// Lists the patterns and the condition that the gate came with as the first breakpoints.
    pub fn adopt_patterns(&mut self, patterns: &[Pattern], condition: Option<&Condition>) {
        self.with_runner(|runner| {
            for pattern in patterns {
                runner.breakpoints.add(
                    Kind::Launch(pattern.clone(), condition.cloned()),
                    None,
                    false,
                );
            }
        });
    }

    /// Asks for a stop of that process, which `Notice::Halted` then brings.
    pub fn attach(&mut self, pid: u32, tid: u32) {
        self.with_runner(|runner| runner.attach(pid, tid));
    }

    /// As `attach`, for the process of the latest stop.
    pub fn interrupt(&mut self) {
        self.with_runner(Runner::interrupt);
    }

    /// For a Ctrl-C that the process has got too, and that `catch_ctrl_c` turns into a stop.
    pub fn on_shared_ctrl_c(&mut self) {
        self.with_runner(Runner::let_ctrl_c_in);
    }

    /// While the process is followed, a SIGINT from its terminal is a stop, and is kept from it.
    pub fn catch_ctrl_c(&mut self) {
        self.with_runner(|runner| runner.catches_ctrl_c = true);
    }

    pub(super) fn with_runner<T: Default>(&mut self, work: impl FnOnce(&mut Runner) -> T) -> T {
        self.runner.as_mut().map(work).unwrap_or_default()
    }

    /// False when the process has died meanwhile. The stop must be resumed all the same.
    pub fn enter_launch(&mut self, LaunchStop { launch, matched, process }: LaunchStop) -> bool {
        (self.kept_launch, self.returns_to_device) = (None, false);
        let entered =
            self.with_runner(|runner| runner.enter(process, Some((&launch, &matched)), false));
        let about = About::of_process(launch.pid, launch.tid);
        let view =
            entered.map(|(target, _)| self.host_view_of(target, about, Some((launch, matched))));
        self.show(view)
    }

    fn host_view_of(
        &mut self,
        target: HostTarget,
        mut about: About,
        launch: Option<(Launch, Match)>,
    ) -> View {
        let buffers = launch.as_ref().and_then(|(launch, _)| self.buffers_of(launch));
        about.launch = launch;
        View { buffers, ..View::new(Box::new(target), about) }
    }

    /// `None` when the process has died meanwhile.
    pub fn enter_halt(&mut self, process: Arc<StoppedProcess>) -> Option<HaltCause> {
        let about = About::of_process(process.pid(), process.tid());
        let is_kept = self.with_runner(|runner| runner.has_kept(process.tid()));
        let launch =
            self.kept_launch.take().filter(|(launch, _)| is_kept && launch.tid == process.tid());
        let (target, reason) =
            self.with_runner(|runner| runner.enter(process, None, launch.is_some()))?;
        let Reason { cause, hidden, lane } = reason?;
        let view = self.host_view_of(target, about, launch);
        self.show(Some(view));
        let returns =
            std::mem::take(&mut self.returns_to_device) && matches!(cause, HaltCause::Interrupt);
        let returns = returns && self.has_kernels();
        if let Some(Err(error)) = (returns || lane.is_some()).then(|| self.show_device(lane)) {
            let error = format!("the device has stopped, but cannot be shown: {error}");
            return Some(HaltCause::Error { error });
        }
        self.view.iter_mut().for_each(|view| (view.frame, view.hidden) = (hidden, hidden));
        Some(cause)
    }

    fn show(&mut self, view: Option<View>) -> bool {
        (self.view, self.other_view, self.listed) = (view, None, None);
        self.savings.clear();
        self.view.is_some()
    }

    /// Where the current thread stands. This reads debug information.
    pub fn describe(&self, cause: HaltCause) -> Option<Halt> {
        let view = self.view.as_ref()?;
        let frame = view.entry().ok().map(|entry| entry.frame);
        let starts_line = |address| {
            view.machine
                .space()
                .line_at(address)
                .is_some_and(|span| span.addresses.start == address)
        };
        let is_at_breakpoint = matches!(cause, HaltCause::Breakpoint { .. } | HaltCause::Entered);
        let device = view.device.as_ref();
        let has_no_line = frame.as_ref().is_some_and(|frame| frame.line.is_none());
        let hint = device.filter(|_| has_no_line && !matches!(cause, HaltCause::Step));
        Some(Halt {
            pid: view.about.pid,
            tid: self.host_view().map_or(0, |host| host.tid),
            target: if device.is_some() { "device" } else { "host" },
            focus: device.and_then(|device| device.focus(view.tid)),
            note: hint.and_then(|device| device.hardware.debug_hint.clone()),
            process: view.about.name.clone(),
            cause,
            source_line: frame.as_ref().and_then(|frame| view.machine.source_line(frame)),
            is_within_line: !is_at_breakpoint
                && frame.as_ref().is_some_and(|frame| !starts_line(frame.address)),
            frame,
        })
    }

    pub fn on_event(&mut self, HostEvent(event): HostEvent) {
        self.runner.iter_mut().for_each(|runner| runner.on_event(event.clone(), &mut self.history));
    }

    /// Plants the breakpoints and lets the process run. Also for a stop that has vanished.
    pub fn resume(&mut self) {
        self.returns_to_device = self.is_on_device();
        self.runner.iter_mut().for_each(|runner| runner.resume(&mut self.history));
    }

    /// What has happened that the user should hear of.
    pub fn take_notes(&mut self) -> Vec<String> {
        let of_core = self.device_core.iter().flat_map(|device| device.link.take_notes()).collect();
        self.with_runner(|runner| {
            Some([std::mem::take(&mut runner.notes), runner.links.take_notes()].concat())
        })
        .unwrap_or(of_core)
    }

    /// Whether a process stays under ptrace while it runs.
    pub fn is_following(&self) -> bool {
        self.runner.as_ref().is_some_and(Runner::is_following)
    }

    /// Whether the process that was followed is gone.
    pub fn has_exited(&self) -> bool {
        self.runner.as_ref().is_some_and(|runner| runner.has_exited)
    }

    /// Whether it needs a gate. Tell it of one that comes late with `on_armed`.
    pub fn has_launch_breakpoints(&self) -> bool {
        self.runner.as_ref().is_some_and(Runner::has_launch_breakpoints)
    }

    /// With no gate to be had, the launch breakpoints are dropped.
    pub fn on_armed(&mut self, has_gate: bool) {
        self.with_runner(|runner| {
            runner
                .breakpoints
                .all
                .retain(|each| has_gate || !matches!(each.kind, Kind::Launch(..)));
            runner.select_launches();
        });
    }

    /// If `lines` only look at stacks before they let the process go, copies those stacks, so that
    /// it can go first. Returns how many lines are to run on the copy. With `is_last`, the end of
    /// the lines lets the process go too.
    pub fn answer_from_copy<'a>(
        &mut self,
        lines: impl IntoIterator<Item = &'a str>,
        is_last: bool,
    ) -> Option<usize> {
        let (mut count, mut needs_all, mut saves, mut is_ended) = (0, false, Vec::new(), is_last);
        for line in lines {
            match parse(line).ok().map(|(syntax, arguments)| (syntax.needs, arguments)) {
                Some((Needs::Ending, "")) => {
                    is_ended = true;
                    break;
                }
                Some((Needs::Process, _)) => return None,
                Some((Needs::Stacks, _)) => needs_all = true,
                Some((Needs::Saving, arguments)) => saves.push(arguments),
                _ => {}
            }
            count += 1;
        }
        let (view, modules) = (
            self.view.as_ref().filter(|view| is_ended && view.device.is_none())?,
            &self.runner.as_ref()?.modules,
        );
        let copy = Capture::take(&*view.machine, &view.threads_to_copy(needs_all), modules).ok()?;
        self.savings = saves.into_iter().map(|arguments| self.take_snapshot(arguments)).collect();
        self.view.as_mut()?.machine = Rc::new(copy);
        Some(count)
    }
}
