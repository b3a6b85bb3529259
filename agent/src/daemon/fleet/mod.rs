//! What operators' own tools see of the daemon.

mod counters;
pub(super) mod http;
pub(super) mod otlp;
pub(super) mod systemd;

use acctrace_symbols::Process;
use nix::time::{ClockId, clock_gettime};

pub(super) use self::counters::{Counters, Metric};
use super::Core;

/// A name that ends in `_total` is a counter's.
macro_rules! metrics {
    ($($constant:ident $name:literal $help:literal)*) => {
        $(pub(super) const $constant: Metric = Metric { name: $name, help: $help };)*
    };
}

metrics! {
    BUILD "acctrace_build_info" "Always 1."
    CONFIG "acctrace_config_ok" "0 while the config file is refused and an older one is in force."
    CRASHES "acctrace_crashes_total" "Accelerator processes that have crashed."
    ERRORS "acctrace_errors_total" "Waits, copies and allocations that returned an error."
    EXPORT_FAILURES "acctrace_export_failures_total" "OTLP requests that failed."
    FAULTS "acctrace_device_faults_total" "Faults that a driver has reported."
    GUESTS "acctrace_guests" "Commands that use the daemon's probes."
    LAUNCHES "acctrace_launches_total" "Launches that were seen, without those of gaps."
    LOST "acctrace_lost_total" "Records that were lost."
    MISSED "acctrace_missed_processes_total" "Processes that had no probes before they were done with a runtime."
    PROBE_TIME "acctrace_probe_seconds_total" "Estimated time that probes took from the busiest thread of each process."
    PROCESSES "acctrace_processes" "Processes that use a runtime."
    REFUSALS "acctrace_refused_requests_total" "Requests to the socket that got an error."
    RULES "acctrace_rule_matches_total" "Times that a rule's condition held."
    SAMPLED "acctrace_sampled_processes" "Processes that their budget has lately left without probes."
    STATE_BYTES "acctrace_state_bytes" "Size of the saved histories and snapshots."
    STATE_FAILURES "acctrace_state_write_failures_total" "Histories that could not be written."
    TRACEPOINTS "acctrace_tracepoint_open" "1 for each tracepoint that is being read."
    WAITS "acctrace_wait_seconds" "The longest wait in progress, for the 32 processes that have waited longest."
    CPU "process_cpu_seconds_total" "The daemon's own processor time."
    DESCRIPTORS "process_open_fds" "The daemon's open descriptors."
    MEMORY "process_resident_memory_bytes" "The daemon's resident memory."
}

impl Core {
    fn measure(&self) -> Counters {
        let (mut all, usage, own) =
            (self.recorder.lock().measure(), self.store.usage(), Process::own());
        let cpu = clock_gettime(ClockId::CLOCK_PROCESS_CPUTIME_ID).map(std::time::Duration::from);
        let resident =
            own.status().ok().and_then(|it| it.field("VmRSS")?.strip_suffix(" kB")?.parse().ok());
        all.add(BUILD, &[("version", env!("CARGO_PKG_VERSION"))], 1.0);
        all.add(LOST, &[("cause", "history")], usage.dropped as f64);
        all.add(LOST, &[("cause", "log")], self.outlet.dropped() as f64);
        for (metric, value) in [
            (CONFIG, f64::from(u8::from(self.has_good_config()))),
            (STATE_BYTES, usage.bytes as f64),
            (STATE_FAILURES, usage.failures as f64),
            (CPU, cpu.unwrap_or_default().as_secs_f64()),
            (DESCRIPTORS, std::fs::read_dir(own.entry("fd")).map_or(0, Iterator::count) as f64),
            (MEMORY, resident.unwrap_or(0.0) * 1024.0),
        ] {
            all.add(metric, &[], value);
        }
        all
    }
}
