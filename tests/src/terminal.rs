//! A real terminal with an interactive shell, in a tmux server of its own.

use std::{path::PathBuf, process::Command};

use crate::{Workshop, wait_until};

pub struct Terminal {
    socket: PathBuf,
}

impl Terminal {
    pub fn open(workshop: &Workshop) -> Self {
        let terminal = Self { socket: workshop.path("tmux") };
        let state = format!("XDG_STATE_HOME={}", workshop.path("state").display());
        let shell =
            ["env", "-u", "SUDO_UID", "PS1=shell> ", "HISTFILE=", &state, "bash", "--norc", "-b"];
        terminal.tmux(
            &[&["-f", "/dev/null", "new-session", "-d", "-x200", "-y200"], &shell[..]].concat(),
        );
        terminal.expect("shell>", 1);
        terminal
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        let output = Command::new("tmux").arg("-S").arg(&self.socket).args(arguments).output();
        String::from_utf8_lossy(&output.expect("tmux is not installed").stdout).into_owned()
    }

    /// Keys as tmux names them; anything else is typed as it is.
    pub fn press(&self, keys: &[&str]) {
        self.tmux(&[&["send-keys"], keys].concat());
    }

    pub fn enter(&self, line: &str) {
        self.press(&[line, "Enter"]);
    }

    pub fn resize(&self, columns: u16, lines: u16) {
        self.tmux(&["resize-window", "-x", &columns.to_string(), "-y", &lines.to_string()]);
    }

    /// The screen with the escape sequences of its colours.
    pub fn styled_screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-e"])
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J"])
    }

    /// Waits until the screen shows `text` that many times.
    #[track_caller]
    pub fn expect(&self, text: &str, times: usize) {
        wait_until(&format!("the screen shows {text:?}"), || {
            self.screen().matches(text).count() >= times
        });
    }
}

impl Drop for Terminal {
    #[allow(clippy::print_stderr, reason = "a failed test shows its screen")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.screen().trim_end());
        }
        self.tmux(&["kill-server"]);
    }
}
