//! The line editor for a terminal: history and completion.

use std::{
    env, fs,
    io::{self, IsTerminal as _},
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    sync::Mutex,
};

use acctrace_debugger::commands::{completions, repetition};
use nix::{
    sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr},
    unistd::{getpgrp, tcgetpgrp},
};
use rustyline::{
    Cmd, CompletionType, ConditionalEventHandler, Config, Context, Editor, Event, EventContext,
    EventHandler, Helper, KeyEvent, Movement, RepeatCount, completion::Completer, config::Behavior,
    error::ReadlineError, highlight::Highlighter, hint::Hinter, history::FileHistory,
    validate::Validator,
};

use super::Input;
use crate::{handoff, sys};

/// The terminal's settings, while the editor has changed them.
static COOKED: Mutex<Option<Termios>> = Mutex::new(None);

pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

/// Undoes the editor's raw mode when a line will never be finished.
pub(crate) fn restore_terminal() {
    if let Some(cooked) = COOKED.try_lock().ok().and_then(|mut saved| saved.take()) {
        let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &cooked);
        let _ = nix::unistd::write(io::stderr(), b"\n");
    }
}

/// Until it is dropped, Ctrl-C is a character for the next prompt, and no signal to the command.
pub(crate) struct KeptCtrlC;

impl KeptCtrlC {
    pub(crate) fn begin() -> Option<Self> {
        let cooked = tcgetattr(io::stdin()).ok().filter(|_| is_interactive())?;
        let mut quiet = cooked.clone();
        quiet.local_flags.remove(LocalFlags::ISIG);
        COOKED.lock().ok()?.replace(cooked);
        tcsetattr(io::stdin(), SetArg::TCSANOW, &quiet).ok().map(|()| Self)
    }
}

impl Drop for KeptCtrlC {
    fn drop(&mut self) {
        if let Some(cooked) = COOKED.lock().ok().and_then(|mut saved| saved.take()) {
            let _ = tcsetattr(io::stdin(), SetArg::TCSANOW, &cooked);
        }
    }
}

/// Makes the editor's next read find the end of input. rustyline has no way to cancel a line.
pub(super) fn cut_off_terminal() {
    for entry in fs::read_dir("/proc/self/fd").into_iter().flatten().flatten() {
        if fs::read_link(entry.path()).is_ok_and(|target| target == Path::new("/dev/tty"))
            && let Ok(descriptor @ 3..) = entry.file_name().to_string_lossy().parse()
        {
            sys::point_at_null(descriptor);
        }
    }
}

pub(super) struct LineEditor {
    editor: Editor<CommandNames, FileHistory>,
    history: Option<PathBuf>,
    /// What an empty line stands for.
    repeated: String,
}

impl LineEditor {
    pub(super) fn new() -> rustyline::Result<Self> {
        // The prompt goes to the terminal itself, not into redirected output.
        let config = Config::builder()
            .behavior(Behavior::PreferTerm)
            .completion_type(CompletionType::List)
            .auto_add_history(true)
            .bracketed_paste(false);
        let mut editor = Editor::with_config(config.build())?;
        editor.set_helper(Some(CommandNames));
        // It would suspend the command too, and with acctrace the stop's time limit.
        editor.bind_sequence(KeyEvent::ctrl('Z'), Cmd::Noop);
        editor.bind_sequence(KeyEvent::ctrl('C'), EventHandler::Conditional(Box::new(ClearLine)));
        let history = history_file();
        if let Some(path) = &history {
            let _ = editor.load_history(path);
        }
        Ok(Self { editor, history, repeated: String::new() })
    }

    pub(super) fn read(&mut self) -> Input {
        let remember = |settings| drop(COOKED.lock().map(|mut saved| *saved = settings));
        remember(tcgetattr(io::stdin()).ok());
        let line = self.editor.readline("(acctrace) ");
        remember(None);
        if let Some(path) = &self.history {
            let _ = self.editor.append_history(path);
        }
        match line {
            Ok(line) if line.trim().is_empty() => Input::Line(self.repeated.clone()),
            Ok(line) => {
                self.repeated = repetition(&line).unwrap_or_default().into();
                Input::Line(line)
            }
            Err(ReadlineError::Interrupted) => Input::Interrupted,
            Err(_) => Input::End,
        }
    }
}

/// `None` where that would leave root's files in another user's home, as under `sudo -E`.
fn history_file() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("acctrace");
    let owner = folder.ancestors().find_map(|path| fs::metadata(path).ok())?.uid();
    (owner == nix::unistd::geteuid().as_raw() && fs::create_dir_all(&folder).is_ok())
        .then(|| folder.join("history"))
}

/// Leaves the key its usual meaning on an empty line.
struct ClearLine;

impl ConditionalEventHandler for ClearLine {
    fn handle(
        &self,
        _: &Event,
        _: RepeatCount,
        _: bool,
        context: &EventContext<'_>,
    ) -> Option<Cmd> {
        (!context.line().is_empty()).then_some(Cmd::Kill(Movement::WholeBuffer))
    }
}

struct CommandNames;

impl Completer for CommandNames {
    type Candidate = &'static str;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<&'static str>)> {
        let typed = line[..cursor].trim_start();
        let names = match typed.starts_with("handoff ") {
            true => handoff::COMPLETIONS.into_iter().filter(|it| it.starts_with(typed)).collect(),
            false => completions(typed),
        };
        Ok((cursor - typed.len(), names))
    }
}

impl Hinter for CommandNames {
    type Hint = String;
}
impl Highlighter for CommandNames {}
impl Validator for CommandNames {}
impl Helper for CommandNames {}
