//! Checks of the kernel and of acctrace's privileges.

use std::{fs, path::Path};

use acctrace_symbols::{CAP_SYS_PTRACE, Process};
use acctrace_tracer::{LinkKind, LoadWatcher, Mode, Plan, Probes, TracerError};

use super::{Check, Health};
use crate::{backends::BACKENDS, scope::check_proc};

const AS_ROOT: &str =
    "sudo acctrace doctor (in a container, also: docker run --privileged --pid=host)";
const NEWER_KERNEL: &str = "boot Linux 6.1 or later: sudo apt install linux-image-amd64 (Debian) or linux-generic-hwe-22.04 (Ubuntu 22.04)";

pub(super) fn checks() -> Vec<Check> {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut checks = vec![match Path::new("/sys/kernel/btf/vmlinux").exists() {
        true => Check::ok("kernel", format!("Linux {}, with BTF", release.trim())),
        false => Check::lack(
            "kernel",
            Health::Note,
            format!("Linux {} shows no BTF", release.trim()),
            NEWER_KERNEL,
        ),
    }];
    match Probes::load(&BACKENDS, Mode::Record { filtered: false }, true) {
        Ok((probes, ..)) => checks.extend([loaded(&probes), uprobes(&probes)]),
        Err(error) => checks.push(missing("bpf", &error)),
    }
    checks.push(match LoadWatcher::open() {
        Ok(_) => Check::ok("load detection", "perf events report library loads"),
        Err(error) => missing("load detection", &error),
    });
    checks.extend([ptrace(), namespace()]);
    checks
}

fn loaded(probes: &Probes) -> Check {
    let only_record =
        "the probes load, but only record; a stop at a launch takes ptrace breakpoints";
    match probes.can_hold() {
        true => Check::ok("bpf", "the probes load"),
        false => Check::lack("bpf", Health::Note, only_record, NEWER_KERNEL),
    }
}

fn missing(name: &'static str, error: &TracerError) -> Check {
    let (detail, fix) = match error {
        TracerError::NotPermitted(action) => (format!("not permitted to {action}"), AS_ROOT),
        TracerError::System { action, error } => {
            (format!("cannot {action}: {error}"), NEWER_KERNEL)
        }
        TracerError::Rejected { error, .. } => {
            (format!("the kernel refused the probes: {error}"), NEWER_KERNEL)
        }
        other => (other.to_string(), "reinstall acctrace"),
    };
    Check::lack(name, Health::Missing, detail, fix)
}

/// Places probes in this very process, and removes them.
fn uprobes(probes: &Probes) -> Check {
    let Some(plan) = fs::File::open(Plan::STANDARD_LOADER).ok().and_then(Plan::for_loader) else {
        let detail = format!("not tried: {} has no place to probe", Plan::STANDARD_LOADER);
        return Check::lack(
            "uprobes",
            Health::Note,
            detail,
            "sudo acctrace demo tries them another way",
        );
    };
    match (probes.attach(&plan, Some(std::process::id())), probes.link_kind()) {
        (Err(error), _) => missing("uprobes", &error),
        (Ok(_), LinkKind::Multi) => Check::ok("uprobes", "they attach, with uprobe_multi"),
        (Ok(_), LinkKind::PerfEvent) => Check::lack(
            "uprobes",
            Health::Note,
            "they attach one by one, so leaving takes a few seconds",
            "boot Linux 6.10 or later, which has a complete uprobe_multi",
        ),
    }
}

fn ptrace() -> Check {
    if acctrace_ptrace::yama_level() == 3 {
        let fix = "set kernel.yama.ptrace_scope=2 in /etc/sysctl.d, then reboot";
        return Check::lack("ptrace", Health::Missing, "Yama forbids it to everyone", fix);
    }
    let status = Process::own().status().ok();
    let capabilities = status.and_then(|status| status.mask("CapEff"));
    match capabilities.is_some_and(|set| set >> CAP_SYS_PTRACE & 1 != 0) {
        true => Check::ok("ptrace", "any user's process can be stopped"),
        false => Check::lack("ptrace", Health::Missing, "acctrace lacks CAP_SYS_PTRACE", AS_ROOT),
    }
}

fn namespace() -> Check {
    match (check_proc(), acctrace_tracer::is_in_initial_pid_namespace()) {
        (Err(_), _) => Check::lack(
            "pids",
            Health::Missing,
            "/proc belongs to another PID namespace",
            "mount -t proc proc /proc",
        ),
        (Ok(()), true) => Check::ok("pids", "every process on the host is visible"),
        (Ok(()), false) => Check::lack(
            "pids",
            Health::Note,
            "only processes in this PID namespace and those within it are seen",
            "run acctrace on the host, or with: docker run --pid=host",
        ),
    }
}
