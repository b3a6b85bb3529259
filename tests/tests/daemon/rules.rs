//! What the config's rules do.

use std::{fs, process::Command};

use acctrace_tests::{CommandExt as _, Daemon, assert_contains, line_of, wait_until};

use crate::{has_ended, has_launches, output};

#[test]
fn a_rule_fires_once_in_its_time_for_each_process() {
    let mut daemon = Daemon::started(
        "[[rule]]\nname = 'products'\non = 'launch'\nkernel = 'matmul'\n\
         [[rule]]\nname = 'elsewhere'\non = 'error'\nprocess = 'another'\n\
         [[rule]]\nname = 'errors'\non = 'error'\n[[rule]]\nname = 'crashes'\non = 'crash'",
    );
    for mut job in [daemon.start_job(), daemon.start_job()] {
        job.perform(&["launch relu 5 0", "launch ampere_sgemm 100 0", "fail 0"]);
        job.send("crash");
        for (rule, what) in [
            ("products", "launched ampere_sgemm"),
            ("errors", "cuStreamSynchronize returned CUDA_ERROR_ILLEGAL_ADDRESS"),
            ("crashes", "has crashed with SIGSEGV"),
        ] {
            let firing = daemon.expect_record("rule");
            assert_eq!(
                [&firing["rule"], &firing["what"], &firing["last_kernel"]],
                [rule, what, "ampere_sgemm"]
            );
            assert_eq!(firing["pid"], job.pid());
        }
    }
    assert_eq!(
        daemon.metric(r#"acctrace_rule_matches_total{outcome="suppressed",rule="products"}"#),
        198.0
    );
}

#[test]
fn a_long_wait_is_saved_in_a_snapshot_and_goes_on() {
    let mut daemon =
        Daemon::started("[[rule]]\non = 'wait'\nlonger_than = '1s'\naction = 'snapshot'");
    let mut job = daemon.start_job();
    job.perform(&["sync 0", "launch stuck 1 0"]);
    job.send("hang 0");
    let firing = daemon.expect_record("rule");
    assert_contains(firing["what"].as_str().unwrap(), "in cuStreamSynchronize");
    let snapshot = firing["snapshot"].as_str().unwrap_or_else(|| panic!("{firing}"));
    let stack = output(&daemon, &["open", snapshot, "--batch", "--ex", "bt"]);
    assert_contains(&stack, &format!("job.c:{}", line_of("daemon/job.c", "/* the sync */")));
    assert!(!job.is_traced());
    job.perform(&["go on"]);
    job.finish().with_status(0);
}

/// The daemon's tracefs has a probe in the job under the name of the driver's tracepoint.
const SET_UP: &str = r#"
set -e
real=$1 event=$2 place=$3
shift 3
mount -t tracefs none "$real"
echo "p:$event $place dev=+0(%di):string error_code=%si:u32 msg=+0(%dx):string" >> "$real/uprobe_events"
mount -t tmpfs none /sys/kernel/tracing
mkdir -p /sys/kernel/tracing/events/nvidia
ln -s "$real/events/signal" /sys/kernel/tracing/events
ln -s "$real/events/$event" /sys/kernel/tracing/events/nvidia/nvidia_dev_xid
exec "$@"
"#;

/// Removing it fails while it is open.
struct Event(String);

impl Event {
    fn remove(&self) -> bool {
        let script =
            format!("mount -t tracefs none /mnt && echo '-:{}' >> /mnt/uprobe_events", self.0);
        Command::new("unshare").args(["--mount", "sh", "-c", &script]).run().status.success()
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.remove();
    }
}

#[test]
fn a_drivers_fault_and_a_crash_come_from_tracepoints() {
    let event = Event(format!("acctrace_test/fault_{}", std::process::id()));
    let mut daemon = Daemon::default();
    let symbols = Command::new("objdump")
        .args(["-dF", "--disassemble=report_fault"])
        .arg(&daemon.job)
        .run()
        .stdout;
    let offset =
        symbols.split("<report_fault> (File Offset: ").nth(1).unwrap().split(')').next().unwrap();
    let (real, place) = (daemon.path("tracefs"), format!("{}:{offset}", daemon.job.display()));
    fs::create_dir(&real).unwrap();
    let words =
        ["unshare", "--mount", "sh", "-c", SET_UP, "sh", real.to_str().unwrap(), &event.0, &place];
    daemon.wrapper = words.map(String::from).into();
    daemon.configure("[[rule]]\non = 'fault'\nat_most_every = '1h'");
    daemon.start();
    let (mut job, mut other) = (daemon.start_job(), daemon.start_job());
    wait_until("both are open", || daemon.metric("acctrace_tracepoint_open") == 2.0);

    job.perform(&["launch wild 1 0", &format!("fault pid={}, MMU Fault", job.pid())]);
    let firing = daemon.expect_record("rule");
    assert_contains(firing["what"].as_str().unwrap(), "Xid 31 on 0000:3b:00.0: pid=");
    assert!(daemon.history_when(other.pid(), has_launches(0))["fault"].is_null());
    job.perform(&["fault GPU has fallen off the bus"]);
    assert_eq!(daemon.expect_record("rule")["pid"], other.pid());
    assert_contains(&output(&daemon, &["why", &job.id()]), "Device fault: Xid 31");
    assert_contains(&output(&daemon, &["why", &other.id()]), "(maybe another process's): Xid 31");
    assert_eq!(daemon.metric(r#"acctrace_device_faults_total{backend="cuda",code="31"}"#), 2.0);

    job.send("crash");
    assert_eq!(daemon.history_when(job.pid(), has_ended)["end"]["signal"], "SIGSEGV");
    assert!(!event.remove());
    other.finish().with_status(0);
    // As the driver can then be unloaded.
    wait_until("the tracepoint is closed", || event.remove());
}
