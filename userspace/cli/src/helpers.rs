//! Starts the helpers of back ends, and is the `main` of those that are built in.

use std::process::Command;

use anyhow::Context as _;

use crate::backends::HELPERS;

pub(crate) fn command(backend: &str, _pid: u32) -> Result<Command, String> {
    HELPERS.iter().find(|(each, _)| each.name == backend).ok_or("that back end has none")?;
    let mut command = Command::new("/proc/self/exe");
    command.args(["device-helper", backend]);
    Ok(command)
}

pub(crate) fn run(backend: &str) -> anyhow::Result<u8> {
    let (_, start) =
        HELPERS.iter().find(|(each, _)| each.name == backend).context("no such back end")?;
    acctrace_helper::serve(start)?;
    Ok(0)
}
