//! The `stats` command.

use std::{fmt, ops::ControlFlow};

use acctrace_values::{Occurrences, Quantity, Statistics, Summary};
use serde::Serialize;

use super::{Answer, Output, Session, numbers::chosen_element};

const BAR_WIDTH: u128 = 32;

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// As in `f32`.
    pub element: String,
    #[serde(flatten)]
    pub statistics: Statistics,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(skip)]
    is_float: bool,
}

impl Session {
    pub(super) fn stats(&mut self, arguments: &str) -> Answer {
        let (element, text) = chosen_element(arguments)?;
        let (stats, note) = self.with_numbers(text, element, |numbers| {
            let (element, mut summary) = (numbers.element, Summary::new(numbers.element));
            numbers.read(|bytes| {
                summary.add(bytes);
                Ok(ControlFlow::Continue(()))
            })?;
            let statistics = summary.statistics();
            Ok(Stats {
                element: element.to_string(),
                statistics,
                note: None,
                is_float: element.is_float(),
            })
        })?;
        Output::Stats(Stats { note, ..stats }.into()).into()
    }
}

/// Whole lines, each with its newline.
impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = &self.statistics;
        writeln!(f, "count  {} of {}", all.count, self.element)?;
        // More digits than the numbers have would only be noise.
        let mean = all.mean.map(|mean| match all.min {
            Some(Quantity::Single(_)) => Quantity::Single(mean as f32),
            _ => Quantity::Double(mean),
        });
        let has_others = all.nan.count + all.inf.count > 0;
        for (label, quantity) in [("min", all.min), ("max", all.max), ("mean", mean)] {
            match quantity {
                Some(quantity) if has_others => {
                    writeln!(f, "{label:<7}{quantity} (of the finite)")?
                }
                Some(quantity) => writeln!(f, "{label:<7}{quantity}")?,
                None => writeln!(f, "{label:<7}none")?,
            }
        }
        for (label, Occurrences { count, first, .. }) in
            [("NaN", all.nan), ("Inf", all.inf)].into_iter().filter(|_| self.is_float)
        {
            let first = first.map(|index| format!(", the first at index {index}"));
            writeln!(f, "{label:<7}{count}{}", first.unwrap_or_default())?;
        }
        writeln!(f, "zeros  {}", all.zeros)?;
        let ranges =
            Vec::from_iter(all.histogram.iter().map(|bin| format!("[{}, {})", bin.from, bin.to)));
        let width = ranges.iter().map(String::len).max().unwrap_or(0);
        let most = all.histogram.iter().map(|bin| bin.count).max().unwrap_or(1);
        let digits = most.to_string().len();
        ranges.iter().zip(&all.histogram).try_for_each(|(range, bin)| {
            let bar =
                "#".repeat((u128::from(bin.count) * BAR_WIDTH).div_ceil(most.into()) as usize);
            writeln!(
                f,
                "{}",
                format!("  {range:<width$}  {:>digits$}  {bar}", bin.count).trim_end()
            )
        })
    }
}
