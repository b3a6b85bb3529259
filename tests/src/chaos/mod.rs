//! Seeded rounds that kill, stop or starve a part of acctrace while it works on a target that
//! checks itself. A seed fixes the session, the victim, the blow and its time, but not the races.

mod blow;
mod round;
mod script;
mod session;

use std::{
    fs,
    os::unix::process::ExitStatusExt as _,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    thread,
};

use nix::{
    sys::{
        prctl::set_child_subreaper,
        signal::Signal,
        wait::{Id, WaitPidFlag, WaitStatus, waitid, waitpid},
    },
    unistd::Pid,
};

use self::{round::Probes, session::Session};
pub use self::{
    round::{Blow, Round},
    script::{Phase, Victim},
};
use crate::{Daemon, Job, Mock, Runtime, acctrace_at, processes::children_of, wait_until};

/// A process can have only one, since it takes all its other children for leftovers.
pub struct Arena {
    target: Job,
    daemon: Daemon,
    mock: Mock,
    /// All that acctrace may write to.
    scratch: PathBuf,
}

impl Arena {
    pub fn new(binary: &Path) -> Self {
        set_child_subreaper(true).unwrap();
        let (mut daemon, mock) = (Daemon::of_binary(binary), Mock::beside(binary));
        daemon.job = mock.build("chaos/target", Runtime::CudaStandIn, "-O1");
        daemon.wrapper = vec![format!("ACCTRACE_PLUGINS={}", mock.plugins.display())];
        daemon.configure("");
        let scratch = mock.workshop.path("scratch");
        fs::create_dir(&scratch).unwrap();
        let mut target = Command::new(&daemon.job);
        target.arg(mock.workshop.cuda_stand_in_linked("libcuda.so.2", &[]));
        target.arg(mock.arguments("")[0]).env("STAND_IN_OPAQUE", "1");
        Self { target: Job::start(&mut target), daemon, mock, scratch }
    }

    /// Panics at any harm or leftover. Returns who was struck: acctrace stands in for one that
    /// was not there.
    pub fn play(&mut self, round: &Round) -> Victim {
        let has_daemon = round.probes == Probes::OfDaemon;
        if has_daemon {
            self.daemon.start();
        }
        let mut session = Session::start(&mut self.command(round));
        for (_, step) in &round.script.steps[..round.step] {
            session.begin(*step);
            session.complete(*step);
        }
        round.exec.inspect(|line| self.target.send(line));
        session.begin(round.script.steps[round.step].1);
        thread::sleep(round.delay);

        let daemon = (round.victim == Victim::Daemon).then(|| self.daemon.pid());
        let found = daemon.or(session.find(round.victim)).map(|pid| (round.victim, pid));
        let (victim, pid) = found.unwrap_or((Victim::Acctrace, session.acctrace.pid()));
        round.blow.deal(pid, round.length);
        let mut exec = round.exec;
        if round.blow == Blow::Freeze {
            self.await_progress(exec.take());
            // acctrace may have ended a helper, and its pid may be another's.
            if victim != Victim::Helper {
                Blow::Kill.deal(pid, round.length);
            }
        } else if round.blow.may_be_fatal() {
            // The others are to find out by themselves.
            thread::sleep(round.length);
        }

        let is_starved = matches!(round.blow, Blow::StarveOfDescriptors | Blow::StarveOfMemory);
        let ended = session.end();
        if !(is_starved && victim == Victim::Acctrace) {
            assert_has_not_crashed(ended.status);
        }
        // A warden or a helper panics on acctrace's standard error.
        assert!(is_starved || !ended.stderr.contains("panicked"), "{}", ended.stderr);
        if has_daemon {
            let status = self.daemon.end_by(Signal::SIGTERM);
            if !(is_starved && victim == Victim::Daemon) {
                assert_has_not_crashed(status);
            }
        }
        self.assert_no_process_is_left();
        self.await_progress(exec);
        self.assert_target_is_as_before(victim == Victim::Warden && round.blow.may_be_fatal());
        self.assert_no_file_is_left();
        victim
    }

    fn command(&self, round: &Round) -> Command {
        let words = Vec::from_iter(round.script.arguments.split(' '));
        let mut command = acctrace_at(&self.daemon.binary, &words);
        command.args([&self.target.id(), "--json"]).current_dir(&self.scratch);
        command.env("ACCTRACE_PLUGINS", &self.mock.plugins).env("RUST_BACKTRACE", "0");
        command.env("HOME", &self.scratch).env("TMPDIR", &self.scratch);
        match round.probes {
            Probes::Own => &mut command,
            Probes::OfDaemon => command.env("ACCTRACE_SOCKET", self.daemon.path("socket")),
            Probes::Breakpoints => command.env("ACCTRACE_NO_BPF", "1"),
        };
        command
    }

    fn await_progress(&mut self, exec: Option<&str>) {
        exec.inspect(|_| drop(self.target.expect("ready")));
        self.target.send("ping");
        self.target.expect("pong");
    }

    fn assert_no_process_is_left(&self) {
        wait_until("acctrace's processes have ended", || {
            let mut orphans = children_of(std::process::id());
            orphans.retain(|pid| *pid != self.target.pid());
            for orphan in &orphans {
                let _ = waitpid(Pid::from_raw(*orphan as i32), Some(WaitPidFlag::WNOHANG));
            }
            orphans.is_empty()
        });
    }

    fn assert_target_is_as_before(&mut self, may_be_interrupted: bool) {
        assert!(!self.target.is_traced());
        let job_control = WaitPidFlag::WSTOPPED | WaitPidFlag::WCONTINUED | WaitPidFlag::WNOHANG;
        assert_eq!(waitid(Id::Pid(self.target.nix_pid()), job_control), Ok(WaitStatus::StillAlive));
        // The kernel removes a dead process's probes a moment later.
        wait_until("the target's code is that of its files", || {
            self.target.send("check");
            let answer = self.target.expect("checked");
            assert!(may_be_interrupted || answer.starts_with("checked 0 "), "EINTR: {answer}");
            !answer.contains('/')
        });
    }

    fn assert_no_file_is_left(&self) {
        // It was asked for, and has its name only if it is whole.
        let _ = fs::remove_file(self.scratch.join("kept"));
        let left = Vec::from_iter(fs::read_dir(&self.scratch).unwrap().flatten());
        assert!(left.is_empty(), "{left:?}");
    }
}

/// A panic aborts, so only a signal that the round sends may have ended it.
#[track_caller]
fn assert_has_not_crashed(status: ExitStatus) {
    let sent = [Signal::SIGKILL, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];
    assert!(
        status.signal().is_none_or(|it| sent.map(|each| each as i32).contains(&it)),
        "{status}"
    );
}
