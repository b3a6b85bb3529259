//! Crashes and device faults, from the kernel's tracepoints.

use std::io;

use acctrace_model::{api::FaultTracepoint, history::Fault};
use acctrace_tracer::{Hit, Tracepoint, monotonic_ns};
use nix::sys::signal::Signal;

use super::Recorder;
use crate::daemon::{config::Trigger, fleet};

pub(super) const CRASH_SIGNALS: [Signal; 7] = [
    Signal::SIGILL,
    Signal::SIGTRAP,
    Signal::SIGABRT,
    Signal::SIGBUS,
    Signal::SIGFPE,
    Signal::SIGSEGV,
    Signal::SIGSYS,
];
const SIGNALS: &str = "signal/signal_deliver";
/// An open tracepoint keeps its driver from being unloaded, so it is closed when nobody uses that.
const LINGER_NS: u64 = 5_000_000_000;
const RETRY_NS: u64 = 60_000_000_000;
const MAX_MESSAGE_CHARACTERS: usize = 400;

struct Alarm {
    event: &'static str,
    /// `None` where it cannot be opened.
    tracepoint: Option<Tracepoint>,
    opened_ns: u64,
    needed_ns: u64,
}

#[derive(Default)]
pub(super) struct Alarms {
    all: Vec<Alarm>,
    has_warned: bool,
}

impl Alarms {
    /// Fails only the first time that one exists and cannot be opened.
    fn need(&mut self, event: &'static str, filter: Option<&str>, now_ns: u64) -> io::Result<()> {
        if let Some(alarm) = self.all.iter_mut().find(|alarm| alarm.event == event) {
            alarm.needed_ns = now_ns;
            return Ok(());
        }
        let (tracepoint, error) = match Tracepoint::open(event, filter) {
            Ok(tracepoint) => (Some(tracepoint), None),
            Err(error) => (None, Some(error).filter(|it| it.kind() != io::ErrorKind::NotFound)),
        };
        self.all.push(Alarm { event, tracepoint, opened_ns: now_ns, needed_ns: now_ns });
        error.filter(|_| !std::mem::replace(&mut self.has_warned, true)).map_or(Ok(()), Err)
    }

    fn drain(&mut self, event: &str, take: impl FnMut(Hit<'_>)) -> u64 {
        let alarm = self.all.iter_mut().find(|alarm| alarm.event == event);
        alarm.and_then(|alarm| alarm.tracepoint.as_mut()).map_or(0, |it| it.drain(take))
    }

    pub(super) fn open(&self) -> impl Iterator<Item = &'static str> {
        self.all.iter().filter(|alarm| alarm.tracepoint.is_some()).map(|alarm| alarm.event)
    }
}

/// With its code, and the pid if the message has one.
fn describe(hit: &Hit<'_>, about: &FaultTracepoint) -> (u64, String, Option<u32>) {
    let (code, text) =
        (hit.number(about.code).unwrap_or(0), |field| hit.text(field).unwrap_or_default());
    let message = String::from_iter(text(about.message).chars().take(MAX_MESSAGE_CHARACTERS));
    let after = message.split_once("pid=").map(|(_, after)| after);
    let pid =
        after.and_then(|it| it.split(|each: char| !each.is_ascii_digit()).next()?.parse().ok());
    (code, format!("{} {code} on {}: {message}", about.code_name, text(about.device)), pid)
}

impl Recorder {
    /// Opens and closes the tracepoints as processes come and go, and reads them.
    pub(super) fn tend_alarms(&mut self) {
        self.read_alarms();
        let now_ns = monotonic_ns();
        let is_used =
            |name| self.processes.values().flat_map(|it| &it.loads).any(|it| it.backend == name);
        let used = self.equipment.apis.iter().filter(|api| is_used(api.backend.name));
        let mut wanted = Vec::from_iter(used.filter_map(|api| Some((api.faults?.event, None))));
        let signals = CRASH_SIGNALS.map(|signal| format!("sig == {}", signal as i32)).join(" || ");
        let filter = format!("sa_handler == 0 && ({signals})");
        wanted.extend((!self.processes.is_empty()).then_some((SIGNALS, Some(&*filter))));
        self.alarms.all.retain(|alarm| match alarm.tracepoint {
            Some(_) => {
                now_ns - alarm.needed_ns < LINGER_NS || wanted.iter().any(|it| it.0 == alarm.event)
            }
            None => now_ns - alarm.opened_ns < RETRY_NS && now_ns - alarm.needed_ns < LINGER_NS,
        });
        for (event, filter) in wanted {
            if let Err(error) = self.alarms.need(event, filter, now_ns) {
                let cure = "the daemon needs CAP_PERFMON, and to read tracefs";
                self.equipment
                    .outlet
                    .warn(format!("cannot open the tracepoint {event}: {error}; {cure}"));
            }
        }
    }

    pub(super) fn read_alarms(&mut self) {
        let mut lost = self.alarms.drain(SIGNALS, |hit| {
            if let Some(process) = self.processes.get_mut(&hit.pid) {
                // Writing its core can take minutes, in which the host may be reset.
                (process.fatal_signal, process.is_urgent) =
                    (hit.number("sig").map(|it| it as i32), true);
            }
        });
        for api in self.equipment.apis {
            let (Some(about), mut faults) = (&api.faults, Vec::new()) else { continue };
            lost += self.alarms.drain(about.event, |hit| faults.push(describe(&hit, about)));
            faults.into_iter().for_each(|fault| self.on_fault(api.backend.name, fault));
        }
        if lost > 0 {
            self.counters.add(fleet::LOST, &[("cause", "tracepoint")], lost as f64);
        }
    }

    fn on_fault(&mut self, backend: &str, (code, description, pid): (u64, String, Option<u32>)) {
        self.counters.add(fleet::FAULTS, &[("backend", backend), ("code", &code.to_string())], 1.0);
        self.equipment.outlet.warn(format!("a device has faulted: {description}"));
        let mut fault = Fault::default();
        (fault.time_ns, fault.description, fault.is_own) =
            (monotonic_ns(), description, pid.is_some());
        for (own_pid, process) in &mut self.processes {
            if pid.is_none_or(|pid| pid == *own_pid)
                && process.loads.iter().any(|it| it.backend == backend)
            {
                // One that is surely its own says more than a later one that may not be.
                let kept = &mut process.track.history.fault;
                *kept = kept
                    .take()
                    .filter(|it| it.is_own && !fault.is_own)
                    .or_else(|| Some(fault.clone()));
                process.is_urgent = true;
                let what = || format!("uses a device with a fault: {}", fault.description);
                self.rules.fire(process, (Trigger::Fault, u64::MAX), fault.time_ns, what);
            }
        }
    }
}
