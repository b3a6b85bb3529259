//! Finds the rank that differs from the others.

use std::collections::BTreeMap;

use acctrace_model::{
    history::History,
    kernel::{Kernel, KernelName},
    pattern::Pattern,
};
use serde::Serialize;

use super::report::Report;
use crate::history::lines::ending;

#[derive(Serialize)]
#[serde(tag = "type", rename = "divergence")]
pub(super) struct Verdict {
    /// The likeliest first. With none, no difference was found.
    pub(super) diverged: Vec<Diverged>,
    pub(super) counts_compared: bool,
}

#[derive(Serialize)]
pub(super) struct Diverged {
    #[serde(skip)]
    pub(super) index: usize,
    host: String,
    pid: u32,
    rank: Option<u32>,
    last_kernel: Option<String>,
    /// It completes "it".
    pub(super) reason: String,
}

/// Counts with gaps in them cannot be compared.
fn exact(report: &Report) -> Option<&History> {
    report.history.as_ref().filter(|it| it.gaps == 0 && it.lost_on_host == 0 && !it.missed_start)
}

pub(super) fn collectives(report: &Report) -> Option<u64> {
    let family: Pattern = "collective".parse().ok()?;
    let is_collective = |name: &str| {
        let name = KernelName { demangled: name.into(), symbol: name.into(), source: "" };
        family.matches(&Kernel::Named(name)).is_some()
    };
    Some(
        exact(report)?
            .kernels
            .iter()
            .filter(|it| is_collective(&it.kernel))
            .map(|it| it.launches)
            .fold(0, u64::saturating_add),
    )
}

/// Not one from before a gap.
fn last_kernel(report: &Report) -> Option<&str> {
    let history = report.history.as_ref()?;
    let whole_since_ns = history.last_gap.map_or(Some(0), |gap| gap.to_ns)?;
    history.last_launch().filter(|last| last.time_ns > whole_since_ns).map(|last| &*last.kernel)
}

/// What has gone wrong, and when.
type Trouble = fn(&History) -> Option<(u64, String)>;

fn device_trouble(history: &History) -> Option<(u64, String)> {
    let fault = history.fault.as_ref().filter(|it| it.is_own);
    // A program goes on from some errors, such as a lack of memory.
    let is_last_word =
        |time_ns| history.last_good_sync.as_ref().is_none_or(|sync| sync.time_ns < time_ns);
    let error = history.last_error.as_ref().filter(|it| is_last_word(it.time_ns));
    let fault = fault.map(|it| (it.time_ns, format!("had a device fault, {}", it.description)));
    let error = error.map(|it| (it.time_ns, format!("got {} from {}", it.failure(), it.api)));
    fault.into_iter().chain(error).min()
}

/// One that ends in a wait is most likely the victim of its own watchdog.
fn bad_end(history: &History) -> Option<(u64, String)> {
    let end = history.end.as_ref().filter(|_| history.waits.is_empty())?;
    (end.signal.is_some() || end.status.is_some_and(|it| it != 0))
        .then(|| (history.time_ns, ending(end)))
}

/// Those that differ from a majority in what `sign` says of them.
fn outvoted(
    reports: &[&Report],
    sign: impl Fn(&Report) -> Option<String>,
) -> Option<Vec<(usize, String)>> {
    let signs = Vec::from_iter(
        reports.iter().enumerate().filter_map(|(index, it)| Some((index, sign(it)?))),
    );
    let mut votes = BTreeMap::<_, usize>::new();
    signs.iter().for_each(|(_, sign)| *votes.entry(sign).or_default() += 1);
    let (usual, count) = votes.into_iter().find(|(_, count)| count * 2 > reports.len())?;
    let odd = signs.iter().filter(|(_, sign)| sign != usual);
    let odd =
        odd.map(|(index, sign)| (*index, format!("{sign}, while each of {count} others {usual}")));
    Some(Vec::from_iter(odd)).filter(|odd| !odd.is_empty())
}

/// By the hosts' clocks.
fn first_with(reports: &[&Report], trouble: Trouble) -> Option<Vec<(usize, String)>> {
    let dated = |(index, report): (usize, &&Report)| {
        let history = report.history.as_ref()?;
        let (time_ns, what) = trouble(history)?;
        Some((
            history.unix_time_ns.saturating_sub(history.time_ns.saturating_sub(time_ns)),
            index,
            what,
        ))
    };
    let troubles = Vec::from_iter(reports.iter().enumerate().filter_map(dated));
    let others = if troubles.len() > 1 { ", before any other" } else { "" };
    troubles.into_iter().min().map(|(_, index, what)| vec![(index, what + others)])
}

/// Without a majority, as of two ranks: those that the others wait for.
fn awaited(reports: &[&Report]) -> Option<Vec<(usize, String)>> {
    let (waiting, others): (Vec<_>, Vec<_>) =
        (0..reports.len()).partition(|it| !reports[*it].waiting().is_empty());
    let reason = |index| (index, "does not wait for its device, while others do".into());
    (!waiting.is_empty() && !others.is_empty()).then(|| others.into_iter().map(reason).collect())
}

fn hindmost(
    reports: &[&Report],
    count: fn(&Report) -> Option<u64>,
    noun: &str,
) -> Option<Vec<(usize, String)>> {
    let mut counts: Vec<_> = reports
        .iter()
        .map(|it| count(it))
        .zip(0..)
        .map(|(it, index)| Some((it?, index)))
        .collect::<Option<_>>()?;
    counts.sort_unstable();
    let [(least, index), (next, _), ..] = counts[..] else { return None };
    (least < next)
        .then(|| vec![(index, format!("has made {least} {noun}, and every other at least {next}"))])
}

/// A launcher, or a worker that loads data, is no rank.
fn ranks_among(reports: &[Report]) -> Vec<usize> {
    let signs: [fn(&Report) -> bool; 3] = [
        |it| it.origin.rank.is_some() && it.last_kernel().is_some(),
        |it| it.origin.rank.is_some() || it.last_kernel().is_some(),
        |_| true,
    ];
    let having = |sign: fn(&Report) -> bool| {
        Vec::from_iter((0..reports.len()).filter(|it| sign(&reports[*it])))
    };
    let [launching, known, all] = signs.map(having);
    // A rank may have diverged before its first launch.
    let is_alone = |index: &usize| {
        launching.iter().all(|it| reports[*it].origin.rank != reports[*index].origin.rank)
    };
    let ranks =
        Vec::from_iter(known.into_iter().filter(|it| launching.contains(it) || is_alone(it)));
    if ranks.len() > 1 { ranks } else { all }
}

pub(super) fn compare(all: &[Report]) -> Verdict {
    let indices = ranks_among(all);
    let reports = &Vec::from_iter(indices.iter().map(|index| &all[*index]));
    let launches: fn(&Report) -> Option<u64> = |it| Some(exact(it)?.launches);
    let wait = |it: &Report| {
        Some(
            it.waiting()
                .first()
                .map_or("waits in no call".into(), |it| format!("waits in {}", it.1)),
        )
    };
    let found = first_with(reports, device_trouble)
        .or_else(|| {
            outvoted(reports, |it| Some(format!("has launched {} collectives", collectives(it)?)))
        })
        .or_else(|| first_with(reports, bad_end))
        .or_else(|| outvoted(reports, |it| Some(format!("last launched {}", last_kernel(it)?))))
        .or_else(|| outvoted(reports, wait))
        .or_else(|| {
            outvoted(reports, |it| {
                Some(format!("is in {}", it.chief_thread()?.python_line()?.text()))
            })
        })
        .or_else(|| outvoted(reports, |it| Some(format!("has made {} launches", launches(it)?))))
        .or_else(|| awaited(reports))
        .or_else(|| hindmost(reports, collectives, "collective launches"))
        .or_else(|| hindmost(reports, launches, "launches"));
    let describe = |(index, reason): (usize, String)| {
        let report @ Report { host, pid, origin, .. } = reports[index];
        let last_kernel = report.last_kernel().map(Into::into);
        Diverged {
            index: indices[index],
            host: host.clone(),
            pid: *pid,
            rank: origin.rank,
            last_kernel,
            reason,
        }
    };
    Verdict {
        diverged: found.into_iter().flatten().map(describe).collect(),
        counts_compared: reports.iter().all(|it| exact(it).is_some()),
    }
}
