//! The live view: keys in, frames out.

use std::{
    io::{self, Write as _},
    time::Duration,
};

use acctrace_model::text::Safe;
use acctrace_symbols::Process;
use crossbeam_channel::tick;

use super::{
    Top,
    command_output::CommandOutput,
    keys::{Action, actions},
    look::Look,
    order::Order,
    plain,
    screen::{self, Screen},
    session::{Session, Turn},
    view::View,
};
use crate::printer::status;

/// How often the keyboard and the terminal's size are looked at.
const POLL_PERIOD: Duration = Duration::from_millis(30);
const ROWS_LEFT_BEHIND: usize = 10;

pub(super) struct Live<'a> {
    view: View,
    output: Option<&'a CommandOutput>,
}

impl<'a> Live<'a> {
    pub(super) fn new(
        top: &Top,
        order: Order,
        look: Look,
        output: Option<&'a CommandOutput>,
    ) -> Self {
        Self { view: View::new(title(top), order, look), output }
    }

    /// Ends the session, and leaves the last numbers on the ordinary screen.
    pub(super) fn show(mut self, session: &mut Session) -> io::Result<()> {
        let result = self.interact(session);
        let mut last = session.conclude();
        self.view.order.sort(&mut last);
        let width = screen::size().width.into();
        let tables = plain::tables(&last, self.view.look, width, ROWS_LEFT_BEHIND);
        let _ = io::stdout().write_all(tables.as_bytes());
        if let Some(message) = &last.warning {
            status!("last warning: {}", Safe(message));
        }
        // A terminal that was closed is no error.
        result.or_else(
            |error| if error.raw_os_error() == Some(libc::EIO) { Ok(()) } else { Err(error) },
        )
    }

    fn interact(&mut self, session: &mut Session) -> io::Result<()> {
        let (mut screen, ticks) = (Screen::open()?, tick(POLL_PERIOD));
        while let Some(turn) = session.next(&ticks) {
            let actions = actions(&screen.typed());
            let has_news = !actions.is_empty() || matches!(turn, Turn::Sample(_));
            if let Turn::Sample(snapshot) = turn {
                self.view.update(*snapshot);
                if !self.view.is_paused {
                    self.view.command_line = self.output.and_then(CommandOutput::last_line);
                }
            }
            for action in actions {
                match action {
                    Action::Quit => return Ok(()),
                    Action::Redraw => screen.forget(),
                    _ => self.view.act(action),
                }
            }
            screen.draw(&mut self.view, has_news)?;
        }
        Ok(())
    }
}

fn title(top: &Top) -> String {
    let words: Vec<_> = top.target.command.iter().map(|word| word.to_string_lossy()).collect();
    let mut title = match top.target.pid {
        Some(pid) => format!("process {pid} ({})", Process(pid).name()),
        None if words.is_empty() => "every process".into(),
        None => words.join(" "),
    };
    let patterns: Vec<_> = top.patterns.iter().map(ToString::to_string).collect();
    if !patterns.is_empty() {
        title = format!("{} in {title}", patterns.join(" or "));
    }
    Safe(&title).to_string()
}
