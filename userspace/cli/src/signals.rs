//! Turns signals into an orderly detach.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use acctrace_debugger::Remote;
use crossbeam_channel::Receiver;
use nix::sys::{
    signal::{SigSet, Signal, raise},
    signalfd::{SfdFlags, SignalFd},
};

use crate::{prompt, sys, top};

static CTRL_C_HALTS: AtomicBool = AtomicBool::new(false);
static DETACH_WAITS: AtomicBool = AtomicBool::new(false);
static ASKED_TO_END: AtomicBool = AtomicBool::new(false);
static KEYS_ARE_LENT: AtomicBool = AtomicBool::new(false);

/// Until it is dropped, the terminal's Ctrl-C, Ctrl-\ and Ctrl-Z are meant for another debugger.
pub(crate) struct LentKeys;

impl LentKeys {
    pub(crate) fn begin() -> Self {
        KEYS_ARE_LENT.store(true, Relaxed);
        Self
    }
}

impl Drop for LentKeys {
    fn drop(&mut self) {
        KEYS_ARE_LENT.store(false, Relaxed);
    }
}

/// Has the terminal's next Ctrl-C lead to the prompt instead.
pub(crate) fn let_ctrl_c_halt(halts: bool) {
    CTRL_C_HALTS.store(halts, Relaxed);
}

/// Has a request to end leave the main thread some time to take its leave of a device first.
pub(crate) fn let_detach_wait(waits: bool) {
    DETACH_WAITS.store(waits, Relaxed);
}

fn wait_for_leave() {
    let deadline = Instant::now() + Duration::from_secs(3);
    while DETACH_WAITS.load(Relaxed) && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
}

pub(crate) fn was_asked_to_end() -> bool {
    ASKED_TO_END.load(Relaxed)
}

/// A request to end.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Interruption {
    pub(crate) signal: u8,
    /// The terminal sends its signals to the command as well.
    pub(crate) from_terminal: bool,
    /// It only asks for a stop.
    pub(crate) only_halts: bool,
}

/// Signals that wait for `serve`.
pub(crate) struct BlockedSignals(SignalFd);

impl BlockedSignals {
    /// Must come before the first thread starts, which inherits the mask.
    pub(crate) fn block() -> nix::Result<Self> {
        let mut served =
            SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGQUIT, Signal::SIGTSTP]);
        // The last two would suspend acctrace, maybe at a stop, when it is in the background.
        (served | Signal::SIGHUP | Signal::SIGTTIN | Signal::SIGTTOU).thread_block()?;
        // Under nohup it stays blocked and unserved.
        if !sys::reset_signal(Signal::SIGHUP) {
            served.add(Signal::SIGHUP);
        }
        SignalFd::with_flags(&served, SfdFlags::SFD_CLOEXEC).map(Self)
    }

    /// Detaches from this thread, since the main one may be stuck writing to a full pipe.
    pub(crate) fn serve(self, remote: Option<Remote>) -> io::Result<Receiver<Interruption>> {
        let (send, interruptions) = crossbeam_channel::bounded(1);
        thread::Builder::new().name("signals".into()).spawn(move || {
            while let Ok(Some(info)) = self.0.read_signal() {
                let from_terminal = info.ssi_code == libc::SI_KERNEL;
                let is_key = from_terminal && info.ssi_signo != Signal::SIGHUP as u32;
                if is_key && KEYS_ARE_LENT.load(Relaxed) {
                    continue;
                }
                if info.ssi_signo == Signal::SIGTSTP as u32 {
                    let screen = top::lend_screen();
                    // Suspending at a stop would also suspend its time limit.
                    let suspend = move || {
                        let _ = raise(Signal::SIGSTOP);
                        drop(screen);
                    };
                    match &remote {
                        Some(remote) => remote.when_idle(suspend),
                        None => suspend(),
                    }
                    continue;
                }
                let signal = info.ssi_signo as u8;
                let only_halts = from_terminal
                    && signal == Signal::SIGINT as u8
                    && CTRL_C_HALTS.swap(false, Relaxed);
                let queued = send.try_send(Interruption { signal, from_terminal, only_halts });
                if only_halts {
                    continue;
                }
                ASKED_TO_END.store(true, Relaxed);
                wait_for_leave();
                remote.iter().for_each(Remote::detach);
                if queued.is_err_and(|error| error.is_full()) {
                    die_unless_read(&send);
                }
            }
        })?;
        Ok(interruptions)
    }
}

/// A second signal ends acctrace if the main thread still has not taken the first.
fn die_unless_read(interruptions: &crossbeam_channel::Sender<Interruption>) {
    thread::sleep(Duration::from_millis(500));
    if interruptions.is_full() {
        prompt::restore_terminal();
        top::restore_screen();
        let _ = raise(Signal::SIGKILL);
    }
}
