//! The program's own static variables, which are copied if they are few.

use acctrace_symbols::{Machine as _, Mapping, Process};

use super::recorder::Recorder;

const MAX_BYTES: u64 = 256 << 10;

pub(super) fn copy(recorder: &Recorder, thread: Process) {
    let Some(program) = thread.program() else { return };
    let mappings = recorder.space().mappings();
    let is_programs = |mapping: &Mapping| mapping.path.as_os_str() == program.as_os_str();
    let Some(last) = mappings.iter().rposition(is_programs) else { return };
    let data = &mappings[last];
    let relocated = mappings[..last].last().filter(|it| is_programs(it) && !it.executable);
    let zeroed =
        mappings.get(last + 1).filter(|it| it.inode == 0 && it.range.start == data.range.end);
    let mut left = MAX_BYTES;
    for Mapping { range, .. } in [Some(data), zeroed, relocated].into_iter().flatten() {
        if let Some(rest) = left.checked_sub(range.end - range.start) {
            recorder.copy(range.clone());
            left = rest;
        }
    }
}
