//! What the terminal can show, and numbers as people read them.

use std::{collections::VecDeque, env};

use acctrace_model::name::shortened;
use ratatui::style::{Color, Style};

#[derive(Clone, Copy)]
pub(super) struct Look {
    pub(super) has_colour: bool,
    pub(super) has_unicode: bool,
}

impl Look {
    pub(super) fn from_environment() -> Self {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable);
        let is_monochrome = |term: String| term.starts_with("vt") || term.ends_with("-mono");
        Self {
            has_colour: variable("NO_COLOR").is_none()
                && !variable("TERM").is_some_and(is_monochrome),
            has_unicode: locale
                .is_some_and(|name| name.to_lowercase().replace('-', "").contains("utf8")),
        }
    }

    /// Only the terminal's own palette is used, so that it suits light and dark themes.
    pub(super) fn colour(self, colour: Color) -> Style {
        if self.has_colour { Style::new().fg(colour) } else { Style::new() }
    }

    pub(super) fn either<T>(self, unicode: T, ascii: T) -> T {
        if self.has_unicode { unicode } else { ascii }
    }

    pub(super) fn printable(self, text: &str) -> String {
        let replace = |character: char| match character {
            _ if self.has_unicode || character.is_ascii() => character,
            '…' => '~',
            _ => '?',
        };
        text.chars().map(replace).collect()
    }

    pub(super) fn fit(self, text: &str, width: usize) -> String {
        self.printable(&shortened(text, width))
    }

    /// The newest value is on the right, and the highest that is shown sets the scale.
    pub(super) fn sparkline(self, history: &VecDeque<f32>, width: usize) -> String {
        // Without the full block, so that rows stay apart.
        let levels =
            self.either(['▁', '▂', '▃', '▄', '▅', '▆', '▇'], ['_', '.', '-', '=', '+', '*', '#']);
        let shown = history.iter().skip(history.len().saturating_sub(width));
        let highest = shown.clone().copied().fold(0.0, f32::max);
        let bar = |value: &f32| match *value > 0.0 {
            true => levels[(value / highest * 6.0).round() as usize],
            false => ' ',
        };
        format!("{:>width$}", shown.map(bar).collect::<String>())
    }
}

/// Three digits and a prefix: `0.5`, `999`, `12.3k`.
pub(super) fn scaled(mut value: f64) -> String {
    let mut prefixes = ["k", "M", "G", "T", "P", "E"].into_iter();
    let mut prefix = "";
    while value >= 999.5
        && let Some(next) = prefixes.next()
    {
        (value, prefix) = (value / 1000.0, next);
    }
    let decimals = match prefix {
        "" => usize::from(value > 0.0 && value < 9.95),
        _ => usize::from(value < 99.95) + usize::from(value < 9.995),
    };
    format!("{value:.decimals$}{prefix}")
}

/// `0:07`, `1:02:03`.
pub(super) fn clock(time_ns: u64) -> String {
    let seconds = time_ns / 1_000_000_000;
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}
