//! Takes the terminal over, and gives it back however acctrace ends or is suspended.
//!
//! Ctrl-C and Ctrl-Z stay signals, so they reach a command as they would without acctrace.

use std::{
    env,
    fs::File,
    io::{self, Read as _, Write as _},
    os::{fd::AsFd as _, unix::fs::OpenOptionsExt as _},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use acctrace_model::sync::lock;
use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::termios::{
        InputFlags, LocalFlags, SetArg, SpecialCharacterIndices, Termios, tcgetattr, tcsetattr,
    },
    unistd::{getpgrp, tcgetpgrp},
};
use ratatui::{
    backend::{Backend as _, CrosstermBackend},
    buffer::Buffer,
    crossterm::terminal::window_size,
    layout::Rect,
    widgets::Widget,
};

/// The alternate screen, cleared, with no cursor and no wrapping.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[0m\x1b[2J";
const CLEAR: &[u8] = b"\x1b[2J";
const LEAVE: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";
/// A stalled terminal must not keep a signal from being served.
const PATIENCE_MS: u16 = 250;

/// The terminal and its own settings, while it is taken. Locked while a frame is written.
static TAKEN: Mutex<Option<(Arc<File>, Termios)>> = Mutex::new(None);
static LOANS: AtomicUsize = AtomicUsize::new(0);

/// Whether standard output is this job's terminal, and one that can place its cursor.
pub(super) fn is_available() -> bool {
    tcgetpgrp(io::stdout()).is_ok() && env::var_os("TERM").is_none_or(|term| term != "dumb")
}

fn is_foreground(terminal: &File) -> bool {
    tcgetpgrp(terminal) == Ok(getpgrp())
}

/// Does nothing unless the live view is up. Any thread may call it.
pub(crate) fn restore_screen() {
    let taken = (0..PATIENCE_MS).find_map(|_| {
        let guard = TAKEN.try_lock().inspect_err(|_| thread::sleep(Duration::from_millis(1)));
        guard.ok().map(|mut taken| taken.take())
    });
    if let Some((terminal, settings)) = taken.flatten() {
        // A shell that has taken the terminal back has put in settings of its own.
        if is_foreground(&terminal) {
            let _ = tcsetattr(&*terminal, SetArg::TCSANOW, &settings);
        }
        let _ = poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::POLLOUT)], PATIENCE_MS);
        let _ = (&*terminal).write_all(LEAVE);
    }
}

/// Restores the terminal, and keeps the live view off it until the result is dropped.
pub(crate) fn lend_screen() -> impl Send {
    struct Loan;
    impl Drop for Loan {
        fn drop(&mut self) {
            LOANS.fetch_sub(1, SeqCst);
        }
    }
    LOANS.fetch_add(1, SeqCst);
    restore_screen();
    Loan
}

pub(super) fn size() -> Rect {
    match window_size() {
        Ok(size) if size.columns > 0 && size.rows > 0 => Rect::new(0, 0, size.columns, size.rows),
        // A serial console does not say.
        _ => Rect::new(0, 0, 80, 24),
    }
}

pub(super) struct Screen {
    /// Never blocks.
    terminal: Arc<File>,
    shown: Buffer,
}

impl Screen {
    pub(super) fn open() -> io::Result<Self> {
        let mut options = File::options();
        let terminal =
            options.read(true).write(true).custom_flags(libc::O_NONBLOCK).open("/dev/tty")?;
        Ok(Self { terminal: Arc::new(terminal), shown: Buffer::default() })
    }

    /// What has been typed since the last call.
    pub(super) fn typed(&self) -> Vec<u8> {
        let mut bytes = vec![0; 1024];
        let length = is_foreground(&self.terminal).then(|| (&*self.terminal).read(&mut bytes));
        bytes.truncate(length.and_then(Result::ok).unwrap_or(0));
        bytes
    }

    /// Has the next frame written whole.
    pub(super) fn forget(&mut self) {
        self.shown = Buffer::default();
    }

    /// Draws if there is news, or if the terminal was resized or has come back to this job.
    pub(super) fn draw(&mut self, view: impl Widget, has_news: bool) -> io::Result<()> {
        let (area, mut bytes) = (size(), Vec::new());
        let is_ours = || LOANS.load(SeqCst) == 0 && is_foreground(&self.terminal);
        if !is_ours() {
            self.forget();
            return Ok(());
        }
        let mut settings = tcgetattr(&*self.terminal)?;
        // After SIGSTOP, which nothing can prepare for, the shell has reset the terminal.
        let is_set_up =
            lock(&TAKEN).is_some() && !settings.local_flags.contains(LocalFlags::ICANON);
        if is_set_up && !has_news && area == self.shown.area {
            return Ok(());
        }
        if !is_set_up || area != self.shown.area {
            bytes.extend(if is_set_up { CLEAR } else { ENTER });
            self.shown = Buffer::empty(area);
        }
        let mut frame = Buffer::empty(area);
        view.render(area, &mut frame);
        CrosstermBackend::new(&mut bytes).draw(self.shown.diff(&frame).into_iter())?;
        self.shown = frame;

        // Only now, so that a panic in the drawing can still restore the terminal.
        let mut taken = lock(&TAKEN);
        if !is_ours() || (is_set_up && taken.is_none()) {
            return Ok(());
        }
        if !is_set_up {
            taken.get_or_insert_with(|| (self.terminal.clone(), settings.clone()));
            settings.local_flags.remove(LocalFlags::ICANON | LocalFlags::ECHO);
            settings.input_flags.remove(InputFlags::IXON);
            settings.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
            tcsetattr(&*self.terminal, SetArg::TCSANOW, &settings)?;
        }
        io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore_screen();
    }
}
