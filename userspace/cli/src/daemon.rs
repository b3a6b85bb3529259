//! `acctrace daemon`.

use std::{
    io::{self, Write as _},
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs as _},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use acctrace_agent::daemon::{self, Config, News, Options};
use acctrace_model::text::Safe;

use crate::{
    backends::{self, APIS, BACKENDS},
    keeper,
    own_command::own_command,
    printer::status,
    scope::check_proc,
    socket, warden,
    watch::raise_descriptor_limit,
};

const USUAL_CONFIG: &str = "/etc/acctrace/daemon.toml";
/// A snapshot takes milliseconds. This is for one that goes wrong.
const MAX_STOP: &str = "--max-stop=5s";

#[derive(clap::Args)]
pub(crate) struct Daemon {
    /// Read settings and rules from this file, and again on SIGHUP [default: /etc/acctrace/daemon.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Keep histories and snapshots in this folder
    #[arg(long, value_name = "DIR", default_value = "/var/lib/acctrace")]
    state_dir: PathBuf,
    /// Serve /metrics and /healthz here: HOST:PORT, PORT for loopback, or :PORT for all addresses
    #[arg(long, value_name = "ADDR", value_parser = address)]
    metrics: Option<SocketAddr>,
    /// Only check the config file
    #[arg(long)]
    check: bool,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let everywhere = || {
        let has_v6 = std::net::UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)).is_ok();
        let host = if has_v6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        Some(SocketAddr::new(host, text.strip_prefix(':')?.parse().ok()?))
    };
    let on_loopback = text.parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    let found = on_loopback.or_else(everywhere).or_else(|| text.to_socket_addrs().ok()?.next());
    found.ok_or("give an address, as in 127.0.0.1:9464, 9464 or :9464")
}

pub(crate) fn run(Daemon { config, state_dir, metrics, check }: Daemon) -> anyhow::Result<u8> {
    let read_config = move || match &config {
        None if !check && !Path::new(USUAL_CONFIG).exists() => Ok(Config::default()),
        named => Config::read(named.as_deref().unwrap_or(USUAL_CONFIG.as_ref())),
    };
    if check {
        read_config()?;
        status!("the config is good");
        return Ok(0);
    }
    check_proc()?;
    backends::warn_of_skipped_plugins();
    raise_descriptor_limit();
    let state_dir = std::path::absolute(&state_dir).unwrap_or(state_dir);
    let mut options = Options::new((&APIS, &BACKENDS), socket::path()?.into(), state_dir);
    (options.read_config, options.metrics) = (Box::new(read_config), metrics);
    (options.tell, options.take_snapshot) = (Box::new(tell), Box::new(take_snapshot));
    options.before_leaving = Box::new(|probed| keeper::start_if_needed(probed.into_iter()));
    options.start_warden = || warden::start_process().ok();
    daemon::run(options)?;
    Ok(0)
}

fn tell(news: News) {
    match news {
        News::Status(text) => status!("{}", Safe(&text)),
        News::Warning(text) => status!("warning: {}", Safe(&text)),
        News::Rule(firing) => {
            let line = serde_json::to_string(&firing).unwrap_or_default();
            let _ = writeln!(io::stdout(), "{line}");
        }
        _ => {}
    }
}

/// In a process of its own, so that a target's debug information cannot swell or end the daemon.
fn take_snapshot(pid: u32, file: &Path) -> Result<(), String> {
    let mut command = own_command();
    command.args(["snapshot", &pid.to_string(), MAX_STOP, "-o"]).arg(file).stdin(Stdio::null());
    output_of(command.env_remove("DEBUGINFOD_URLS").env_remove("NOTIFY_SOCKET")).map(drop)
}

/// The standard output of another acctrace, or its error.
pub(crate) fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot start a process: {error}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let printed = String::from_utf8_lossy(&output.stderr);
    let error = printed.lines().find_map(|line| line.strip_prefix("acctrace: error: "));
    Err(error.map_or_else(|| format!("it ended with {}", output.status), Into::into))
}
