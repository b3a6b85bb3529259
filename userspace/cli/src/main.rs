//! The `acctrace` command.

mod arguments;
mod backends;
mod child;
mod console;
mod daemon;
mod dap;
mod debug;
mod debug_files;
mod demo;
mod doctor;
mod fallback;
mod groups;
mod handoff;
mod helpers;
mod history;
mod keeper;
mod manual;
mod no_match;
mod open;
mod own_command;
mod printer;
mod probes;
mod prompt;
mod ps;
mod report;
mod scope;
mod screen;
mod serve;
mod signals;
mod snapshot;
mod socket;
mod sweeper;
mod sys;
mod top;
mod trace;
mod warden;
mod watch;
mod why;

use std::process::ExitCode;

use crate::{
    arguments::{Arguments, Subcommand, UsageError},
    child::StartError,
    printer::status,
};

fn main() -> ExitCode {
    die_on_panic();
    let Arguments { subcommand, break_on_launch, socket } =
        Arguments::from_command_line().unwrap_or_else(|error| error.exit());
    socket::choose(socket);
    let result = match subcommand {
        None => debug::break_on_launch(break_on_launch),
        Some(Subcommand::Attach(arguments)) => debug::attach(arguments),
        Some(Subcommand::Snapshot(arguments)) => snapshot::run(arguments),
        Some(Subcommand::Open(arguments)) => open::run(arguments),
        Some(Subcommand::Trace(arguments)) => trace::run(arguments),
        Some(Subcommand::Top(arguments)) => top::run(arguments),
        Some(Subcommand::Ps { json }) => ps::run(json),
        Some(Subcommand::Daemon(arguments)) => daemon::run(arguments),
        Some(Subcommand::History(arguments)) => history::run(arguments),
        Some(Subcommand::Why(arguments)) => why::run(arguments),
        Some(Subcommand::Report(arguments)) => report::run(arguments),
        Some(Subcommand::Dap) => dap::run(),
        Some(Subcommand::Doctor { json }) => doctor::run(json),
        Some(Subcommand::Demo(script)) => demo::run(script),
        Some(Subcommand::Completions { shell }) => manual::print_completions(shell),
        Some(Subcommand::ManPages { folder }) => manual::write_pages(&folder),
        Some(Subcommand::Sweep) => sweeper::run(),
        Some(Subcommand::KeepProbes { pids }) => keeper::run(&pids),
        Some(Subcommand::PtraceWarden) => warden::run(),
        Some(Subcommand::DeviceHelper(start)) => helpers::run(&start),
        Some(Subcommand::DemoWorkload { backend, name_device }) => {
            demo::workload(&backend, name_device)
        }
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        status!("error: {error}");
        let otherwise = if error.is::<UsageError>() { 2 } else { 1 };
        error.downcast_ref().map_or(otherwise, StartError::exit_status)
    }))
}

/// One dead thread must not leave the others holding a target. The kernel cleans up after an abort.
fn die_on_panic() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        prompt::restore_terminal();
        top::restore_screen();
        print_panic(panic);
        status!("this is a bug in acctrace; the target runs on");
        std::process::abort();
    }));
}
