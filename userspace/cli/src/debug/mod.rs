//! `acctrace --break-on-launch` and `attach`: wait for a stop, serve it, and wait again.

mod handing_off;
mod leaving;
mod serving;
mod stop;

use std::{rc::Rc, sync::Arc, time::Duration};

use acctrace_debugger::{LaunchStop, Notice, Purpose, StoppedProcess, commands::Session};
use acctrace_model::{api::Setting, record::Record, selection::Selection};
use acctrace_remote::CLIENT_GONE;
use acctrace_symbols::{AddressSpace, ModuleCache, Process};
use acctrace_tracer::{Mode, Settings, monotonic_ns};
use crossbeam_channel::{never, select_biased, tick};

use self::stop::AfterStop;
use crate::{
    arguments::{Attach, Break, Holding, Script, Target},
    backends::{APIS, RUNTIME_STARTS},
    console::Console,
    debug_files,
    groups::Groups,
    handoff::Handover,
    helpers,
    no_match::{NoMatch, PROGRESS_PERIOD},
    printer::status,
    prompt,
    serve::Serving,
    signals,
    watch::{Intent, Watch},
};

pub(crate) const DEFAULT_MAX_STOP: Duration = Duration::from_secs(60);

pub(crate) struct Debugger {
    watch: Watch,
    console: Console,
    session: Session,
    max_stop: Option<Duration>,
    /// That of the current stop.
    stop_limit: Option<Duration>,
    is_at_chosen_place: bool,
    handover: Option<Handover>,
    serving: Option<Serving>,
    /// The `reason` of the `detach` record.
    left: Option<&'static str>,
    /// The client that has started the command wants it ended.
    ends_command: bool,
    /// The thread to attach to once the client is ready.
    late_process: Option<u32>,
    /// For probes that are placed only once a launch breakpoint is set.
    late_probes: Option<Settings>,
    /// `None` once there has been a stop.
    no_match: Option<NoMatch>,
    is_interactive: bool,
    /// The target gets the terminal's Ctrl-C too, and stops at that.
    is_own: bool,
    /// Keeps the symbols that were loaded beforehand.
    _prepared: Option<AddressSpace>,
}

struct Setup {
    script: Script,
    holding: Holding,
    device_debug: bool,
    serving: Option<Serving>,
    is_started_late: bool,
}

enum Stop {
    Launch(Box<LaunchStop>),
    Halt(Arc<StoppedProcess>),
}

pub(crate) fn break_on_launch(arguments: Break) -> anyhow::Result<u8> {
    let Break { patterns, condition, device_debug, holding, serve, groups, script, mut target } =
        arguments;
    if device_debug {
        target.settings = debug_settings(&target)?;
    }
    let mut selection = Selection::default();
    (selection.patterns, selection.condition, selection.arguments) = (patterns, condition, true);
    let no_match = NoMatch::new(&selection);
    let goal = format!("waiting for a launch of {}", no_match.wanted());
    let settings = groups.settings(Mode::Break, selection.clone())?;
    let setup =
        Setup { script, holding, device_debug, serving: serve.bind()?, is_started_late: false };
    let mut debugger = Debugger::start(&target, setup, Some((settings, &goal)))?;
    debugger.session.adopt_patterns(&selection.patterns, selection.condition.as_ref());
    debugger.no_match = Some(no_match);
    debugger.run()
}

fn debug_settings(target: &Target) -> anyhow::Result<Vec<Setting>> {
    let settings = Vec::from_iter(APIS.iter().flat_map(|api| api.debug_settings).copied());
    anyhow::ensure!(
        !target.command.is_empty(),
        "--device-debug works through the environment, so it needs '-- COMMAND'; to use -p or \
         --container, leave it out and start the process with {}",
        Vec::from_iter(settings.iter().map(Setting::to_string)).join(" ")
    );
    Ok(settings)
}

pub(crate) fn attach(Attach { process, holding, serve, script }: Attach) -> anyhow::Result<u8> {
    let (target, id, serving) = (process.target(), process.id(), serve.bind()?);
    let setup = Setup { script, holding, device_debug: false, serving, is_started_late: false };
    let mut debugger = Debugger::start(&target, setup, None)?;
    debugger.late_probes = Some(late_settings()?);
    debugger.watch.attach(&mut debugger.session, id);
    debugger.run()
}

fn late_settings() -> anyhow::Result<Settings> {
    let mut selection = Selection::default();
    (selection.is_off, selection.arguments) = (true, true);
    Ok(Groups::default().settings(Mode::Break, selection)?)
}

impl Debugger {
    fn start(
        target: &Target,
        setup: Setup,
        probes: Option<(Settings, &str)>,
    ) -> anyhow::Result<Self> {
        let Setup { mut script, holding, device_debug, serving, is_started_late } = setup;
        script.batch |= serving.is_some();
        let is_own = !target.command.is_empty();
        let max_stop =
            holding.max_stop.map_or((!is_own).then_some(DEFAULT_MAX_STOP), |limit| limit.0);
        let modules = ModuleCache::default();
        let _prepared = target
            .pid
            .and_then(|pid| AddressSpace::read(Process(pid).live_thread(), &modules).ok());
        if let Some(space) = &_prepared {
            debug_files::fetch(space);
            // Another debugger reads the debug information itself.
            if serving.is_none() || !script.commands.is_empty() {
                space.prepare();
            }
        }
        let (settings, goal) = probes.unzip();
        let intent = Intent {
            settings,
            purpose: Purpose::Break { max_stop },
            extent: holding.extent(),
            goal,
        };
        let mut watch = Watch::prepare(target, &script.output, intent)?;
        let mut session = Session::live(watch.remote.clone(), modules, &APIS, max_stop);
        let warden = watch.remote.warden().clone();
        session.use_helpers(Rc::new(move |backend, pid| helpers::command(backend, pid, &warden)));
        if let Some(pid) = watch.command_pid().filter(|_| device_debug) {
            session.catch_device_faults();
            session.attach_from_start(pid, RUNTIME_STARTS.into());
        }
        if !is_started_late {
            watch.start_command(&script.output)?;
        }
        let console = Console::start(script, &mut watch.printer)?;
        let is_interactive = console.prompt.is_some() && prompt::is_interactive();
        if is_interactive && is_own {
            session.catch_ctrl_c();
        }
        Ok(Self {
            watch,
            console,
            session,
            max_stop,
            stop_limit: max_stop,
            is_at_chosen_place: false,
            handover: None,
            serving,
            left: None,
            ends_command: false,
            late_process: None,
            late_probes: None,
            no_match: None,
            is_interactive,
            is_own,
            _prepared,
        })
    }

    pub(crate) fn run(mut self) -> anyhow::Result<u8> {
        while let Some(stop) = self.wait_for_stop()? {
            self.no_match = None;
            if let AfterStop::Detach(reason) = self.serve(stop)? {
                self.left = Some(reason);
                break;
            }
        }
        self.close_helpers();
        // The process goes first; whatever is slow comes after.
        self.watch.remote.detach();
        let is_batch = self.console.prompt.take().is_none();
        self.watch.detach();
        if let Some(reason) = self.left {
            self.watch.printer.record(&Record::Detach { time_ns: monotonic_ns(), reason });
        }
        let has_failed = self.finish_handoff() | self.finish_serving(self.left);
        if let Some(no_match) = &mut self.no_match {
            no_match.conclude(&mut self.watch);
        } else if !self.console.script.is_empty() && self.watch.target_exited {
            status!("there was no further stop, so the remaining --ex commands did not run");
        }
        let missed = self.no_match.is_some() && self.watch.target_exited;
        self.watch.finish((missed || has_failed || (is_batch && self.console.has_failed)).into())
    }

    /// Another debugger knows only the process that it was first shown.
    fn is_over(&self) -> bool {
        let has_lost_process = self.is_client_in_charge() && self.session.has_exited();
        self.watch.must_end() || self.watch.target_exited || self.left.is_some() || has_lost_process
    }

    fn wait_for_stop(&mut self) -> anyhow::Result<Option<Stop>> {
        let (progress, (messages, client_ticks)) = (tick(PROGRESS_PERIOD), self.client_channels());
        let wakes = self.session.device_wakes();
        let ticks = self.session.tick_period().map_or_else(never, tick);
        signals::let_ctrl_c_halt(self.is_interactive && self.session.is_following());
        while !self.is_over() {
            let (watch, session) = (&mut self.watch, &mut self.session);
            session.take_notes().iter().for_each(|note| status!("{note}"));
            signals::let_detach_wait(session.must_leave());
            select_biased! {
                recv(watch.interruptions) -> interruption => match interruption.ok() {
                    Some(interruption) if interruption.only_halts && self.is_own => session.on_shared_ctrl_c(),
                    Some(interruption) if interruption.only_halts => session.interrupt(),
                    interruption => watch.interrupted = interruption,
                },
                recv(ticks) -> _ => self.left = session.on_tick().then_some(stop::TIME_LIMIT),
                recv(client_ticks) -> _ => self.left = self.has_client_left().then_some(CLIENT_GONE),
                recv(messages) -> message => if let Some(AfterStop::Detach(reason)) = self.on_message(message?) {
                    self.left = Some(reason);
                },
                recv(watch.events) -> event => watch.on_event(event?),
                recv(watch.notices) -> notice => match notice? {
                    Notice::Stopped(mut stop) => if session.screen_launch(&mut stop) {
                        return Ok(Some(Stop::Launch(stop)));
                    },
                    Notice::Halted(process) if session.serve_start(&process) => {}
                    Notice::Halted(process) => return Ok(Some(Stop::Halt(process))),
                    Notice::Host(event) => session.on_event(event),
                    // The thread went before its stop was in place.
                    Notice::Vanished => session.resume(),
                    // The time limit ran out just as the user continued.
                    Notice::Expired => {
                        session.abandon_helpers();
                        self.left = Some(stop::TIME_LIMIT);
                    }
                    other => watch.on_notice(other),
                },
                recv(wakes) -> _ => session.on_device_woken(),
                recv(progress) -> _ => if let Some(no_match) = &mut self.no_match {
                    no_match.report_progress(watch);
                },
            }
            if self.session.has_exited() {
                self.watch.note_exit();
            }
        }
        Ok(None)
    }
}
