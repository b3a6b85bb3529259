//! The debugger of `--debugger`, on acctrace's terminal.

use std::{
    io,
    path::PathBuf,
    process::{Child, Command},
    thread,
    time::Duration,
};

use acctrace_model::text::safe_path;
use acctrace_remote::gdb::Invitation;
use anyhow::{Context as _, anyhow, ensure};

use crate::{
    handoff::{Kind, LentTerminal, undo_suspension},
    signals::{self, LentKeys},
    sys,
};

const POLL_PERIOD: Duration = Duration::from_millis(10);

pub(super) struct Client {
    kind: Kind,
    program: PathBuf,
    arguments: Vec<String>,
    process: Option<io::Result<Child>>,
    terminal: Option<(LentTerminal, LentKeys)>,
}

impl Client {
    pub(super) fn find(line: &str) -> anyhow::Result<Self> {
        let mut words =
            shell_words::split(line).map_err(|error| anyhow!("--debugger: {error}"))?.into_iter();
        let name = words.next().context("--debugger needs gdb or lldb")?;
        let kind = Kind::of(&name)?;
        Ok(Self {
            kind,
            program: kind.find(&name)?,
            arguments: words.collect(),
            process: None,
            terminal: None,
        })
    }

    pub(super) fn start(&mut self, invitation: &Invitation, own_command: Option<u32>) {
        let mut command = Command::new(&self.program);
        match self.kind {
            Kind::Lldb => command.arg("-s").arg(&invitation.lldb),
            _ => command.args(["-q", "-x"]).arg(&invitation.gdb),
        };
        self.terminal =
            LentTerminal::to(&mut command, own_command).map(|it| (it, LentKeys::begin()));
        sys::pass_on(&mut command, Vec::new());
        self.process = Some(command.args(&self.arguments).spawn());
    }

    pub(super) fn has_exited(&mut self) -> bool {
        let Some(Ok(process)) = &mut self.process else { return self.process.is_some() };
        self.terminal.iter().for_each(|_| undo_suspension(process));
        !matches!(process.try_wait(), Ok(None))
    }

    pub(super) fn wait(mut self) -> anyhow::Result<()> {
        while self.process.is_some() && !self.has_exited() {
            if signals::was_asked_to_end() {
                return Ok(());
            }
            thread::sleep(POLL_PERIOD);
        }
        let name = safe_path(&self.program);
        let Some(process) = self.process else { return Ok(()) };
        let status = process.and_then(|mut process| process.wait());
        let status = status
            .map_err(|error| anyhow!("cannot run {name}: {error}; check its installation"))?;
        ensure!(status.success(), "{name} has failed ({status})");
        Ok(())
    }
}
