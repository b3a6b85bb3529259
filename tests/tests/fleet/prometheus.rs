//! Debian's Prometheus.

use std::fs;

use acctrace_tests::{CommandExt as _, Daemon, assert_contains, http_get, wait_until};
use serde_json::{Value, json};

use crate::{deployed, free_address, tool};

#[test]
fn it_scrapes_the_daemon_raises_an_alert_and_answers_each_panel() {
    let daemon = Daemon::started("[[rule]]\non = 'error'");
    let (mut hung, mut crashed) = (daemon.start_job(), daemon.start_job());
    crashed.perform(&["launch some 7 0", "fail 0"]);
    crashed.send("crash");
    hung.send("hang 0");

    let config = json!({
        "global": { "scrape_interval": "1s", "evaluation_interval": "1s" },
        "rule_files": [deployed("alerts.yml")],
        "scrape_configs": [{ "job_name": "acctrace", "static_configs": [{ "targets": [daemon.metrics] }] }],
    });
    fs::write(daemon.path("prometheus.yml"), config.to_string()).unwrap();
    let (address, mut server) = (free_address(), tool("usr/bin/prometheus"));
    server
        .current_dir(daemon.path(""))
        .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
    let _server = server.arg(format!("--web.listen-address={address}")).start();
    let query = |expression: &str| {
        let encoded = String::from_iter(expression.bytes().map(|byte| format!("%{byte:02x}")));
        let mut found = Value::Null;
        wait_until(&format!("{expression} has a value"), || {
            std::thread::sleep(std::time::Duration::from_millis(50));
            let answer = http_get(&address, &format!("/api/v1/query?query={encoded}"));
            let answer = answer.and_then(|(_, body)| serde_json::from_str::<Value>(&body).ok());
            found = answer.unwrap_or_default()["data"]["result"][0].clone();
            found.is_object()
        });
        found
    };
    assert_eq!(query("acctrace_launches_total{backend='cuda'} > 0")["value"][1], "7");
    assert_eq!(query("acctrace_wait_seconds")["metric"]["pid"], hung.id());
    assert_eq!(query("ALERTS{alertstate='firing'}")["metric"]["alertname"], "GpuJobCrashed");
    let dashboard: Value =
        serde_json::from_slice(&fs::read(deployed("dashboard.json")).unwrap()).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        query(
            &panel["targets"][0]["expr"]
                .as_str()
                .unwrap()
                .replace("$instance", ".*")
                .replace("$__rate_interval", "1m"),
        );
    }

    let mut check = tool("usr/bin/promtool").args(["check", "metrics"]).start();
    check.send(http_get(&daemon.metrics, "/metrics").unwrap().1.trim_end());
    check.finish().with_status(0);
    assert_eq!(http_get(&daemon.metrics, "/healthz").unwrap(), (200, "ok\n".into()));
    assert_eq!(http_get(&daemon.metrics, "/").unwrap().0, 404);
}

#[test]
fn each_alert_fires_for_its_trouble_and_not_before() {
    let (workshop, rules) = (acctrace_tests::Workshop::default(), deployed("alerts.yml"));
    let checked =
        tool("usr/bin/promtool").args(["check", "rules"]).arg(&rules).run().with_status(0);
    let cases = [
        ("GpuJobHangs", "acctrace_wait_seconds", "1+0x29 301+60x30"),
        ("GpuJobCrashed", "acctrace_crashes_total", "0+0x55 1+0x5"),
        ("GpuDeviceFault", "acctrace_device_faults_total", "_x55 1+0x5"),
        ("AcctraceLosesRecords", "acctrace_lost_total", "0+0x29 1+1x30"),
        ("AcctraceCannotSave", "acctrace_state_write_failures_total", "0+0x29 1+1x30"),
        ("AcctraceConfigRefused", "acctrace_config_ok", "1+0x29 0+0x30"),
        ("AcctraceDown", "up", "1+0x29 0+0x30"),
    ];
    assert_contains(&checked.stdout, &format!("{} rules found", cases.len()));
    let tests = cases.map(|(alert, metric, values)| {
        let firing = "count by (alertname) (ALERTS{alertstate='firing'})";
        let fired = json!([{ "labels": format!("{{alertname='{alert}'}}"), "value": 1 }]);
        json!({
            "interval": "1m",
            "input_series": [{ "series": metric, "values": values }, { "series": "acctrace_build_info", "values": "1+0x29" }],
            "promql_expr_test": [
                { "expr": firing, "eval_time": "29m", "exp_samples": [] },
                { "expr": firing, "eval_time": "60m", "exp_samples": fired },
            ],
        })
    });
    let file = workshop.path("tests.yml");
    fs::write(&file, json!({ "rule_files": [rules], "tests": tests }).to_string()).unwrap();
    tool("usr/bin/promtool").args(["test", "rules"]).arg(file).run().with_status(0);
}

#[test]
fn there_are_no_metrics_unless_they_are_asked_for() {
    let daemon = Daemon::default();
    daemon.configure("");
    let usual = daemon.command();
    let words = usual.get_args().filter(|word| *word != "--metrics=0");
    let mut running = std::process::Command::new("env").args(words).start();
    running.expect_status("the daemon is ready");
    let listening = ["tcp", "tcp6"]
        .map(|it| fs::read_to_string(format!("/proc/net/{it}")).unwrap_or_default())
        .concat();
    for descriptor in fs::read_dir(format!("/proc/{}/fd", running.pid())).unwrap() {
        let target =
            fs::read_link(descriptor.unwrap().path()).unwrap_or_default().display().to_string();
        let inode =
            target.strip_prefix("socket:[").map(|it| format!(" {} ", it.trim_end_matches(']')));
        assert!(inode.is_none_or(|inode| !listening.contains(&inode)));
    }
}
