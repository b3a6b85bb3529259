//! Shell completions and manual pages, made from the command line's description.

use std::path::Path;

use clap::{Command, CommandFactory as _};
use clap_complete::Shell;

use crate::{arguments::Arguments, printer::write_answer};

/// The generators would offer the hidden subcommands too.
fn public_command() -> Command {
    let whole = Arguments::command();
    Command::new("acctrace")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .after_help(whole.get_after_help().cloned().unwrap_or_default())
        .disable_help_subcommand(true)
        .args(whole.get_arguments().cloned())
        .groups(whole.get_groups().cloned())
        .subcommands(whole.get_subcommands().filter(|each| !each.is_hide_set()).cloned())
}

pub(crate) fn print_completions(shell: Shell) -> anyhow::Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_command(), "acctrace", &mut script);
    write_answer(&String::from_utf8_lossy(&script)).map(|_| 0)
}

pub(crate) fn write_pages(folder: &Path) -> anyhow::Result<u8> {
    clap_mangen::generate_to(public_command(), folder)?;
    Ok(0)
}
