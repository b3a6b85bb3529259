//! The export, to a collector that knows OpenTelemetry's schema and to one that hangs.

use std::net::TcpListener;

use acctrace_tests::{CommandExt as _, Daemon, assert_contains, program_source};

use crate::tool;

fn exporting_to(address: &str) -> Daemon {
    Daemon::started(&format!(
        "[[rule]]\non = 'error'\n[otlp]\nendpoint = 'http://{address}/'\nevery = '1s'\n\
         headers = {{ Authorization = 'Bearer-x' }}"
    ))
}

#[test]
fn metrics_and_firings_arrive() {
    let mut collector = tool("otlp/bin/python").arg(program_source("daemon/collector.py")).start();
    let daemon = exporting_to(&collector.expect("port ").replace("port ", "127.0.0.1:"));
    let mut job = daemon.start_job();
    job.perform(&["launch some 7 0", "fail 0"]);
    assert_contains(&collector.expect("/v1/logs Bearer-x"), "returned CUDA_ERROR_ILLEGAL_ADDRESS");
    let line = collector.expect("/v1/metrics Bearer-x");
    let request: serde_json::Value =
        serde_json::from_str(&line[line.find('{').unwrap()..]).unwrap();
    let metrics = request["resourceMetrics"][0]["scopeMetrics"][0]["metrics"].as_array().unwrap();
    let launches = metrics.iter().find(|it| it["name"] == "acctrace_launches_total").unwrap();
    assert_eq!(launches["sum"]["dataPoints"][0]["asDouble"], 7.0);
    assert_eq!(daemon.metric("acctrace_export_failures_total"), 0.0);
}

#[test]
fn a_collector_that_hangs_holds_nothing_up() {
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut daemon = exporting_to(&collector.local_addr().unwrap().to_string());
    let connection = collector.accept().unwrap();
    let mut job = daemon.start_job();
    job.perform(&["launch some 7 0", "fail 0"]);
    daemon.expect_record("rule");
    daemon.history_when(job.pid(), |it| it["launches"] == 7);
    drop((connection, collector));
    daemon.expect_status("cannot export with OTLP");
    assert!(daemon.metric("acctrace_export_failures_total") > 0.0);
}
