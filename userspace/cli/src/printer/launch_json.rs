//! Launches as JSON, quickly: programs repeat their launches, and then only the time differs.

use acctrace_model::{
    launch::Launch,
    record::{LAUNCH_LINE_START, Record},
};

const SLOT_BITS: u32 = 10;
const MAX_TAIL_BYTES: usize = 8 << 10;

/// Recent launches, each with the text that follows its time.
pub(super) struct LaunchJson(Vec<Option<(Launch, Vec<u8>)>>);

impl Default for LaunchJson {
    fn default() -> Self {
        Self(vec![None; 1 << SLOT_BITS])
    }
}

impl LaunchJson {
    pub(super) fn write(&mut self, launch: &Launch, line: &mut Vec<u8>) {
        let start = line.len();
        line.extend_from_slice(LAUNCH_LINE_START);
        let _ = serde_json::to_writer(&mut *line, &launch.time_ns);
        let slot = &mut self.0[slot_of(launch)];
        if let Some((earlier, tail)) = slot {
            earlier.time_ns = launch.time_ns;
            if earlier == launch {
                return line.extend_from_slice(tail);
            }
        }
        let tail_start = line.len();
        line.truncate(start);
        let _ = serde_json::to_writer(&mut *line, &Record::Launch(launch.clone()));
        let tail = line.get(tail_start..).filter(|tail| tail.len() <= MAX_TAIL_BYTES);
        *slot = tail.map(|tail| (launch.clone(), tail.to_vec()));
    }
}

fn slot_of(launch: &Launch) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let [x, y, z] = launch.grid.unwrap_or_default();
    let parts = [launch.handle, launch.tid.into(), launch.stream.unwrap_or(0), x, y, z];
    let hash = parts.into_iter().fold(0u64, |hash, part| (hash ^ part).wrapping_mul(GOLDEN_RATIO));
    (hash >> (u64::BITS - SLOT_BITS)) as usize
}

#[cfg(test)]
mod tests {
    use acctrace_model::kernel::Kernel;

    use super::*;

    #[test]
    fn remembered_text_is_what_serde_would_write() {
        let mut json = LaunchJson::default();
        for (time_ns, shared_bytes) in [(7, 1), (123_456, 1), (8, 2), (9, 1)] {
            let mut launch = Launch::new("backend", "api", Kernel::unnamed("why").into());
            (launch.time_ns, launch.shared_bytes) = (time_ns, Some(shared_bytes));
            let mut line = b"before".to_vec();
            json.write(&launch, &mut line);
            assert_eq!(line[6..], serde_json::to_vec(&Record::Launch(launch)).unwrap());
        }
    }
}
