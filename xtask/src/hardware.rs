//! Packs the hardware check for a machine that has a GPU, and no network or Rust.

use acctrace_tests::{NVIDIA_DRIVERS, nvidia_folder};
use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{build_release, install, root, target_folder};

const PARTS: [&str; 7] =
    ["check.py", "fixtures.py", "harness.py", "machine.py", "programs", "steps", "suite.py"];
const MAX_MEGABYTES: u64 = 50;

pub(crate) fn bundle(shell: &Shell, debug: bool) -> Result<()> {
    install::apt(shell, &["binutils", "xz-utils"])?;
    install::nvidia_drivers(shell)?;
    let acctrace = if debug {
        cmd!(shell, "cargo build --locked").run()?;
        target_folder().join("debug/acctrace")
    } else {
        build_release(shell)?
    };
    let folder = target_folder().join("hardware-bundle");
    shell.remove_path(&folder)?;
    shell.create_dir(&folder)?;
    let parts = PARTS.map(|part| root().join("tests/hardware").join(part));
    cmd!(shell, "cp -rL {parts...} {folder}").quiet().run()?;
    cmd!(shell, "strip -o {folder}/acctrace {acctrace}").quiet().run()?;
    // With these, a machine that has an older driver can try the attach fd.
    let compat = nvidia_folder(NVIDIA_DRIVERS[0]).join("cuda-compat");
    let pack = "--create --xz --dereference libcuda.so.1 libcudadebugger.so.1".split(' ');
    let tar = cmd!(shell, "tar --directory {compat} --file {folder}/compat.tar.xz {pack...}");
    tar.env("XZ_OPT", "-T0 -3").quiet().run()?;

    let usage = cmd!(shell, "du --summarize --block-size=1MB {folder}").read()?;
    let megabytes: u64 = usage.split_whitespace().next().unwrap_or_default().parse()?;
    // An unoptimised acctrace is larger than that by itself.
    ensure!(
        debug || megabytes < MAX_MEGABYTES,
        "the bundle has {megabytes} MB, over {MAX_MEGABYTES}"
    );
    println!(
        "{} has {megabytes} MB. Copy it, and run its check.py as root with PyTorch's Python.",
        folder.display()
    );
    Ok(())
}
