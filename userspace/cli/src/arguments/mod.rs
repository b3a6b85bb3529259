//! The command line.

mod debugging;

use std::{ffi::OsString, path::PathBuf, time::Duration};

use acctrace_debugger::commands::{CommandError, parse_time_limit};
use acctrace_model::{
    condition::Condition,
    pattern::Pattern,
    text::{Safe, nearest_word},
};
use clap::{
    CommandFactory as _, Parser as _,
    error::{ContextKind, ContextValue, ErrorKind},
};

use self::debugging::process_id;
pub(crate) use self::debugging::{Attach, Break, Holding, ProcessId, Script};
use crate::groups::Groups;

const EXAMPLES: &str = "\
Patterns ignore case and match a part of a kernel's name, or its family: matmul, attention, \
convolution or collective. name:TEXT leaves families out, =NAME is exact, * and ? glob, and \
re: starts a regular expression.

Conditions compare grid, block (each also with .x, .y or .z), shared, stream, thread, pid, hits \
and scalar arguments with numbers, and join those with &&, || and !.

Examples:
  acctrace --break-on-launch matmul -p 4242
  acctrace --break-on-launch 're:^flash' --ex bt --batch -- python train.py
  acctrace why 4242
  acctrace attach 4242
  acctrace --break-on-launch matmul --debugger gdb -p 4242
  acctrace snapshot 4242 -o hang.snapshot && acctrace open hang.snapshot
  acctrace trace --kernel gemm --if 'grid.x > 64' --args -p 4242
  acctrace trace --json -o launches.jsonl --duration 10s";

/// Traces the kernel launches of CUDA, HIP and OpenCL programs, and stops a program at one.
#[derive(clap::Parser)]
#[command(
    version,
    after_help = EXAMPLES,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    subcommand_value_name = "SUBCOMMAND"
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) subcommand: Option<Subcommand>,
    #[command(flatten)]
    pub(crate) break_on_launch: Break,
    /// The daemon's socket, or 'none' [default: $ACCTRACE_SOCKET, or /run/acctrace/socket]
    #[arg(long, global = true, value_name = "PATH", display_order = 99)]
    pub(crate) socket: Option<PathBuf>,
}

impl Arguments {
    /// Like `parse`, but it also takes gdb's `-ex` and `-batch`, and spots a mistyped subcommand.
    pub(crate) fn from_command_line() -> Result<Self, clap::Error> {
        let mut words: Vec<_> = std::env::args_os().collect();
        for word in words.iter_mut().take_while(|word| *word != "--") {
            if word == "-ex" || word == "-batch" {
                *word = format!("-{}", word.display()).into();
            }
        }
        let mut command = Self::command();
        let first = words.get(1).map(|word| word.to_string_lossy()).unwrap_or_default();
        let names = command.get_subcommands().map(clap::Command::get_name);
        if let Some(nearest) = nearest_word(&first, names).filter(|nearest| **nearest != first) {
            let message =
                format!("there is no subcommand '{}'; did you mean '{nearest}'?", Safe(&first));
            return Err(command.error(ErrorKind::InvalidSubcommand, message));
        }
        Self::try_parse_from(words).map_err(|mut error| {
            let stray = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            let tip = match stray.filter(|_| error.kind() == ErrorKind::UnknownArgument) {
                Some(word) if command.find_subcommand(&word).is_some() => {
                    format!("the subcommand comes first: 'acctrace {word} ...'")
                }
                Some(word) if word.contains('/') && !word.starts_with('-') => {
                    "a command to start comes last, after '--'".into()
                }
                _ => return error,
            };
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
            error
        })
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum Subcommand {
    /// Stop a process wherever it is, and debug it
    Attach(Attach),
    /// Save the stacks of a process, which waits only for a moment
    Snapshot(crate::snapshot::Snapshot),
    /// Debug a snapshot or a core file
    Open(crate::open::Open),
    /// Print every kernel launch, allocation, copy and wait
    Trace(Trace),
    /// Show live which kernels are launched, and how often
    Top(crate::top::Top),
    /// List the processes that use an accelerator runtime
    Ps {
        /// Write JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// Say what a process that hangs or has crashed was doing, or which rank has diverged
    Why(crate::why::Why),
    /// Show the last launches of a process, as the daemon remembers them
    History(crate::history::Show),
    /// Record every accelerator process of the host, until SIGTERM
    Daemon(crate::daemon::Daemon),
    /// Summarise saved traces, and export them to Perfetto, pprof or a flame graph
    Report(crate::report::Report),
    /// Be the debug adapter of an editor, on standard input and output
    Dap,
    /// Show what this host can do, and how to mend what it lacks
    Doctor {
        /// Write JSON Lines
        #[arg(long)]
        json: bool,
    },
    /// Stop a built-in matrix product at its launch
    Demo(Script),
    /// Print the script that completes acctrace's options in a shell
    Completions { shell: clap_complete::Shell },
    /// Writes the manual pages, for a package.
    #[command(hide = true)]
    ManPages { folder: PathBuf },
    /// Removes the files that its standard input names, once that has ended.
    #[command(hide = true)]
    Sweep,
    /// Holds the probes that it inherits while one of these processes has a debugger.
    #[command(hide = true)]
    KeepProbes { pids: Vec<u32> },
    /// Does the ptrace work of the acctrace that is its standard input.
    #[command(hide = true)]
    PtraceWarden,
    /// The debugger half of a back end, for the acctrace that is its standard input.
    #[command(hide = true)]
    DeviceHelper(crate::helpers::Start),
    /// The program that `demo` stops. It is apart because it loads a vendor's library.
    #[command(hide = true)]
    DemoWorkload {
        backend: String,
        #[arg(long)]
        name_device: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct Trace {
    /// Print only kernels that match; may be repeated
    #[arg(long = "kernel", value_name = "PATTERN")]
    pub(crate) patterns: Vec<Pattern>,
    /// Print only launches for which this holds, as in 'block == 16x16 && n > 1000'
    #[arg(long = "if", value_name = "CONDITION")]
    pub(crate) condition: Option<Condition>,
    /// Show each launch's arguments
    #[arg(long, conflicts_with_all = ["no_stop", "summary"])]
    pub(crate) args: bool,
    /// Show each launch's host stack
    #[arg(long, conflicts_with = "summary")]
    pub(crate) stacks: bool,
    /// Print totals at the end, in place of a line for each call
    #[arg(long)]
    pub(crate) summary: bool,
    /// Stop tracing after this long, as in 500ms, 20s or 5m
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    pub(crate) duration: Option<TimeLimit>,
    /// Never use ptrace, or let a call wait even once; a few names and durations may be unknown
    #[arg(long)]
    pub(crate) no_stop: bool,
    #[command(flatten)]
    pub(crate) groups: Groups,
    #[command(flatten)]
    pub(crate) output: Output,
    #[command(flatten)]
    pub(crate) target: Target,
}

/// With no pid, container or command, the target is every process on the host.
#[derive(clap::Args, Default)]
pub(crate) struct Target {
    /// Watch this process and its children [default: every process on the host]
    #[arg(short, long, conflicts_with = "command", value_parser = process_id())]
    pub(crate) pid: Option<u32>,
    /// Watch the processes of the container with this id, or start of an id
    #[arg(long, value_name = "ID", conflicts_with_all = ["pid", "command"])]
    pub(crate) container: Option<String>,
    /// Keep all probes out of the processes with this name or pid; may be repeated
    #[arg(long, value_name = "NAME|PID")]
    pub(crate) exclude: Vec<acctrace_agent::Exclusion>,
    /// Start this command, watch it and its children, and exit with its status
    #[arg(last = true)]
    pub(crate) command: Vec<OsString>,
    /// For the environment of that command.
    #[arg(skip)]
    pub(crate) settings: Vec<acctrace_model::api::Setting>,
    #[arg(skip)]
    pub(crate) environment: std::collections::BTreeMap<String, String>,
}

#[derive(clap::Args)]
pub(crate) struct Output {
    /// Write JSON Lines
    #[arg(long)]
    pub(crate) json: bool,
    /// Write to this file instead of standard output
    #[arg(short = 'o', long = "output", value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,
}

/// `None` is no limit.
#[derive(Clone, Copy)]
pub(crate) struct TimeLimit(pub(crate) Option<Duration>);

pub(crate) fn time_limit(text: &str) -> Result<TimeLimit, CommandError> {
    parse_time_limit(text).map(TimeLimit)
}

/// Options that cannot go together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(pub(crate) String);
