//! The tiers of tests: what each needs, and a report that does not pass off a skip as a pass.

use std::path::Path;

use acctrace_tests::device_code::LLVM;
use anyhow::{Context as _, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::{ebpf, install, target_folder};

struct Tier {
    name: &'static str,
    /// A failure here means that the tier cannot run.
    prepare: fn(&Shell) -> Result<()>,
    run: fn(&Shell, &str) -> Result<()>,
}

const TIERS: &[Tier] = &[
    Tier { name: "unit", prepare: |_| Ok(()), run: unit },
    Tier {
        name: "bpf_object",
        prepare: |shell| ebpf::Toolchain::install(shell).map(drop),
        run: |shell, _| ebpf::rebuild(shell, &ebpf::Toolchain::install(shell)?, true),
    },
    Tier { name: "layout", prepare: |_| Ok(()), run: unprivileged },
    Tier { name: "report", prepare: crate::viewers::install, run: unprivileged },
    Tier { name: "parsers", prepare: crate::fuzz::install_tools, run: unprivileged },
    Tier { name: "device_code", prepare: install::device_compilers, run: unprivileged },
    Tier {
        name: "cuda_cores",
        prepare: |shell| {
            install::apt(shell, &["gdb"])?;
            install::device_compilers(shell).and_then(|()| install::cuda_gdb(shell))
        },
        run: unprivileged,
    },
    Tier {
        name: "symbols",
        prepare: |shell| {
            let llvm = ["clang", "llvm"].map(|name| format!("{name}-{LLVM}"));
            install::apt(shell, &["g++", "gdb", "dwz", "libc6-dbg", &llvm[0], &llvm[1]])
        },
        run: unprivileged,
    },
    Tier {
        name: "values",
        prepare: |shell| {
            let clang = ["clang-#", "libc++-#-dev", "libc++abi-#-dev"]
                .map(|name| name.replace('#', &LLVM.to_string()));
            install::apt(shell, &["g++", "gdb", "dwz", &clang[0], &clang[1], &clang[2]])
        },
        run: unprivileged,
    },
    Tier {
        name: "stand_in",
        prepare: |shell| prepare_end_to_end(shell, &["gdb", "tmux"]),
        run: end_to_end,
    },
    Tier {
        name: "debugger",
        prepare: |shell| {
            let tools = ["g++", "gdb", "libamdhip64-dev", "mount", "python3", "tmux", "util-linux"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::nvidia_drivers(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "device",
        prepare: |shell| {
            let tools = ["gdb", "mount", "python3-numpy", "python3-pyopencl", "tmux", "util-linux"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::device_compilers(shell)?;
            install::cuda_gdb(shell).and_then(|()| install::dbgapi(shell))
        },
        run: with_mock,
    },
    Tier {
        name: "handoff",
        prepare: |shell| {
            let tools = ["gdb", &format!("lldb-{LLVM}"), "mount", "tmux", "util-linux"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::cuda_gdb(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "remote",
        prepare: |shell| {
            let tools = ["gdb", &format!("lldb-{LLVM}"), "mount", "tmux", "util-linux"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::device_compilers(shell).and_then(|()| install::cuda_gdb(shell))?;
            install::dap_tools(shell)
        },
        run: with_mock,
    },
    Tier {
        name: "chaos",
        prepare: |shell| prepare_end_to_end(shell, crate::chaos::PACKAGES),
        run: |shell, tier| test_as_root(shell, tier, &crate::build_release_with_mock(shell)?),
    },
    Tier {
        name: "opencl",
        prepare: |shell| prepare_end_to_end(shell, install::POCL),
        run: end_to_end,
    },
    Tier {
        name: "dry_run",
        prepare: |shell| {
            prepare_end_to_end(shell, &[install::POCL, &["libamdhip64-dev"]].concat())?;
            install::nvidia_drivers(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "host_wide",
        prepare: |shell| prepare_end_to_end(shell, install::POCL),
        run: end_to_end,
    },
    Tier {
        name: "daemon",
        prepare: |shell| {
            let tools = ["gdb", "jq", "mount", "python3-pyopencl", "util-linux"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())
        },
        run: end_to_end,
    },
    Tier {
        name: "fleet",
        prepare: |shell| {
            prepare_end_to_end(shell, &["curl", "mount", "openssl", "systemd", "util-linux"])?;
            install::fleet_tools(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "discovery",
        prepare: |shell| {
            let tools = ["lld", "mold", "mount", "util-linux", "python3-pyopencl"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::nvidia_drivers(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "activity",
        prepare: |shell| {
            prepare_end_to_end(shell, &[install::POCL, &["libamdhip64-dev", "tmux"]].concat())?;
            install::nvidia_drivers(shell).and_then(|()| install::device_compilers(shell))
        },
        run: end_to_end,
    },
    Tier {
        name: "fallback",
        prepare: |shell| {
            let tools = ["libamdhip64-dev", "runsc", "util-linux"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::nvidia_drivers(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "workloads",
        prepare: |shell| {
            let tools = ["bpftrace", "mount", "util-linux"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::frameworks(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "python",
        prepare: |shell| {
            prepare_end_to_end(shell, &["gdb", "python3-dev", "util-linux"])?;
            crate::pythons::install(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "saved",
        prepare: |shell| {
            let tools = ["gdb", "jq", "lld", "lz4", "mount", "python3", "util-linux", "zstd"];
            prepare_end_to_end(shell, &tools)
        },
        run: end_to_end,
    },
    Tier {
        name: "hip",
        prepare: |shell| prepare_end_to_end(shell, &["libamdhip64-dev"]),
        run: end_to_end,
    },
    Tier {
        name: "amd",
        prepare: |shell| {
            let llvm = format!("llvm-{LLVM}");
            prepare_end_to_end(shell, &["g++", "gdb", "hipcc", "libamdhip64-dev", &llvm])?;
            install::dbgapi(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "nvidia",
        prepare: |shell| {
            prepare_end_to_end(shell, &["mount", "util-linux"])?;
            install::nvidia_driver(shell, acctrace_tests::OLDEST_NVIDIA_DRIVER, 12)?;
            install::nvidia_drivers(shell)
        },
        run: end_to_end,
    },
    Tier {
        name: "cuda_live",
        prepare: |shell| {
            prepare_end_to_end(shell, &["mount", "python3", "util-linux"])?;
            install::device_compilers(shell).and_then(|()| install::cuda_gdb(shell))
        },
        run: end_to_end,
    },
    Tier {
        name: "manual",
        prepare: |shell| {
            let lldb = format!("lldb-{LLVM}");
            let tools = [
                "gdb",
                "hostname",
                "iproute2",
                &lldb,
                "mount",
                "procps",
                "python3-pyopencl",
                "util-linux",
            ];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())?;
            install::device_compilers(shell).and_then(|()| install::cuda_gdb(shell))
        },
        run: |shell, tier| test_as_root(shell, tier, &crate::build_release(shell)?),
    },
    Tier {
        name: "packages",
        prepare: |shell| {
            let tools = ["man-db", "mount", "procps", "systemd", "util-linux", "zsh"];
            prepare_end_to_end(shell, &[install::POCL, &tools].concat())
        },
        run: |shell, tier| crate::dist::build(shell).and_then(|()| end_to_end(shell, tier)),
    },
    Tier {
        name: "vm",
        prepare: crate::vm::install,
        run: |shell, _| crate::vm::Vm::default().run(shell),
    },
];

pub(crate) fn run(shell: &Shell, chosen: &[String]) -> Result<()> {
    let names = TIERS.iter().map(|tier| tier.name).collect::<Vec<_>>();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no tier '{unknown}'; choose from {}", names.join(", "));
    }
    cmd!(shell, "cargo build --locked").run()?;
    let (mut report, mut failed, mut not_run) = (String::new(), 0, 0);
    for tier in
        TIERS.iter().filter(|tier| chosen.is_empty() || chosen.iter().any(|name| name == tier.name))
    {
        let outcome = match (tier.prepare)(shell).map(|()| (tier.run)(shell, tier.name)) {
            Ok(Ok(())) => "passed".to_owned(),
            Ok(Err(error)) => {
                failed += 1;
                format!("FAILED: {error:#}")
            }
            Err(reason) => {
                not_run += 1;
                format!("NOT RUN: {reason:#}")
            }
        };
        report += &format!("  {:<12}{outcome}\n", tier.name);
    }
    println!("\nTiers:\n{report}");
    ensure!(failed == 0, "{failed} of the tiers failed");
    let under_ci = std::env::var("CI").is_ok_and(|value| !matches!(&*value, "" | "0" | "false"));
    ensure!(not_run == 0 || !under_ci, "under CI every tier must run");
    Ok(())
}

fn unit(shell: &Shell, _: &str) -> Result<()> {
    let others =
        ["acctrace-tests", "acctrace-probes", "xtask"].map(|name| format!("--exclude={name}"));
    Ok(cmd!(shell, "cargo test --locked --workspace {others...}").run()?)
}

fn unprivileged(shell: &Shell, tier: &str) -> Result<()> {
    let test = cmd!(shell, "cargo test --locked --package acctrace-tests --test {tier}");
    Ok(test.env("ACCTRACE_BINARY", target_folder().join("debug/acctrace")).run()?)
}

/// Asks the host, not acctrace: a broken acctrace must fail its tests, not skip them.
fn prepare_end_to_end(shell: &Shell, packages: &[&str]) -> Result<()> {
    install::apt(shell, &[&["gcc", "libc6-dev", "binutils"], packages].concat())?;
    let root = install::as_root();
    let status =
        shell.cmd(&root[0]).args(&root[1..]).args(["cat", "/proc/self/status"]).quiet().read();
    let status = status.context("it needs root, or sudo")?;
    const CAP_SYS_ADMIN: u32 = 21;
    let capabilities = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("CapEff:")?.trim(), 16).ok());
    ensure!(
        capabilities.unwrap_or(0) >> CAP_SYS_ADMIN & 1 != 0,
        "root lacks CAP_SYS_ADMIN here; a container needs --privileged"
    );
    ensure!(
        shell.path_exists("/sys/bus/event_source/devices/uprobe"),
        "this kernel has no uprobes"
    );
    Ok(())
}

fn end_to_end(shell: &Shell, tier: &str) -> Result<()> {
    test_as_root(shell, tier, &target_folder().join("debug/acctrace"))
}

/// Cargo builds as the user, and only the test program runs as root.
fn test_as_root(shell: &Shell, tier: &str, binary: &Path) -> Result<()> {
    let binary = format!("ACCTRACE_BINARY={}", binary.display());
    let runner: Vec<_> = install::as_root().into_iter().chain([binary.into()]).collect();
    let runner = format!("target.'cfg(all())'.runner = {runner:?}");
    Ok(cmd!(shell, "cargo --config {runner} test --locked --package acctrace-tests --test {tier}")
        .quiet()
        .run()?)
}

fn with_mock(shell: &Shell, tier: &str) -> Result<()> {
    cmd!(shell, "cargo build --locked --package acctrace-mock").run()?;
    end_to_end(shell, tier)
}
