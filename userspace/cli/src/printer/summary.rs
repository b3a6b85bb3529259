//! Totals in place of a line for each call.

use std::io::{self, Write as _};

use acctrace_model::{pattern::Pattern, record::Record, text::counted};
use acctrace_report::Summary;
use acctrace_tracer::monotonic_ns;

use super::{Printer, header};
use crate::screen;

impl Printer {
    pub(crate) fn summarise(&mut self, patterns: Vec<Pattern>) {
        let mut summary = Summary::of_kernels(patterns);
        summary.add(&header());
        summary.add(&Record::Ready { time_ns: monotonic_ns() });
        self.summary = Some(summary);
        self.wanted = |record| !matches!(record, Record::Launch(_) | Record::Operation(_));
    }

    /// A line that the next output writes over.
    pub(crate) fn show_progress(&self, launches: u64) {
        if self.summary.is_some() && screen::can_redraw(io::stderr()) {
            let _ = write!(io::stderr(), "{} so far\r", counted(launches, "launch", "launches"));
        }
    }

    /// Rates are for the time until now.
    pub(crate) fn end_of_span(&mut self) {
        self.summary.iter_mut().for_each(|summary| summary.extend_to(monotonic_ns()));
    }

    pub(crate) fn print_summary(&mut self) {
        let Some(summary) = self.summary.take() else { return };
        if screen::can_redraw(io::stderr()) {
            let _ = io::stderr().write_all(b"\x1b[K");
        }
        match self.json {
            true => summary.records().for_each(|record| self.json_line(&record)),
            false => self.text(summary.text(self.call_text.width, self.call_text.colour)),
        }
        self.flush();
    }
}
