//! Series of numbers, with a limit on the label sets of each metric.

use std::{collections::BTreeMap, fmt::Write as _};

use acctrace_model::api::Api;

/// Those beyond it are added to one whose labels all say `other`.
const MAX_SERIES: usize = 160;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::daemon) struct Metric {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
}

impl Metric {
    pub(super) fn is_counter(self) -> bool {
        self.name.ends_with("_total")
    }
}

type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Default)]
pub(in crate::daemon) struct Counters {
    pub(super) all: BTreeMap<Metric, BTreeMap<Labels, f64>>,
    /// These two change too often to be looked up.
    launches: Vec<(&'static str, u64)>,
    pub(in crate::daemon) probe_seconds: f64,
}

impl Counters {
    pub(in crate::daemon) fn add(
        &mut self,
        metric: Metric,
        labels: &[(&'static str, &str)],
        amount: f64,
    ) {
        let series = self.all.entry(metric).or_default();
        let mut labels =
            Labels::from_iter(labels.iter().map(|(name, value)| (*name, (*value).into())));
        if series.len() >= MAX_SERIES && !series.contains_key(&labels) {
            labels.iter_mut().for_each(|(_, value)| *value = "other".into());
        }
        *series.entry(labels).or_default() += amount;
    }

    pub(in crate::daemon) fn add_launches(&mut self, backend: &'static str, count: u64) {
        match self.launches.iter_mut().find(|(each, _)| *each == backend) {
            Some((_, total)) => *total += count,
            None => self.launches.push((backend, count)),
        }
    }

    /// A copy to be shown. Alerts miss a counter's first step unless it was there at 0 before.
    pub(in crate::daemon) fn settled(&self, apis: &[&Api]) -> Self {
        let mut copy = self.clone();
        for backend in apis.iter().map(|api| api.backend.name) {
            let count = self.launches.iter().find(|it| it.0 == backend).map_or(0, |it| it.1);
            copy.add(super::LAUNCHES, &[("backend", backend)], count as f64);
            copy.add(super::ERRORS, &[("backend", backend), ("error", "other")], 0.0);
            copy.add(super::FAULTS, &[("backend", backend), ("code", "other")], 0.0);
        }
        copy.add(super::PROBE_TIME, &[], self.probe_seconds);
        copy.add(super::CRASHES, &[("signal", "SIGSEGV")], 0.0);
        [super::MISSED, super::SAMPLED, super::EXPORT_FAILURES]
            .into_iter()
            .for_each(|it| copy.add(it, &[], 0.0));
        copy
    }

    /// In Prometheus's text format.
    pub(super) fn exposition(&self) -> String {
        let mut text = String::new();
        for (metric @ Metric { name, help }, series) in &self.all {
            let kind = if metric.is_counter() { "counter" } else { "gauge" };
            let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}");
            for (labels, value) in series {
                let escaped =
                    |it: &str| it.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
                let labels =
                    labels.iter().map(|(name, value)| format!(r#"{name}="{}""#, escaped(value)));
                let _ = match Vec::from_iter(labels).join(",") {
                    labels if labels.is_empty() => writeln!(text, "{name} {value}"),
                    labels => writeln!(text, "{name}{{{labels}}} {value}"),
                };
            }
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_escaped_and_bounded() {
        let mut counters = Counters::default();
        for number in 0..1000 {
            counters.add(super::super::FAULTS, &[("code", &format!("\"\n{number}"))], 1.0);
        }
        let text = counters.exposition();
        assert_eq!(text.lines().count(), MAX_SERIES + 3);
        assert!(text.contains(r#"{code="\"\n0"} 1"#) && text.contains(r#"{code="other"} 840"#));
    }
}
