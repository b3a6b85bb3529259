//! Whether ptrace breakpoints could stand in for BPF.

use acctrace_ptrace::{Owner, Traps};

use super::{Check, Health};
use crate::{child::Child, fallback::COST, warden};

/// It forks, so it must come before any thread is started.
pub(super) fn check() -> Check {
    let targets =
        match acctrace_ptrace::yama_level() == 1 && !nix::unistd::Uid::effective().is_root() {
            true => "'-- COMMAND' (Yama forbids -p)",
            false => "'-p PID' or '-- COMMAND'",
        };
    match follow_a_child() {
        Ok(()) => Check::ok(
            "fallback",
            format!("without BPF, ptrace breakpoints serve {targets}, at {COST} a call"),
        ),
        Err(error) => Check::lack(
            "fallback",
            Health::Note,
            format!("ptrace breakpoints cannot stand in for BPF: {error}"),
            "sudo sysctl kernel.yama.ptrace_scope=1 (in a container: docker run --cap-add SYS_PTRACE)",
        ),
    }
}

/// The child is never started, and exits when it is dropped.
fn follow_a_child() -> anyhow::Result<()> {
    let (child, warden) =
        (Child::prepare(&"true".into(), &[], &Default::default())?, warden::start_process()?);
    let followed = warden.plant(child.pid(), Owner::Probes, Traps::default());
    warden.dismiss();
    Ok(followed.map(drop)?)
}
