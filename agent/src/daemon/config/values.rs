//! The kinds of value in a config file, each with its own complaint.

use std::time::Duration;

use acctrace_symbols::Process;
use serde::Deserialize;

use crate::Exclusion;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Time(pub(crate) Duration);

impl Time {
    pub(crate) fn nanoseconds(self) -> u64 {
        self.0.as_nanos() as u64
    }
}

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const RANGE: std::ops::RangeInclusive<Duration> =
            Duration::from_secs(1)..=Duration::from_secs(10 * 366 * 24 * 3600);
        let time = humantime::parse_duration(&text).ok().filter(|time| RANGE.contains(time));
        time.map(Self).ok_or(r#"give a time from 1s to 10y, as in "30s", "5m" or "7d""#)
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Share(pub(crate) f64);

impl Default for Share {
    fn default() -> Self {
        Self(0.01)
    }
}

impl TryFrom<String> for Share {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let percent = text.strip_suffix('%').and_then(|number| number.trim().parse().ok());
        let percent = percent.filter(|percent| (0.01..=100.0).contains(percent));
        percent.map(|it: f64| Self(it / 100.0)).ok_or(r#"give "0.01%" to "100%""#)
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Bytes(pub(crate) u64);

impl TryFrom<String> for Bytes {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let units = [("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30)];
        let units =
            units.into_iter().chain([("kB", 1000), ("MB", 1_000_000), ("GB", 1_000_000_000)]);
        let in_unit =
            |(unit, bytes)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(bytes);
        let bytes = units.into_iter().find_map(in_unit).filter(|bytes| *bytes > 0);
        bytes.map(Self).ok_or(r#"give a size, as in "500KiB", "256MiB" or "2GB""#)
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
pub(crate) struct Bounded<const LEAST: usize, const MOST: usize>(pub(crate) usize);

impl<const LEAST: usize, const MOST: usize> TryFrom<i64> for Bounded<LEAST, MOST> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        let fitting = usize::try_from(number).ok().filter(|it| (LEAST..=MOST).contains(it));
        fitting.map(Self).ok_or_else(|| format!("give a number from {LEAST} to {MOST}"))
    }
}

/// With no slash at its end.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Endpoint(pub(crate) String);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_web = |url: hyper::Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let url = text.parse().is_ok_and(is_web).then(|| text.trim_end_matches('/').into());
        url.map(Self)
            .ok_or(r#"give a collector's OTLP/HTTP address, as in "http://localhost:4318""#)
    }
}

/// A name, a cgroup and a container. A process fits if it has all that are given.
pub(super) struct Selector<'a>(pub(super) [&'a Option<String>; 3]);

impl Selector<'_> {
    pub(super) fn fits(&self, process: Process) -> bool {
        let [name, cgroup, container] = self.0.map(Option::as_deref);
        // In a cgroup namespace, a path may begin with steps up.
        let is_within = |wanted: &str| {
            let wanted = format!("/{}/", wanted.trim_matches('/'));
            process.cgroup_paths().iter().any(|path| format!("{path}/").contains(&wanted))
        };
        let is_in = |wanted: &str| {
            let prefix = wanted.split_once("://").map_or(wanted, |(_, id)| id);
            process.containers().iter().any(|id| id.starts_with(prefix))
        };
        name.is_none_or(|name| Exclusion::Name(name.into()).covers(process))
            && cgroup.is_none_or(is_within)
            && container.is_none_or(is_in)
    }
}
