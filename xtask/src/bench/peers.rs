//! The same launches under the tools that people use today. Each returns nanoseconds a launch.

use std::{path::Path, process::Command};

use acctrace_tests::{CommandExt as _, assert_contains, nvidia_folder};

use super::measured;

pub(super) fn bpftrace_counting(driver: &str, burst: &Path, launches: u64) -> f64 {
    let library = nvidia_folder(driver).join("cuda-compat/libcuda.so.1");
    let script = format!("uprobe:{}:cuLaunchKernel {{ @launches = count(); }}", library.display());
    let command = format!("{} 1 {launches}", burst.display());
    let run = Command::new("bpftrace").args(["-e", &script, "-c", &command]).run().with_status(0);
    assert_contains(&run.stdout, &format!("@launches: {launches}"));
    measured(&run.stderr).1
}

pub(super) fn gdb_conditional_breakpoint(burst: &Path, launches: u64) -> f64 {
    let commands =
        ["break main", "run", "break *cuLaunchKernel if $rdi == 1", "continue", "info breakpoints"];
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch"]).args(commands.iter().flat_map(|command| ["-ex", command]));
    let run = gdb.arg("--args").arg(burst).args(["1", &launches.to_string()]).run().with_status(0);
    assert_contains(&run.stdout, "stop only if $rdi == 1");
    measured(&run.stderr).1
}
