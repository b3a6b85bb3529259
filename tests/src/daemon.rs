//! A daemon that watches only the programs of its own test, and jobs for it to watch.

use std::{
    fs,
    io::{Read as _, Write as _},
    net::TcpStream,
    ops::{Deref, DerefMut},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{CommandExt as _, Running, Runtime, Workshop, acctrace_at, binary, wait_until};

/// Well within the daemon's limit on requests.
const POLL_PERIOD: Duration = Duration::from_millis(60);

pub struct Daemon {
    running: Option<Running>,
    pub binary: PathBuf,
    /// The words before the daemon's command line.
    pub wrapper: Vec<String>,
    /// The address of its metrics.
    pub metrics: String,
    pub job: PathBuf,
    pub workshop: Workshop,
}

/// `programs/daemon/job.c`, or another program that says `ready` and answers with `done`.
pub struct Job(pub Running);

impl Job {
    pub fn start(command: &mut Command) -> Self {
        let mut running = command.start();
        running.expect("ready");
        Self(running)
    }

    #[track_caller]
    pub fn perform(&mut self, lines: &[&str]) {
        for line in lines {
            self.send(line);
            self.expect("done");
        }
    }

    pub fn has_probe(&mut self) -> bool {
        self.send("probe");
        let has = self.expect("probe ") == "probe yes";
        self.expect("done");
        has
    }

    pub fn id(&self) -> String {
        self.pid().to_string()
    }
}

impl Default for Daemon {
    fn default() -> Self {
        Self::of_binary(&binary())
    }
}

impl Daemon {
    /// It is not started yet.
    pub fn of_binary(binary: &Path) -> Self {
        let workshop = Workshop::default();
        let job = workshop.program_with("daemon/job", Runtime::CudaStandIn, &["-no-pie"]);
        let (running, wrapper, metrics) = Default::default();
        Self { running, binary: binary.into(), wrapper, metrics, job, workshop }
    }

    pub fn started(config: &str) -> Self {
        let mut daemon = Self::default();
        daemon.configure(config);
        daemon.start();
        daemon
    }

    /// `config` goes on the table for `job`, and may begin others. Other processes are excluded.
    pub fn configure(&self, config: &str) {
        let level = if config.starts_with("watch") { "" } else { "watch = 'full'" };
        let text =
            format!("watch = 'off'\n[[process]]\nname = {:?}\n{level}\n{config}\n", self.job);
        fs::write(self.path("daemon.toml"), text).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.workshop.path(name)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new("env");
        command.args(&self.wrapper).arg(&self.binary).args(["daemon", "--metrics=0"]);
        for (option, name) in
            [("--socket", "socket"), ("--state-dir", "state"), ("--config", "daemon.toml")]
        {
            command.arg(option).arg(self.path(name));
        }
        command
    }

    pub fn start(&mut self) {
        let mut running = self.command().start();
        let ready = running.expect_status("the daemon is ready");
        self.metrics = ready.split("//").nth(1).unwrap().trim_end_matches("/metrics").into();
        self.running = Some(running);
    }

    pub fn end_by(&mut self, signal: Signal) -> std::process::ExitStatus {
        self.signal(signal);
        self.wait()
    }

    pub fn reload(&mut self, config: &str) {
        self.configure(config);
        self.signal(Signal::SIGHUP);
        self.expect_status("the new config is in force");
    }

    /// Other users may not be able to reach the build folder.
    pub fn publish_binary(&mut self) {
        fs::copy(&self.binary, self.path("acctrace")).unwrap();
        self.binary = self.path("acctrace");
    }

    /// `acctrace`, with this daemon's socket.
    pub fn client(&self, arguments: &[&str]) -> Command {
        let mut command = acctrace_at(&self.binary, arguments);
        command.env("ACCTRACE_SOCKET", self.path("socket"));
        command
    }

    /// Returns once it has its probes.
    pub fn start_job(&self) -> Job {
        self.await_probes(Job::start(&mut Command::new(&self.job)))
    }

    pub fn await_probes(&self, job: Job) -> Job {
        wait_until("the job has probes", || {
            thread::sleep(POLL_PERIOD);
            let listed = self.ask(r#"{"protocol":1,"request":"processes"}"#);
            let mut processes = listed["reply"].as_array().into_iter().flatten();
            processes.any(|it| it["pid"] == job.pid() && it["has_probes"] == true)
        });
        job
    }

    /// One request on a connection of its own.
    pub fn ask(&self, request: &str) -> Value {
        let mut socket = std::os::unix::net::UnixStream::connect(self.path("socket")).unwrap();
        let _ = socket.write_all(format!("{request}\n").as_bytes());
        serde_json::Deserializer::from_reader(socket).into_iter().next().unwrap().unwrap()
    }

    #[track_caller]
    pub fn history_when(&self, pid: u32, holds: impl Fn(&Value) -> bool) -> Value {
        let (request, mut answer) =
            (format!(r#"{{"protocol":1,"request":"history","pid":{pid}}}"#), Value::Null);
        let waited = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            wait_until("the history is as expected", || {
                thread::sleep(POLL_PERIOD);
                answer = self.ask(&request);
                answer["reply"].is_object() && holds(&answer["reply"])
            })
        }));
        assert!(waited.is_ok(), "{answer}");
        answer["reply"].take()
    }

    /// The sum of the series that begin with `series`.
    pub fn metric(&self, series: &str) -> f64 {
        let text = http_get(&self.metrics, "/metrics").unwrap().1;
        let lines = text.lines().filter(|line| line.starts_with(series));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    /// Those of a folder of the state.
    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        fs::read_dir(self.path("state").join(folder))
            .unwrap()
            .map(|it| it.unwrap().path())
            .collect()
    }
}

/// The same command line and environment, run by a user with no privileges.
pub fn as_user(user: u32, command: &Command) -> Command {
    let mut wrapped = Command::new("setpriv");
    wrapped.args([format!("--reuid={user}"), format!("--regid={user}"), "--clear-groups".into()]);
    // The first program after the change of user is not dumpable.
    wrapped.arg("env").arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => wrapped.env(name, value),
            None => wrapped.env_remove(name),
        };
    }
    wrapped
}

/// The status and the body.
pub fn http_get(address: &str, path: &str) -> Option<(u16, String)> {
    let (mut socket, mut text) = (TcpStream::connect(address).ok()?, String::new());
    socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    socket.read_to_string(&mut text).ok()?;
    Some((text.split(' ').nth(1)?.parse().ok()?, text.split_once("\r\n\r\n")?.1.into()))
}

impl Deref for Daemon {
    type Target = Running;

    fn deref(&self) -> &Running {
        self.running.as_ref().unwrap()
    }
}

impl DerefMut for Daemon {
    fn deref_mut(&mut self) -> &mut Running {
        self.running.as_mut().unwrap()
    }
}

impl Deref for Job {
    type Target = Running;

    fn deref(&self) -> &Running {
        &self.0
    }
}

impl DerefMut for Job {
    fn deref_mut(&mut self) -> &mut Running {
        &mut self.0
    }
}
