//! Deals a blow to a process that the round has started.

use std::{
    process::Command,
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::round::Blow;
use crate::CommandExt as _;

impl Blow {
    /// The victim may have ended by itself.
    pub(super) fn deal(self, victim: u32, length: Duration) {
        let send = |signal: Signal| _ = kill(Pid::from_raw(victim as i32), signal);
        let run = |words: &str| {
            let mut words = words.split(' ');
            let mut command = Command::new(words.next().unwrap());
            let run = command.args(words).arg(victim.to_string()).env("LC_ALL", "C").run();
            // The victim or one of its threads may be gone.
            let is_gone = run.stderr.contains("No such");
            assert!(run.status.success() || is_gone, "{}", run.stderr);
        };
        match self {
            Self::Kill => send(Signal::SIGKILL),
            Self::Signal(signal) => send(signal),
            Self::Freeze => send(Signal::SIGSTOP),
            Self::Pause(then) => {
                send(Signal::SIGSTOP);
                thread::sleep(length);
                send(then);
            }
            Self::StarveOfTime => {
                run("chrt --all-tasks --idle --pid 0");
                occupy_processors(length);
                run("chrt --all-tasks --other --pid 0");
            }
            // What it has, it keeps. It gets no more.
            Self::StarveOfDescriptors => run("prlimit --nofile=3 --core=0 --pid"),
            Self::StarveOfMemory => run("prlimit --as=0 --core=0 --pid"),
        }
    }

    pub(super) fn may_be_fatal(self) -> bool {
        !matches!(self, Self::Pause(Signal::SIGCONT) | Self::StarveOfTime)
    }
}

fn occupy_processors(length: Duration) {
    let until = Instant::now() + length;
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| while Instant::now() < until {});
        }
    });
}
