//! The options of the commands that stop a process.

use acctrace_debugger::Extent;
use acctrace_model::{condition::Condition, pattern::Pattern};

use super::{Output, Target, TimeLimit, time_limit};
use crate::{groups::Groups, serve::Serve};

#[derive(clap::Args)]
pub(crate) struct Break {
    /// Stop at launches of kernels that match; may be repeated
    #[arg(long = "break-on-launch", value_name = "PATTERN", required = true)]
    pub(crate) patterns: Vec<Pattern>,
    /// Stop only when this holds, as in 'grid.x > 64 && hits == 100'
    #[arg(long = "if", value_name = "CONDITION")]
    pub(crate) condition: Option<Condition>,
    /// Have the COMMAND build its kernels for debugging, attach to its device early, and stop at faults
    #[arg(long)]
    pub(crate) device_debug: bool,
    #[command(flatten)]
    pub(crate) holding: Holding,
    #[command(flatten)]
    pub(crate) serve: Serve,
    #[command(flatten)]
    pub(crate) groups: Groups,
    #[command(flatten)]
    pub(crate) script: Script,
    #[command(flatten)]
    pub(crate) target: Target,
}

#[derive(clap::Args)]
pub(crate) struct Attach {
    #[command(flatten)]
    pub(crate) process: ProcessId,
    #[command(flatten)]
    pub(crate) holding: Holding,
    #[command(flatten)]
    pub(crate) serve: Serve,
    #[command(flatten)]
    pub(crate) script: Script,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct ProcessId {
    /// The process, or the thread of it to start in
    #[arg(value_name = "PID", value_parser = process_id())]
    id: Option<u32>,
    /// The same, as for the other commands
    #[arg(short, long, value_parser = process_id())]
    pid: Option<u32>,
}

impl ProcessId {
    pub(crate) fn id(&self) -> u32 {
        self.id.or(self.pid).unwrap_or_default()
    }

    pub(crate) fn target(&self) -> Target {
        Target { pid: Some(self.id()), ..Target::default() }
    }
}

pub(super) fn process_id() -> impl clap::builder::TypedValueParser<Value = u32> {
    |text: &str| {
        let id = text.parse().ok().filter(|id| (1..=i32::MAX as u32).contains(id));
        id.ok_or("give a process's number, which 'acctrace ps' or 'pgrep NAME' shows")
    }
}

#[derive(clap::Args, Default)]
pub(crate) struct Holding {
    /// Detach when a stop has lasted this long; 0 is no limit [default: 60s, or 0 for a COMMAND]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    pub(crate) max_stop: Option<TimeLimit>,
    /// What a stop holds
    #[arg(long, value_name = "WHAT", value_enum, default_value_t)]
    stop: Held,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Held {
    /// Every thread of the process
    #[default]
    #[value(alias = "process")]
    All,
    /// Only the thread that launched or met a breakpoint
    Thread,
}

impl Holding {
    pub(crate) fn extent(&self) -> Extent {
        if let Held::Thread = self.stop { Extent::Thread } else { Extent::Process }
    }
}

#[derive(clap::Args)]
pub(crate) struct Script {
    /// Run this at the first stop, before the prompt; may be repeated
    #[arg(long = "ex", value_name = "TEXT")]
    pub(crate) commands: Vec<String>,
    /// Detach after the --ex commands, with no prompt
    #[arg(long)]
    pub(crate) batch: bool,
    /// The user did not write the commands, so each is shown before its answer.
    #[arg(skip)]
    pub(crate) is_tour: bool,
    #[command(flatten)]
    pub(crate) output: Output,
}
