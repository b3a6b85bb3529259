//! A Perfetto trace, written as the events come: launches are instants, and operations are slices.

mod protos;
mod stream;
mod tracks;

use std::{
    fmt::Write as _,
    io::{self, Write},
};

use acctrace_model::{
    launch::{Dimensions, by},
    text::counted,
};

use self::{
    protos::{INSTANT, SLICE_BEGIN, SLICE_END},
    stream::{Stream, Value},
    tracks::{SHARED_TRACK, Tracks},
};
use crate::{
    event::{Event, Kind, Launch, Lost, Operation, Sink},
    source::Source,
};

/// Every replay repeats them, so a large graph's would swamp the file.
const GRAPH_KERNELS_NAMED: usize = 32;

pub struct Perfetto<W> {
    stream: Stream<W>,
    source: Source,
    tracks: Tracks,
    without_track: u64,
    scratch: String,
}

impl<W: Write> Perfetto<W> {
    /// It buffers by itself.
    pub fn new(output: W) -> Self {
        Self {
            stream: Stream::new(output),
            source: Source::default(),
            tracks: Tracks::default(),
            without_track: 0,
            scratch: String::new(),
        }
    }

    /// Fails if any write did. Otherwise it returns what the trace lacks.
    pub fn finish(self) -> io::Result<Vec<String>> {
        self.stream.finish()?;
        Ok(Vec::from_iter((self.without_track > 0).then(|| {
            let calls = counted(self.without_track, "call is", "calls are");
            format!(
                "there are too many threads for a track each, so {calls} on the track 'acctrace'"
            )
        })))
    }

    fn track(&mut self, ids: [u32; 2], rank: Option<u32>) -> u64 {
        self.tracks.of_thread(&mut self.stream, &self.source, ids, rank).unwrap_or_else(|| {
            self.without_track += 1;
            self.tracks.shared(&mut self.stream)
        })
    }

    fn annotate_dimensions(&mut self, name: &str, dimensions: Option<Dimensions>) {
        if dimensions.is_some() {
            self.scratch.clear();
            let _ = write!(self.scratch, "{}", by(dimensions));
            self.stream.annotate(name, Some(Value::Text(&self.scratch)));
        }
    }

    fn launch(&mut self, launch: &Launch<'_>) {
        let track = self.track([launch.pid, launch.tid], launch.rank);
        let time_ns = self.source.wall_clock(launch.time_ns);
        self.stream.annotate("api", Some(Value::Text(&launch.api)));
        self.annotate_dimensions("grid", launch.grid);
        self.annotate_dimensions("block", launch.block);
        self.annotate_dimensions("work_items", launch.work_items);
        let stream = &mut self.stream;
        stream.annotate("shared_bytes", launch.shared_bytes.map(Value::Number));
        stream.annotate("stream", launch.stream.map(Value::Address));
        let Some(kernels) = &launch.kernels else {
            return launch.each_kernel(|kernel| {
                instant(stream, track, time_ns, launch.captured, ["launch", &kernel.title()]);
            });
        };
        stream.annotate("kernel_count", Some(Value::Number(kernels.len() as u64)));
        stream
            .annotate("kernels_incomplete", launch.kernels_incomplete.as_deref().map(Value::Text));
        let mut places = 0..GRAPH_KERNELS_NAMED;
        launch.each_kernel(|kernel| {
            if let Some(place) = places.next() {
                stream.annotate(&format!("kernel_{place:02}"), Some(Value::Text(&kernel.title())));
            }
        });
        let name = format!("graph {:#x}", launch.handle);
        instant(stream, track, time_ns, launch.captured, ["replay", &name]);
    }

    fn operation(&mut self, operation: &Operation<'_>) {
        let track = self.track([operation.pid, operation.tid], operation.rank);
        let start = self.source.wall_clock(operation.time_ns);
        let stream = &mut self.stream;
        stream.annotate("bytes", operation.bytes.map(Value::Number));
        stream.annotate("address", operation.address.map(Value::Address));
        stream.annotate("direction", operation.direction.as_deref().map(Value::Text));
        stream.annotate("stream", operation.stream.map(Value::Address));
        stream.annotate("error", operation.failure().as_deref().map(Value::Text));
        let title = [&*operation.kind, &*operation.api];
        // Slices of different threads would not nest on the shared track.
        let is_slice = !operation.captured && track != SHARED_TRACK;
        match operation.duration_ns {
            // Perfetto shows a slice without an end as one that did not end.
            _ if is_slice && operation.unfinished => {
                stream.event(SLICE_BEGIN, track, start, Some(title));
            }
            Some(duration) if is_slice => {
                let end = self.source.wall_clock(operation.time_ns.saturating_add(duration));
                stream.event(SLICE_BEGIN, track, start, Some(title));
                stream.event(SLICE_END, track, end, None);
            }
            _ => instant(stream, track, start, operation.captured, title),
        }
    }

    fn lost(&mut self, lost: &Lost<'_>) {
        let track = self.tracks.shared(&mut self.stream);
        self.stream.annotate("count", Some(Value::Number(lost.count)));
        let (time_ns, name) =
            (self.source.wall_clock(lost.time_ns), format!("lost: {}", &*lost.cause));
        self.stream.event(INSTANT, track, time_ns, Some(["lost", &name]));
    }
}

fn instant(
    stream: &mut Stream<impl Write>,
    track: u64,
    time_ns: u64,
    captured: bool,
    title @ [_, name]: [&str; 2],
) {
    match captured {
        true => {
            stream.event(INSTANT, track, time_ns, Some(["captured", &format!("captured: {name}")]))
        }
        false => stream.event(INSTANT, track, time_ns, Some(title)),
    }
}

impl<W: Write> Sink for Perfetto<W> {
    fn take(&mut self, event: &Event<'_>) {
        match event.0 {
            _ if self.stream.has_failed() => {}
            Kind::Launch(launch) => self.launch(launch),
            Kind::Operation(operation) => self.operation(operation),
            Kind::Lost(lost) => self.lost(lost),
            Kind::Begin(header) => self.source.begin(header),
            Kind::RuntimeLoad(load) => self.source.note_name(load),
            Kind::Stack(_) | Kind::Warning(_) | Kind::Time(_) => {}
        }
    }
}
