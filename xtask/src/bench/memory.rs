//! The sum of the peak resident memory of a tool's processes.

use std::{collections::HashMap, fs, path::Path, process::Child, thread, time::Duration};

/// The latest high-water mark of each process, in KiB. Until its exec a child has its parent's.
#[derive(Default)]
pub(super) struct Peaks(HashMap<u32, u64>);

impl Peaks {
    /// Until `wrapper` exits. Whatever traces `service` counts too, even if it has left the family.
    pub(super) fn watch(&mut self, wrapper: &mut Child, service: u32) {
        while wrapper.try_wait().unwrap().is_none() {
            // Below `timeout` comes `time`, and then the tool.
            let mut due: Vec<_> = children(wrapper.id()).into_iter().flat_map(children).collect();
            let tracer = status(service, "TracerPid:").and_then(|tid| status(tid as u32, "Tgid:"));
            due.extend(tracer.map(|pid| pid as u32));
            while let Some(pid) = due.pop() {
                self.0.extend(status(pid, "VmHWM:").map(|peak| (pid, peak)));
                due.extend(children(pid));
            }
            thread::sleep(Duration::from_micros(200));
        }
    }

    /// Looking may miss the last growth of a process; for the largest, `time` has the exact figure.
    pub(super) fn mebibytes(&self, written_by_time: &Path) -> f64 {
        let exact: u64 = fs::read_to_string(written_by_time).unwrap().trim().parse().unwrap();
        let largest = *self.0.values().max().expect("no process of the tool was seen");
        (self.0.values().sum::<u64>() + exact.saturating_sub(largest)) as f64 / 1024.0
    }
}

pub(super) fn children(pid: u32) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
}

pub(super) fn status(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}

pub(crate) fn resident_megabytes(pid: u32) -> f64 {
    status(pid, "VmRSS:").unwrap() as f64 * 1024.0 / 1e6
}
