//! A rule of the config file.

use std::time::Duration;

use acctrace_model::pattern::Pattern;
use acctrace_symbols::Process;
use serde::{Deserialize, Serialize};

use super::values::{Selector, Time};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Trigger {
    Launch,
    Wait,
    Error,
    Crash,
    Fault,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    #[default]
    Log,
    Snapshot,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Kernels(Pattern);

impl TryFrom<String> for Kernels {
    type Error = acctrace_model::pattern::PatternError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    name: Option<String>,
    on: Trigger,
    kernel: Option<Kernels>,
    longer_than: Option<Time>,
    #[serde(default)]
    action: Action,
    at_most_every: Option<Time>,
    process: Option<String>,
    cgroup: Option<String>,
    container: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Rule {
    pub(crate) name: String,
    pub(crate) on: Trigger,
    pub(crate) kernel: Option<Pattern>,
    pub(crate) longer_than_ns: u64,
    pub(crate) action: Action,
    /// For each process.
    pub(crate) pause_ns: u64,
    selector: [Option<String>; 3],
}

impl Table {
    /// Fails with a key and what is wrong with it.
    pub(super) fn into_rule(self, number: usize) -> Result<Rule, (&'static str, &'static str)> {
        let Self { name, on, kernel, longer_than, action, at_most_every, .. } = self;
        let name = name.unwrap_or_else(|| format!("rule-{number}"));
        let fits = |each: char| each.is_ascii_alphanumeric() || "-_".contains(each);
        let is_odd = !(1..=64).contains(&name.len()) || !name.chars().all(fits);
        let (is_launch, is_wait) = (on == Trigger::Launch, on == Trigger::Wait);
        let complaints = [
            (is_odd, "name", "use up to 64 letters, digits, '-' and '_'"),
            (
                is_launch && kernel.is_none(),
                "kernel",
                r#"a launch rule needs it; add kernel = "PATTERN""#,
            ),
            (!is_launch && kernel.is_some(), "kernel", "only a launch rule has it; take it out"),
            (
                is_wait && longer_than.is_none(),
                "longer_than",
                r#"a wait rule needs it; add longer_than = "60s""#,
            ),
            (
                !is_wait && longer_than.is_some(),
                "longer_than",
                "only a wait rule has it; take it out",
            ),
            (
                on == Trigger::Crash && action == Action::Snapshot,
                "action",
                r#"a process that has crashed cannot be stopped, and its history is saved in any case; use "log", and have the kernel write a core"#,
            ),
        ];
        if let Some((_, key, problem)) = complaints.into_iter().find(|complaint| complaint.0) {
            return Err((key, problem));
        }
        Ok(Rule {
            name,
            on,
            kernel: kernel.map(|Kernels(pattern)| pattern),
            longer_than_ns: longer_than.map_or(0, Time::nanoseconds),
            action,
            pause_ns: at_most_every.unwrap_or(Time(Duration::from_secs(60))).nanoseconds(),
            selector: [self.process, self.cgroup, self.container],
        })
    }
}

impl Rule {
    pub(crate) fn applies_to(&self, process: Process) -> bool {
        Selector(self.selector.each_ref()).fits(process)
    }
}
