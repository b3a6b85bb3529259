//! The files in `deploy`, and the daemon under the tools that operators have.

mod kubernetes;
mod otlp;
mod prometheus;
mod systemd;

use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    process::Command,
};

fn deployed(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(name)
}

fn tool(path: &str) -> Command {
    Command::new(acctrace_tests::fleet_folder().join(path))
}

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// The value of a setting of the unit.
fn unit_setting(name: &str) -> String {
    let unit = std::fs::read_to_string(deployed("acctrace.service")).unwrap();
    unit.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap().into()
}

/// Those of the unit, without `CAP_`.
fn capabilities() -> Vec<String> {
    unit_setting("CapabilityBoundingSet").split(' ').map(|it| it["CAP_".len()..].into()).collect()
}
