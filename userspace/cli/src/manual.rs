//! Shell completions and manual pages, made from the command line's description.

use std::{fs::File, io, path::Path};

use clap::{Command, CommandFactory as _};
use clap_complete::Shell;
use clap_mangen::{
    Man,
    roff::{Roff, roman},
};

use crate::{arguments::Arguments, printer::write_answer};

const EXIT_STATUS: &str = "That of the command, if acctrace has started one. Otherwise 0 for \
    success, 1 for a failure, and 2 for a wrong command line.";
const SEE_ALSO: &str = "acctrace(1). The manual is in /usr/share/doc/acctrace, or under \
    /usr/local; its README.md lists the pages. docs/daemon.md has the keys of the daemon's config.";

/// The generators would offer the hidden subcommands too.
fn public_command() -> Command {
    let whole = Arguments::command();
    Command::new("acctrace")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .after_help(whole.get_after_help().cloned().unwrap_or_default())
        .disable_help_subcommand(true)
        .args_conflicts_with_subcommands(true)
        .subcommand_negates_reqs(true)
        .subcommand_value_name("SUBCOMMAND")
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
    let mut command = public_command();
    command.build();
    for each in command.get_subcommands().chain([&command]) {
        let page = Man::new(each.clone()).source(concat!("acctrace ", env!("CARGO_PKG_VERSION")));
        let mut file = File::create(folder.join(page.get_filename()))?;
        page.render_title(&mut file)?;
        page.render_name_section(&mut file)?;
        let usage = each.clone().render_usage().to_string();
        write_section(&mut file, "SYNOPSIS", usage.trim_start_matches("Usage:"))?;
        page.render_description_section(&mut file)?;
        page.render_options_section(&mut file)?;
        if each.has_subcommands() {
            page.render_subcommands_section(&mut file)?;
        }
        if let Some(examples) = each.get_after_help() {
            write_section(&mut file, "EXAMPLES", &examples.to_string())?;
        }
        write_section(&mut file, "EXIT STATUS", EXIT_STATUS)?;
        write_section(&mut file, "SEE ALSO", SEE_ALSO)?;
    }
    Ok(0)
}

fn write_section(file: &mut File, title: &str, text: &str) -> io::Result<()> {
    let mut section = Roff::new();
    section.control("SH", [title]);
    for line in text.lines().map(str::trim) {
        section.text([roman(line)]).control("br", []);
    }
    section.to_writer(file)
}
