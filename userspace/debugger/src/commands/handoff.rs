//! `handoff`: what another debugger is to be given. The owner of the stop starts that debugger.

use std::fmt;

use acctrace_model::{
    launch::Launch,
    pattern::{Match, Pattern},
    text::Safe,
};
use serde::Serialize;

use super::{Answer, CommandError, Output, Session, parse::MISUSED};

const MAX_KERNELS: usize = 32;

/// The command only asks for it, and the owner of the stop completes it.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Handoff {
    pub debugger: String,
    pub arguments: Vec<String>,
    pub pid: u32,
    /// The thread of the stop.
    pub tid: u32,
    /// That thread has yet to make its launch.
    pub at_launch: bool,
    /// Of the launch that is held, or else of the one that was entered.
    #[serde(skip)]
    pub backend: Option<&'static str>,
    /// The symbols of that launch's kernels, as far as they are known.
    #[serde(skip)]
    pub kernels: Vec<String>,
    /// The functions that get a breakpoint.
    pub breakpoints: Vec<String>,
    pub notes: Vec<String>,
}

impl Session {
    pub(super) fn handoff(&mut self, words: &str) -> Answer {
        let words = shell_words::split(words).or(Err(MISUSED))?;
        let (debugger, arguments) = words.split_first().ok_or(MISUSED)?;
        let runner = self.runner.as_ref().ok_or(CommandError::NotLive)?;
        let about = &self.host_view()?.about;
        let entered = || Some(&runner.device.as_ref()?.entered.as_ref()?.0);
        let launch = about.launch.as_ref().or_else(entered);
        let handoff = Handoff {
            debugger: debugger.clone(),
            arguments: arguments.into(),
            pid: about.pid,
            tid: about.tid,
            at_launch: about.launch.is_some(),
            backend: launch.map(|(launch, _)| launch.backend),
            kernels: launch.map(|(launch, matched)| kernels(launch, matched)).unwrap_or_default(),
            ..Handoff::default()
        };
        Output::Handoff(handoff.into()).into()
    }
}

/// Of a graph, those that match, or else all.
fn kernels(launch: &Launch, matched: &Match) -> Vec<String> {
    let nodes = launch.graph.iter().flat_map(|graph| &graph.kernels).map(|node| &node.kernel);
    let mut names = Vec::from_iter(nodes.chain([&launch.kernel]).filter(|it| it.name().is_some()));
    if let Ok(pattern) = matched.pattern.parse::<Pattern>()
        && names.iter().any(|kernel| pattern.matches(kernel).is_some())
    {
        names.retain(|kernel| pattern.matches(kernel).is_some());
    }
    let mut symbols = Vec::new();
    for name in names.into_iter().filter_map(|kernel| kernel.name()) {
        if symbols.len() < MAX_KERNELS && !symbols.contains(&name.symbol) {
            symbols.push(name.symbol.clone());
        }
    }
    symbols
}

impl fmt::Display for Handoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Passing process {} to {}", self.pid, Safe(&self.debugger))?;
        match &self.breakpoints[..] {
            [] => writeln!(f, ".")?,
            [one] => writeln!(f, ", with a breakpoint on {}.", Safe(one))?,
            all => writeln!(f, ", with breakpoints on {}.", Safe(&all.join(", ")))?,
        }
        if self.at_launch {
            writeln!(f, "The launch follows at its 'continue'.")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "({})", Safe(note)))
    }
}
