//! `acctrace --break-on-launch`: waits for a match, serves the stop, and waits again.

mod stop;

use std::{collections::VecDeque, time::Duration};

use acctrace_debugger::{LaunchStop, Notice, Purpose};
use acctrace_model::{record::Record, selection::Selection};
use acctrace_symbols::ModuleCache;
use acctrace_tracer::{Mode, monotonic_ns};
use crossbeam_channel::{select_biased, tick};

use self::stop::AfterStop;
use crate::{
    arguments::Break,
    no_match::{NoMatch, PROGRESS_PERIOD},
    printer::status,
    prompt::{self, Prompt},
    watch::{Intent, Watch},
};

const DEFAULT_MAX_STOP: Duration = Duration::from_secs(60);

struct Debugger {
    watch: Watch,
    /// The `--ex` commands that are yet to run.
    script: VecDeque<String>,
    /// `None` in batch mode.
    prompt: Option<Prompt>,
    max_stop: Option<Duration>,
    modules: ModuleCache,
    /// `None` once a launch has matched.
    no_match: Option<NoMatch>,
    command_failed: bool,
}

pub(crate) fn run(arguments: Break) -> anyhow::Result<u8> {
    let Break { patterns, condition, max_stop, groups, script, target } = arguments;
    let max_stop =
        max_stop.map_or(target.command.is_empty().then_some(DEFAULT_MAX_STOP), |limit| limit.0);
    let mut selection = Selection::default();
    (selection.patterns, selection.condition, selection.arguments) = (patterns, condition, true);
    let no_match = NoMatch::new(&selection);
    let goal = format!("waiting for a launch of {}", no_match.wanted());
    let intent = Intent {
        settings: Some(groups.settings(Mode::Break, selection)?),
        purpose: Purpose::Break { max_stop },
        extent: Default::default(),
        goal: Some(&goal),
        prepare: &|_| {},
    };
    let mut watch = Watch::start(&target, &script.output, intent)?;
    watch.printer.echo = !script.batch && prompt::is_interactive() && watch.printer.is_file();
    let debugger = Debugger {
        watch,
        script: script.commands.into(),
        prompt: (!script.batch).then(Prompt::start).transpose()?,
        max_stop,
        modules: ModuleCache::default(),
        no_match: Some(no_match),
        command_failed: false,
    };
    debugger.run()
}

impl Debugger {
    fn run(mut self) -> anyhow::Result<u8> {
        let mut left_stop = None;
        while let Some(stop) = self.wait_for_stop()? {
            self.no_match = None;
            if let AfterStop::Detach(reason) = self.serve(stop)? {
                left_stop = Some(reason);
                break;
            }
        }
        // The process goes first; whatever is slow comes after.
        self.watch.remote.detach();
        let is_batch = self.prompt.take().is_none();
        self.watch.detach();
        if let Some(reason) = left_stop {
            self.watch.printer.record(&Record::Detach { time_ns: monotonic_ns(), reason });
        }
        if let Some(no_match) = &mut self.no_match {
            no_match.conclude(&mut self.watch);
        } else if !self.script.is_empty() && self.watch.target_exited {
            status!("there was no further stop, so the remaining --ex commands did not run");
        }
        let missed = self.no_match.is_some() && self.watch.target_exited;
        self.watch.finish((missed || (is_batch && self.command_failed)).into())
    }

    fn wait_for_stop(&mut self) -> anyhow::Result<Option<LaunchStop>> {
        let (watch, progress) = (&mut self.watch, tick(PROGRESS_PERIOD));
        while !watch.must_end() && !watch.target_exited {
            select_biased! {
                recv(watch.interruptions) -> interruption => watch.interrupted = interruption.ok(),
                recv(watch.events) -> event => watch.on_event(event?),
                recv(watch.notices) -> notice => match notice? {
                    Notice::Stopped(stop) => return Ok(Some(*stop)),
                    // The time limit ran out just as the user continued.
                    Notice::Expired => {
                        watch.printer.record(&Record::Detach { time_ns: monotonic_ns(), reason: stop::TIME_LIMIT });
                        break;
                    }
                    other => watch.on_notice(other),
                },
                recv(progress) -> _ => if let Some(no_match) = &mut self.no_match {
                    no_match.report_progress(watch);
                },
            }
        }
        Ok(None)
    }
}
