//! Reads commands, on a thread of its own so that a stop can end while it waits.

use std::{
    env, fs,
    io::{self, BufRead as _, IsTerminal as _, Read as _},
    path::PathBuf,
    sync::Mutex,
    thread,
};

use acctrace_debugger::commands::completions;
use crossbeam_channel::{Receiver, Sender};
use nix::{
    sys::termios::{SetArg, Termios, tcgetattr, tcsetattr},
    unistd::{getpgrp, tcgetpgrp},
};
use rustyline::{
    Cmd, CompletionType, Config, Context, Editor, Helper, KeyEvent, completion::Completer,
    config::Behavior, error::ReadlineError, highlight::Highlighter, hint::Hinter,
    history::FileHistory, validate::Validator,
};

const MAX_LINE_BYTES: u64 = 64 << 10;

/// The terminal's settings, while the editor has changed them.
static COOKED: Mutex<Option<Termios>> = Mutex::new(None);

pub(crate) enum Input {
    Line(String),
    Interrupted,
    End,
}

/// Nothing is read before a line is asked for: the input may be the command's as well.
pub(crate) struct Prompt {
    ask: Sender<()>,
    pub(crate) answers: Receiver<Input>,
    asked: bool,
}

impl Prompt {
    pub(crate) fn start() -> io::Result<Self> {
        let (ask, asked) = crossbeam_channel::bounded(1);
        let (answer, answers) = crossbeam_channel::bounded(1);
        thread::Builder::new().name("prompt".into()).spawn(move || {
            let mut editor = None;
            for () in asked {
                if editor.is_none() && is_interactive() {
                    editor = LineEditor::new().ok();
                }
                let _ = answer.send(editor.as_mut().map_or_else(read_plain_line, LineEditor::read));
            }
        })?;
        Ok(Self { ask, answers, asked: false })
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
        restore_terminal();
    }
}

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

fn read_plain_line() -> Input {
    let mut line = Vec::new();
    match io::stdin().lock().take(MAX_LINE_BYTES).read_until(b'\n', &mut line) {
        Ok(1..) => {
            Input::Line(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').into())
        }
        _ => Input::End,
    }
}

struct LineEditor {
    editor: Editor<CommandNames, FileHistory>,
    history: Option<PathBuf>,
}

impl LineEditor {
    fn new() -> rustyline::Result<Self> {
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
        let history = history_file();
        if let Some(path) = &history {
            let _ = editor.load_history(path);
        }
        Ok(Self { editor, history })
    }

    fn read(&mut self) -> Input {
        let remember = |settings| drop(COOKED.lock().map(|mut saved| *saved = settings));
        remember(tcgetattr(io::stdin()).ok());
        let line = self.editor.readline("(acctrace) ");
        remember(None);
        if let Some(path) = &self.history {
            let _ = self.editor.append_history(path);
        }
        match line {
            Ok(line) => Input::Line(line),
            Err(ReadlineError::Interrupted) => Input::Interrupted,
            Err(_) => Input::End,
        }
    }
}

/// `None` where that would leave root's files in another user's home, as under `sudo -E`.
fn history_file() -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt as _;
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let folder = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("acctrace");
    let owner = folder.ancestors().find_map(|path| fs::metadata(path).ok())?.uid();
    (owner == nix::unistd::geteuid().as_raw() && fs::create_dir_all(&folder).is_ok())
        .then(|| folder.join("history"))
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
        Ok((cursor - typed.len(), completions(typed)))
    }
}

impl Hinter for CommandNames {
    type Hint = String;
}
impl Highlighter for CommandNames {}
impl Validator for CommandNames {}
impl Helper for CommandNames {}
