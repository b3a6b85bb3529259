//! Reads commands, on a thread of its own so that a stop can end while it waits.
//!
//! The input may be the command's as well, so nothing is read but the lines that are asked for.

mod editor;

use std::{
    io::{self, PipeReader, PipeWriter},
    os::{fd::AsFd as _, unix::thread::JoinHandleExt as _},
    thread::{self, JoinHandle},
    time::Duration,
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{pthread::pthread_kill, signal::Signal},
};

use self::editor::LineEditor;
pub(crate) use self::editor::{KeptCtrlC, is_interactive, restore_terminal};
use crate::printer::status;

const MAX_LINE_BYTES: usize = 64 << 10;
const CANCEL_TRIES: u32 = 20;

pub(crate) enum Input {
    Line(String),
    Interrupted,
    End,
}

/// Dropping it gives up a line that is being read.
pub(crate) struct Prompt {
    ask: Sender<()>,
    pub(crate) answers: Receiver<Input>,
    asked: bool,
    /// Closing this ends a plain read.
    cancel: Option<PipeWriter>,
    reader: JoinHandle<()>,
}

impl Prompt {
    pub(crate) fn start() -> io::Result<Self> {
        let (ask, asked) = crossbeam_channel::bounded(1);
        let (answer, answers) = crossbeam_channel::bounded(1);
        let (cancelled, cancel) = io::pipe()?;
        let reader = thread::Builder::new().name("prompt".into()).spawn(move || {
            let mut editor = None;
            for () in asked {
                if editor.is_none() && is_interactive() {
                    editor = LineEditor::new().ok();
                }
                let _ = answer.send(
                    editor.as_mut().map_or_else(|| read_plain_line(&cancelled), LineEditor::read),
                );
            }
        })?;
        Ok(Self { ask, answers, asked: false, cancel: Some(cancel), reader })
    }

    /// Has a line sent to `answers`, unless one is on its way.
    pub(crate) fn ask(&mut self) {
        if !std::mem::replace(&mut self.asked, true) {
            let _ = self.ask.send(());
        }
    }

    pub(crate) fn answered(&mut self) {
        self.asked = false;
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        self.cancel = None;
        for _ in 0..if self.asked { CANCEL_TRIES } else { 0 } {
            restore_terminal();
            editor::cut_off_terminal();
            // The editor handles this signal, and then reads again.
            let _ = pthread_kill(self.reader.as_pthread_t(), Signal::SIGWINCH);
            if !matches!(
                self.answers.recv_timeout(Duration::from_millis(5)),
                Err(RecvTimeoutError::Timeout)
            ) {
                break;
            }
        }
    }
}

fn read_plain_line(cancelled: &PipeReader) -> Input {
    let (input, mut line, mut byte) = (io::stdin(), Vec::new(), [0]);
    // A terminal that belongs to another job would never become readable for this one.
    if nix::unistd::tcgetpgrp(&input).is_ok_and(|group| group != nix::unistd::getpgrp()) {
        status!("a background job cannot read commands; use --ex with --batch");
        return Input::End;
    }
    while byte != *b"\n" {
        let mut sources =
            [cancelled.as_fd(), input.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let read = poll(&mut sources, PollTimeout::NONE).and_then(|_| match sources[0].any() {
            Some(false) => nix::unistd::read(&input, &mut byte),
            _ => Ok(0),
        });
        match read {
            Ok(1) if line.len() > MAX_LINE_BYTES => {}
            Ok(1) => line.extend(byte),
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            _ if line.is_empty() => return Input::End,
            _ => break,
        }
    }
    // Neither its start nor its rest is what was meant.
    if line.len() > MAX_LINE_BYTES {
        status!("error: a line of more than 64 KiB is passed over; give one command to a line");
        line.clear();
    }
    Input::Line(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').into())
}
