//! What tracing and breaking share: the target and the probes on it.

mod ending;

use std::{collections::HashSet, sync::Arc};

use acctrace_agent::{Event, Scope};
use acctrace_debugger::{Controller, Extent, Notice, Purpose, Remote, commands::Session};
use acctrace_model::{kernel::Kernel, record::Record};
use acctrace_symbols::Process;
use acctrace_tracer::{Mode, Settings, monotonic_ns};
use anyhow::anyhow;
use crossbeam_channel::Receiver;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::{
    arguments::{Output, Target},
    child::Child,
    printer::{Printer, status},
    probes::{self, ActiveProbes},
    scope,
    signals::{BlockedSignals, Interruption},
};

pub(crate) struct Watch {
    pub(crate) printer: Printer,
    pub(crate) events: Receiver<Event>,
    pub(crate) notices: Receiver<Notice>,
    pub(crate) interruptions: Receiver<Interruption>,
    pub(crate) remote: Remote,
    pub(crate) interrupted: Option<Interruption>,
    pub(crate) target_exited: bool,
    pub(crate) saw_runtime: bool,
    pub(crate) launches: u64,
    /// Kernels that were launched and do not match.
    pub(crate) unmatched: Vec<Arc<Kernel>>,
    scope: Scope,
    probed: HashSet<u32>,
    child: Option<Child>,
    failure: Option<anyhow::Error>,
    probes: Option<ActiveProbes>,
    /// As of the probes' removal.
    hits: u64,
    /// It outlives the probes: removing one waits for the threads inside it.
    _controller: Controller,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.remote.detach();
    }
}

/// What is to happen to the target.
pub(crate) struct Intent<'a> {
    /// With none, probes are placed only if `arm` is called.
    pub(crate) settings: Option<Settings>,
    pub(crate) purpose: Purpose,
    pub(crate) extent: Extent,
    /// Completed by "in" and the target.
    pub(crate) goal: Option<&'a str>,
}

impl<'a> Intent<'a> {
    pub(crate) fn trace(settings: Settings, goal: &'a str) -> Self {
        let (settings, goal, extent) = (Some(settings), Some(goal), Extent::default());
        Self { settings, purpose: Purpose::Trace, extent, goal }
    }
}

impl Watch {
    /// Places the probes, prints the goal, and starts the command if there is one.
    pub(crate) fn start(
        target: &Target,
        output: &Output,
        intent: Intent<'_>,
    ) -> anyhow::Result<Self> {
        let mut watch = Self::prepare(target, output, intent)?;
        watch.start_command(output).map(|()| watch)
    }

    /// As `start`, but the command waits for `start_command`.
    pub(crate) fn prepare(
        target: &Target,
        output: &Output,
        intent: Intent<'_>,
    ) -> anyhow::Result<Self> {
        let Intent { settings, purpose, extent, goal } = intent;
        let (start_ns, mode) =
            (monotonic_ns(), settings.as_ref().map_or(Mode::Break, |each| each.mode));
        scope::check_proc()?;
        let child = (target.command.split_first())
            .map(|(program, arguments)| Child::prepare(program, arguments, target))
            .transpose()
            .map_err(|error| anyhow!("cannot start a process: {error}"))?;
        let scope = scope::choose(target, mode, child.as_ref().map(Child::pid))?;
        // The command has its own mask and limits by now.
        raise_descriptor_limit();
        let signals = BlockedSignals::block()?;

        let (_controller, notices, placed) = probes::start(scope, settings, purpose, extent)?;
        let (remote, (probes, events)) = (_controller.remote().clone(), placed.unzip());
        let interruptions = signals.serve(Some(remote.clone()))?;

        // A failure must not cost the user a file, but a shared stream has its header first.
        let mut printer = Printer::open(output, start_ns).inspect_err(|_| remote.detach())?;
        printer.record(&Record::Ready { time_ns: monotonic_ns() });
        let is_shared = output.file.is_none() || !printer.is_file();
        if is_shared {
            printer.begin(output);
        }
        goal.inspect(|goal| status!("{goal} in {}", scope::describe(target, scope)));
        Ok(Self {
            printer,
            events: events.unwrap_or_else(crossbeam_channel::never),
            notices,
            interruptions,
            remote,
            hits: 0,
            _controller,
            scope,
            probed: HashSet::new(),
            child,
            probes,
            interrupted: None,
            target_exited: false,
            saw_runtime: false,
            launches: 0,
            unmatched: Vec::new(),
            failure: None,
        })
    }

    pub(crate) fn command_pid(&self) -> Option<u32> {
        self.child.as_ref().map(Child::pid)
    }

    pub(crate) fn start_command(&mut self, output: &Output) -> anyhow::Result<()> {
        self.child.as_mut().map(Child::start).transpose()?;
        self.printer.begin(output);
        Ok(())
    }

    /// Places the probes, unless they are there.
    pub(crate) fn arm(&mut self, settings: Settings) -> anyhow::Result<()> {
        if self.probes.is_none() {
            let (probes, events) = ActiveProbes::place(self.scope, settings, &self.remote)?;
            (self.probes, self.events) = (Some(probes), events);
        }
        Ok(())
    }

    /// How many launches have matched the patterns. They are counted only under a condition.
    pub(crate) fn hits(&self) -> u64 {
        self.probes.as_ref().map_or(self.hits, |probes| probes.queue.hits())
    }

    /// Has the session stop the process of `-p` in the thread `id`, or in a live one.
    pub(crate) fn attach(&self, session: &mut Session, id: u32) {
        if let Scope::Tree(pid) = self.scope.base() {
            session.attach(pid, Process(id).live_thread().0);
        }
    }

    /// The process that a session follows has exited. Probes would report that themselves.
    pub(crate) fn note_exit(&mut self) {
        if let (Scope::Tree(pid), None) = (self.scope.base(), &self.probes) {
            self.on_record(&Record::Exit { time_ns: monotonic_ns(), pid, status: None });
        }
    }

    /// Whether something has happened that leaves no reason to go on.
    pub(crate) fn must_end(&self) -> bool {
        self.interrupted.is_some() || self.failure.is_some() || self.printer.has_failed()
    }

    pub(crate) fn on_event(&mut self, event: Event) {
        match event {
            Event::Records(batch) => {
                batch.records().iter().for_each(|record| self.on_record(record))
            }
            Event::Unmatched(kernel) => self.unmatched.push(kernel),
            Event::Failed(error) => self.failure = Some(error.into()),
            _ => {}
        }
        if self.events.is_empty() {
            self.printer.flush();
        }
    }

    /// For a notice that is not about a stop.
    pub(crate) fn on_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Seen(kernel) => self.unmatched.push(kernel),
            Notice::WardenLost => {
                self.failure = Some(anyhow!(
                    "the process that does the ptrace work was killed, so acctrace has detached; \
                     check that the target still runs"
                ))
            }
            _ => {}
        }
    }

    fn on_record(&mut self, record: &Record) {
        if let Record::Exit { pid, .. } = record {
            self.probed.remove(pid);
        }
        match record {
            Record::Launch(_) => self.launches += 1,
            Record::RuntimeLoad(load) => {
                self.saw_runtime = true;
                self.probed.insert(load.pid);
            }
            Record::ContainerExit { .. } => self.target_exited = true,
            Record::Exit { pid, .. } if self.scope.base() == Scope::Tree(*pid) => {
                self.target_exited = true;
                // The command's exit is reported last, with its status.
                if self.child.is_some() {
                    return;
                }
            }
            Record::BackendRelease { .. } if self.target_exited && !self.printer.json => return,
            _ => {}
        }
        self.printer.record(record);
    }

    pub(crate) fn print_pending(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.on_event(event);
        }
    }
}

/// Each followed process and each probed file takes descriptors.
pub(crate) fn raise_descriptor_limit() {
    if let Ok((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, hard, hard);
    }
}
