//! Sends the metrics and the rules' firings to an OpenTelemetry collector, as OTLP/HTTP with JSON.

use std::{
    thread,
    time::{Duration, Instant},
};

use acctrace_ptrace::unix_time_ns;
use serde_json::{Value, json};

use super::{Counters, EXPORT_FAILURES};
use crate::daemon::{Core, Firing, config::Otlp};

const USUAL_PERIOD: Duration = Duration::from_secs(30);
/// How often the config is looked at while it names no collector.
const IDLE_PERIOD: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(10);
const CUMULATIVE: u8 = 2;
const SEVERITY_WARN: u8 = 13;

fn unix_time() -> String {
    unix_time_ns().to_string()
}

fn attributes<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Vec<Value> {
    pairs
        .into_iter()
        .map(|(key, text)| json!({ "key": key, "value": { "stringValue": text } }))
        .collect()
}

/// `kind` is `Metrics` or `Logs`, and `list` the name of the records' field.
fn request(kind: &str, list: &str, records: Vec<Value>) -> Value {
    let host = crate::host_name();
    let resource = attributes([("service.name", "acctrace".into()), ("host.name", host)]);
    let scope = json!({ "name": "acctrace", "version": env!("CARGO_PKG_VERSION") });
    json!({ format!("resource{kind}"): [{
        "resource": { "attributes": resource },
        format!("scope{kind}"): [{ "scope": scope, list: records }],
    }] })
}

fn metrics(counters: &Counters, started: &str) -> Value {
    let now = unix_time();
    let all = counters.all.iter().map(|(metric, series)| {
        let points = Vec::from_iter(series.iter().map(|(labels, value)| {
            let attributes = attributes(labels.iter().cloned());
            json!({ "attributes": attributes, "startTimeUnixNano": started, "timeUnixNano": now, "asDouble": value })
        }));
        let (kind, data) = match metric.is_counter() {
            true => ("sum", json!({ "dataPoints": points, "aggregationTemporality": CUMULATIVE, "isMonotonic": true })),
            false => ("gauge", json!({ "dataPoints": points })),
        };
        json!({ "name": metric.name, "description": metric.help, kind: data })
    });
    request("Metrics", "metrics", all.collect())
}

fn log_record(firing: Firing) -> Value {
    let fields = serde_json::to_value(&firing).unwrap_or_default();
    let known = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    json!({
        "timeUnixNano": firing.unix_time_ns.to_string(),
        "severityNumber": SEVERITY_WARN,
        "severityText": "WARN",
        "body": { "stringValue": format!("process {} ({}) {}", firing.pid, firing.process, firing.what) },
        "attributes": attributes(known.map(|(key, value)| (&**key, text(value)))),
    })
}

fn post(otlp: &Otlp, path: &str, body: &Value) -> Result<(), ureq::Error> {
    let mut config = ureq::Agent::config_builder().timeout_global(Some(PATIENCE)).max_redirects(0);
    if otlp.endpoint.0.starts_with("https") {
        config = config.tls_config(acctrace_symbols::system_tls());
    }
    let request = ureq::Agent::from(config.build()).post(format!("{}/v1/{path}", otlp.endpoint.0));
    let request =
        otlp.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    request.content_type("application/json").send(body.to_string()).map(drop)
}

/// Never returns. Only this thread waits for the collector.
pub(in crate::daemon) fn keep_exporting(core: &Core) {
    let (started, mut has_failed, mut unsent) = (unix_time(), false, Vec::new());
    loop {
        let (began, config) = (Instant::now(), core.recorder.lock().config.clone());
        let Some(otlp) = &config.otlp else {
            thread::sleep(IDLE_PERIOD);
            continue;
        };
        if unsent.is_empty() {
            unsent.extend(core.outlet.exports.1.try_iter().map(log_record));
        }
        let logs = (!unsent.is_empty()).then(|| request("Logs", "logRecords", unsent.clone()));
        let logged = logs.map_or(Ok(()), |logs| post(otlp, "logs", &logs)).map(|()| unsent.clear());
        let failure = post(otlp, "metrics", &metrics(&core.measure(), &started)).and(logged).err();
        if let Some(error) = &failure {
            core.recorder.lock().counters.add(EXPORT_FAILURES, &[], 1.0);
            if !has_failed {
                core.outlet.warn(format!(
                    "cannot export with OTLP: {error}; check [otlp] and the collector"
                ));
            }
        }
        has_failed = failure.is_some();
        thread::sleep(
            otlp.every.map_or(USUAL_PERIOD, |every| every.0).saturating_sub(began.elapsed()),
        );
    }
}
