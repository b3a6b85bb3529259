//! The daemon's settings. docs/daemon.md describes each key.

mod rule;
#[cfg(test)]
mod tests;
mod values;

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read as _,
    path::{Path, PathBuf},
    time::Duration,
};

use acctrace_model::{history::Level, text::Safe};
use acctrace_symbols::Process;
use serde::Deserialize;

pub(crate) use self::rule::{Action, Rule, Trigger};
use self::values::{Bounded, Bytes, Endpoint, Selector, Share, Time};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// A process keeps its rules as the bits of one word.
const MAX_RULES: usize = u64::BITS as usize;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConfigError {
    #[error("cannot read {}: {cause}; name a config file with --config", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{}:{line}: {}{}", path.display(), match key.as_str() {
        "" => String::new(),
        key => format!("{}: ", Safe(key)),
    }, Safe(problem))]
    Invalid { path: PathBuf, line: usize, key: String, problem: String },
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    watch: Level,
    budget: Share,
    pub(crate) history: Retention,
    #[serde(rename = "process")]
    processes: Vec<Treatment>,
    #[serde(rename = "rule")]
    rule_tables: Vec<toml::Spanned<rule::Table>>,
    #[serde(skip)]
    pub(crate) rules: Vec<Rule>,
    pub(crate) otlp: Option<Otlp>,
}

#[derive(Deserialize)]
struct Rules {
    rule: Vec<toml::Spanned<serde::de::IgnoredAny>>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retention {
    pub(crate) launches: Bounded<1, 1024>,
    pub(crate) save_every: Time,
    pub(crate) max_size: Bytes,
    pub(crate) max_age: Time,
}

impl Default for Retention {
    fn default() -> Self {
        let seconds = |count| Time(Duration::from_secs(count));
        Self {
            launches: Bounded(64),
            save_every: seconds(5),
            max_size: Bytes(256 << 20),
            max_age: seconds(7 * 24 * 3600),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Treatment {
    name: Option<String>,
    cgroup: Option<String>,
    container: Option<String>,
    watch: Option<Level>,
    budget: Option<Share>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Otlp {
    pub(crate) endpoint: Endpoint,
    pub(crate) every: Option<Time>,
    #[serde(default)]
    pub(crate) headers: BTreeMap<String, String>,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let mut text = String::new();
        let read =
            File::open(path).and_then(|it| it.take(MAX_FILE_BYTES).read_to_string(&mut text));
        let cause = match read {
            Ok(bytes) if (bytes as u64) < MAX_FILE_BYTES => return Self::parse(&text, path),
            Ok(_) => std::io::Error::other("it has over 1 MiB"),
            Err(cause) => cause,
        };
        Err(ConfigError::Unreadable { path: path.into(), cause })
    }

    fn parse(text: &str, path: &Path) -> Result<Self, ConfigError> {
        let invalid = |offset: usize, key: Option<&str>, problem: String| {
            let before = &text.as_bytes()[..offset.min(text.len())];
            let line = before.iter().filter(|byte| **byte == b'\n').count();
            let written = text.lines().nth(line).and_then(|it| it.split('=').next());
            let key = key.or(written).unwrap_or_default().trim_matches([' ', '\t', '[', ']']);
            let key = key.chars().take(64).collect();
            ConfigError::Invalid { path: path.into(), line: line + 1, key, problem }
        };
        // Reading a rule compiles its pattern, which may take megabytes.
        if let Ok(Rules { rule }) = toml::from_str(text)
            && let Some(extra) = rule.get(MAX_RULES)
        {
            let problem = "there can be 64 at most; drop some".into();
            return Err(invalid(extra.span().start, Some("rule"), problem));
        }
        let mut config: Self = toml::from_str(text).map_err(|error| {
            let cure = match error.message() {
                it if it.ends_with("expected a string") => {
                    r#"; write it in quotes, with its unit, as in "1%" or "30s""#
                }
                it if it.starts_with("invalid boolean") => "; write a word in quotes",
                it if it.ends_with("map, expected a sequence") => "; write it in double brackets",
                _ => "",
            };
            invalid(
                error.span().map_or(0, |span| span.start),
                None,
                [error.message(), cure].concat(),
            )
        })?;
        for (index, table) in std::mem::take(&mut config.rule_tables).into_iter().enumerate() {
            let start = table.span().start;
            let rule = table.into_inner().into_rule(index + 1).and_then(|rule| {
                match config.rules.iter().any(|other| other.name == rule.name) {
                    true => Err(("name", "another rule has it; choose a different one")),
                    false => Ok(rule),
                }
            });
            let at_key = |(key, problem): (&str, &str)| {
                invalid(start + offset_in_table(&text[start..], key), Some(key), problem.into())
            };
            config.rules.push(rule.map_err(at_key)?);
        }
        Ok(config)
    }

    /// With its budget, as a share of a thread's time. The first table that fits counts.
    pub(crate) fn treatment(&self, process: Process) -> (Level, f64) {
        let fits = |it: &&Treatment| Selector([&it.name, &it.cgroup, &it.container]).fits(process);
        let own = self.processes.iter().find(fits);
        let budget = own.and_then(|it| it.budget).unwrap_or(self.budget);
        (own.and_then(|it| it.watch).unwrap_or(self.watch), budget.0)
    }

    pub(crate) fn excludes_some(&self) -> bool {
        self.watch == Level::Off || self.processes.iter().any(|it| it.watch == Some(Level::Off))
    }
}

/// That of the line that sets `key`, or 0.
fn offset_in_table(table: &str, key: &str) -> usize {
    let mut offset = 0;
    for line in table.split_inclusive('\n') {
        match line.split('=').next().unwrap_or_default().trim() {
            written if written == key => return offset,
            written if offset > 0 && written.starts_with('[') => break,
            _ => offset += line.len(),
        }
    }
    0
}
