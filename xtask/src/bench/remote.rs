//! All backtraces of 200 threads in gdb and lldb, through acctrace and through their own servers.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use acctrace_tests::{
    CommandExt as _, Running, Runtime, Service, Workshop, acctrace_at, device_code::LLVM,
};

use super::{Paired, Row};

const THREADS: usize = 200;
const ROUNDS: usize = 11;

#[derive(Clone, Copy)]
enum Client {
    Gdb,
    Lldb,
}

struct Bench<'a> {
    binary: &'a Path,
    program: &'a Path,
    pid: String,
}

pub(super) fn rows(binary: &Path) -> [Row; 2] {
    let workshop = Workshop::default();
    let program = workshop.program("parked", Runtime::None);
    let service = Service::start(&program, &[&THREADS.to_string()]);
    let bench = Bench { binary, program: &program, pid: service.pid().to_string() };
    let rows = [(Client::Gdb, "gdb", "gdbserver"), (Client::Lldb, "lldb", "lldb-server")].map(
        |(client, name, peer)| {
            let times = Paired::measure(ROUNDS, || {
                (bench.time(client, || bench.ours()), bench.time(client, || bench.theirs(client)))
            });
            Row {
                case: format!("attach, connect {name}, all backtraces and detach"),
                ours: format!("{:.0} ms", times.ours),
                peer: format!("{peer}: {:.0} ms", times.peer),
                result: format!("{:.2}×", times.ratio),
                target: "at most 1×".into(),
                met: times.ratio <= 1.0,
            }
        },
    );
    service.assert_unharmed();
    rows
}

impl Bench<'_> {
    /// With its address.
    fn ours(&self) -> (Running, String) {
        let mut server =
            acctrace_at(self.binary, &["attach", &self.pid, "--json", "--serve", "0"]).start();
        let address = server.expect_record("serving")["host"].as_str().unwrap().into();
        (server, address)
    }

    fn theirs(&self, client: Client) -> (Running, String) {
        let (server, port) = match client {
            Client::Gdb => {
                let mut server = Command::new("gdbserver")
                    .args(["--once", "--attach", "127.0.0.1:0", &self.pid])
                    .start();
                let line = server.expect_status("Listening on port");
                (server, line.rsplit(' ').next().unwrap().to_owned())
            }
            Client::Lldb => {
                let free =
                    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
                let mut command = Command::new(format!("lldb-server-{LLVM}"));
                let server =
                    command.args(["gdbserver", &free.to_string(), "--attach", &self.pid]).start();
                // It prints nothing once it listens, and takes only one connection.
                let listening = format!("0100007F:{:04X} 00000000:0000 0A", free.port());
                while !std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&listening) {
                    std::thread::sleep(Duration::from_millis(1));
                }
                (server, free.port().to_string())
            }
        };
        (server, format!("127.0.0.1:{port}"))
    }

    /// In milliseconds, from the server's start to the client's end.
    fn time(&self, client: Client, serve: impl FnOnce() -> (Running, String)) -> f64 {
        let started = Instant::now();
        let (mut server, address) = serve();
        let (program, options, flag, connect, all) = match client {
            Client::Gdb => (
                "gdb".into(),
                &["-nx", "-batch", "-iex", "set sysroot /"][..],
                "-ex",
                "target remote ",
                "thread apply all bt",
            ),
            Client::Lldb => (
                format!("lldb-{LLVM}"),
                &["-x", "-b"][..],
                "-o",
                "process connect --plugin gdb-remote connect://",
                "bt all",
            ),
        };
        let mut command = Command::new(program);
        command.args(options).args([
            flag,
            &format!("{connect}{address}"),
            flag,
            all,
            flag,
            "detach",
        ]);
        let output =
            command.arg(self.program).env_remove("DEBUGINFOD_URLS").run().with_status(0).stdout;
        let milliseconds = started.elapsed().as_secs_f64() * 1e3;
        assert!(output.matches("serve_requests").count() >= THREADS - 1, "{output}");
        server.finish();
        milliseconds
    }
}
