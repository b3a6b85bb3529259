//! Reads one of the kernel's tracepoints, by the layout that tracefs gives for it.

use std::{ffi::CString, fs, io, ops::Range, path::Path};

use foldhash::HashMap;
use perf_event::{Builder, SampleFlag, Sampler, data::Record, events};

use crate::sys;

const FOLDERS: [&str; 2] = ["/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"];
const RING_BYTES: usize = 8 << 10;

pub struct Tracepoint {
    samplers: Vec<Sampler>,
    fields: HashMap<String, Range<usize>>,
}

pub struct Hit<'a> {
    /// The process that was running.
    pub pid: u32,
    bytes: &'a [u8],
    fields: &'a HashMap<String, Range<usize>>,
}

impl Tracepoint {
    /// `event` is `SYSTEM/NAME`. The kernel applies `filter`, which is written as for tracefs.
    pub fn open(event: &str, filter: Option<&str>) -> io::Result<Self> {
        let folder = FOLDERS.iter().map(|it| Path::new(it).join(event)).find(|it| it.exists());
        let folder = folder.ok_or(io::ErrorKind::NotFound)?;
        let id = fs::read_to_string(folder.join("id"))?.trim().parse().map_err(io::Error::other)?;
        let fields = fs::read_to_string(folder.join("format"))?.lines().filter_map(field).collect();
        let filter = filter.map(CString::new).transpose()?;
        let open = |processor: u32| {
            let mut sampler = Builder::new(events::Tracepoint::with_id(id))
                .any_pid()
                .one_cpu(processor as usize)
                .include_kernel()
                .sample(SampleFlag::TID | SampleFlag::RAW)
                .sample_period(1)
                .wakeup_events(1)
                .build()?
                .sampled(RING_BYTES)?;
            filter.iter().try_for_each(|it| sys::set_filter(sys::descriptor_of(&sampler), it))?;
            sampler.enable().map(|()| sampler)
        };
        let processors = aya::util::online_cpus().map_err(|(_, error)| error)?;
        Ok(Self { samplers: processors.into_iter().map(open).collect::<io::Result<_>>()?, fields })
    }

    /// Returns how many were lost.
    pub fn drain(&mut self, mut take: impl FnMut(Hit<'_>)) -> u64 {
        let mut lost = 0;
        for sampler in &mut self.samplers {
            while let Some(record) = sampler.next_record() {
                match record.parse_record() {
                    Ok(Record::Sample(sample)) => take(Hit {
                        pid: sample.pid().unwrap_or(0),
                        bytes: sample.raw().unwrap_or_default(),
                        fields: &self.fields,
                    }),
                    Ok(Record::Lost(record)) => lost += record.lost,
                    _ => {}
                }
            }
        }
        lost
    }
}

/// From `field:TYPE NAME; offset:N; size:N; ...`.
fn field(line: &str) -> Option<(String, Range<usize>)> {
    let mut parts = line.trim().strip_prefix("field:")?.split(';');
    let name = parts.next()?.rsplit(' ').next()?;
    let mut number = |key| parts.next()?.trim().strip_prefix(key)?.parse::<usize>().ok();
    let (offset, size) = (number("offset:")?, number("size:")?);
    Some((name.into(), offset..offset + size))
}

impl Hit<'_> {
    pub fn number(&self, field: &str) -> Option<u64> {
        let bytes = self.bytes.get(self.fields.get(field)?.clone())?;
        Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// The field has the text's offset in its lower half, and its length in the upper.
    pub fn text(&self, field: &str) -> Option<String> {
        let place = self.number(field)? as usize;
        let bytes = self.bytes.get(place & 0xffff..)?.get(..place >> 16)?;
        Some(String::from_utf8_lossy(bytes).trim_end_matches(['\0', '\n']).into())
    }
}
