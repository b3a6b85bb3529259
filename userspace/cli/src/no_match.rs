//! While nothing matches: what has been launched, and which names come closest.

use std::{sync::Arc, time::Duration};

use acctrace_model::{
    kernel::{Kernel, KernelName},
    pattern::Pattern,
    record::Record,
    selection::Selection,
    text::{Safe, counted},
};
use acctrace_tracer::monotonic_ns;

use crate::{
    printer::{Printer, status},
    watch::Watch,
};

pub(crate) const PROGRESS_PERIOD: Duration = Duration::from_secs(1);
const NAMES_SHOWN: usize = 12;
const NEAREST_SHOWN: usize = 3;
const REASONS_SHOWN: usize = 3;
const LEAST_RESEMBLANCE: f64 = 0.4;
/// Progress ticks before a silence is explained.
const SILENT_TICKS: u32 = 3;

pub(crate) struct NoMatch {
    patterns: Vec<Pattern>,
    condition: Option<String>,
    named: Vec<KernelName>,
    /// Why some kernels have no name.
    unnamed: Vec<String>,
    has_news: bool,
    ticks: u32,
    /// Reports get rarer, so that a program that keeps compiling kernels does not flood the screen.
    next_report: u32,
}

impl NoMatch {
    pub(crate) fn new(selection: &Selection) -> Self {
        Self {
            patterns: selection.patterns.clone(),
            condition: selection.condition.as_ref().map(|condition| format!("'{condition}'")),
            named: Vec::new(),
            unnamed: Vec::new(),
            has_news: false,
            ticks: 0,
            next_report: 0,
        }
    }

    pub(crate) fn wanted(&self) -> String {
        let names = self.patterns.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
        match &self.condition {
            Some(condition) if names.is_empty() => condition.clone(),
            Some(condition) => format!("{names} with {condition}"),
            None => names,
        }
    }

    fn add(&mut self, kernel: Arc<Kernel>) {
        match Arc::unwrap_or_clone(kernel) {
            Kernel::Named(name) if self.named.iter().any(|seen| seen.symbol == name.symbol) => {
                return;
            }
            Kernel::Named(name) => self.named.push(name),
            Kernel::Unnamed { reason } => self.unnamed.push(reason),
        }
        self.has_news = true;
    }

    /// To be called every `PROGRESS_PERIOD`.
    pub(crate) fn report_progress(&mut self, watch: &mut Watch) {
        self.ticks += 1;
        watch.unmatched.drain(..).for_each(|kernel| self.add(kernel));
        if watch.hits() > 0 {
            if self.ticks >= self.next_report {
                self.next_report = self.ticks * 4;
                self.report_hits(watch, "has yet matched");
            }
        } else if self.has_news && self.ticks >= self.next_report {
            self.next_report = self.ticks * 2;
            self.report(&mut watch.printer, "has yet matched");
        } else if self.ticks == SILENT_TICKS && self.is_empty() {
            status!("still waiting: {}", explain_silence(watch.saw_runtime));
        }
    }

    pub(crate) fn conclude(&mut self, watch: &mut Watch) {
        watch.notices.clone().try_iter().for_each(|notice| watch.on_notice(notice));
        watch.unmatched.drain(..).for_each(|kernel| self.add(kernel));
        match self.is_empty() {
            _ if watch.hits() > 0 => self.report_hits(watch, "matched"),
            true => {
                status!("nothing matched {}: {}", self.wanted(), explain_silence(watch.saw_runtime))
            }
            false => self.report(&mut watch.printer, "matched"),
        }
    }

    fn report_hits(&self, watch: &Watch, verb: &str) {
        let launches = counted(watch.hits(), "launch", "launches");
        status!("nothing {verb} {}: the condition was false for {launches}", self.wanted());
    }

    fn is_empty(&self) -> bool {
        self.named.is_empty() && self.unnamed.is_empty()
    }

    fn nearest(&self) -> Vec<&KernelName> {
        let score = |name| {
            self.patterns.iter().map(|pattern| pattern.resemblance(name)).fold(0.0, f64::max)
        };
        let mut scored: Vec<_> = self.named.iter().map(|name| (score(name), name)).collect();
        scored.retain(|(score, _)| *score >= LEAST_RESEMBLANCE);
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        scored.into_iter().take(NEAREST_SHOWN).map(|(_, name)| name).collect()
    }

    fn report(&mut self, printer: &mut Printer, verb: &str) {
        self.has_news = false;
        let nearest = self.nearest();
        printer.record(&Record::NoMatch {
            time_ns: monotonic_ns(),
            kernels: self.named.iter().map(|name| name.demangled.clone()).collect(),
            nearest: nearest.iter().map(|name| name.demangled.clone()).collect(),
            unnamed: self.unnamed.clone(),
        });
        printer.flush();
        status!("nothing {verb} {}", self.wanted());
        if !self.named.is_empty() {
            let kernels = counted(self.named.len() as u64, "kernel", "kernels");
            status!("  {kernels} seen: {}", Safe(&short_list(self.named.iter())));
        }
        if !nearest.is_empty() {
            status!("  nearest: {}", Safe(&short_list(nearest.into_iter())));
        }
        for reason in self.unnamed.iter().take(REASONS_SHOWN) {
            status!("  launches without a name, which only '*' matches: {}", Safe(reason));
        }
    }
}

fn short_list<'a>(names: impl Iterator<Item = &'a KernelName>) -> String {
    let mut shown: Vec<String> = Vec::new();
    for name in names.map(KernelName::qualified) {
        if shown.len() == NAMES_SHOWN {
            shown.push("...".into());
            break;
        }
        if !shown.contains(&name) {
            shown.push(name);
        }
    }
    shown.join(", ")
}

fn explain_silence(saw_runtime: bool) -> &'static str {
    if saw_runtime {
        "no kernel has been launched"
    } else {
        "no accelerator runtime has been loaded"
    }
}
