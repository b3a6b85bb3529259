//! Writes packets, with each text spelled out only once.

use std::io::{self, Write};

use super::protos::{
    CLOCK_REALTIME, ClockSnapshot, DebugAnnotation, INCREMENTAL_STATE_CLEARED, InternedData,
    InternedString, NEEDS_INCREMENTAL_STATE, TracePacket, TracePacketDefaults, TrackDescriptor,
    TrackEvent,
};
use crate::{export::printable, table::Table};

const FLUSH_AT_BYTES: usize = 128 << 10;

/// Where a text is used. Perfetto keeps a table for each.
#[derive(Clone, Copy)]
enum Role {
    Category,
    Name,
    AnnotationName,
    AnnotationValue,
}

pub(super) enum Value<'a> {
    Number(u64),
    Address(u64),
    Text(&'a str),
}

pub(super) struct Stream<W> {
    output: W,
    buffer: Vec<u8>,
    failure: Option<io::Error>,
    /// A full table starts over. Ids are never used twice, so nothing is lost but some bytes.
    ids: [Table<Box<str>, u64, 50_000, { 8 << 20 }>; 4],
    last_id: u64,
    // What the next event will carry.
    new_texts: Option<InternedData>,
    annotations: Vec<DebugAnnotation>,
}

impl<W: Write> Stream<W> {
    pub(super) fn new(output: W) -> Self {
        let mut stream = Self {
            output,
            buffer: Vec::new(),
            failure: None,
            ids: Default::default(),
            last_id: 0,
            new_texts: None,
            annotations: Vec::new(),
        };
        stream.packet(&mut TracePacket {
            clock_snapshot: Some(ClockSnapshot { primary_trace_clock: CLOCK_REALTIME }),
            trace_packet_defaults: Some(TracePacketDefaults { timestamp_clock_id: CLOCK_REALTIME }),
            sequence_flags: INCREMENTAL_STATE_CLEARED,
            ..TracePacket::default()
        });
        stream
    }

    pub(super) fn track(&mut self, track: TrackDescriptor) {
        self.packet(&mut TracePacket { track_descriptor: Some(track), ..TracePacket::default() });
    }

    /// Adds to the next event, if the value is known.
    pub(super) fn annotate(&mut self, name: &str, value: Option<Value<'_>>) {
        let Some(value) = value else { return };
        let name_iid = self.id(Role::AnnotationName, name);
        let mut annotation = DebugAnnotation { name_iid, ..DebugAnnotation::default() };
        match value {
            Value::Number(number) => annotation.uint_value = Some(number),
            Value::Address(address) => annotation.pointer_value = Some(address),
            Value::Text(text) => {
                annotation.string_value_iid = Some(self.id(Role::AnnotationValue, text));
            }
        }
        self.annotations.push(annotation);
    }

    /// The title is a category and a name. The end of a slice has none.
    pub(super) fn event(&mut self, kind: u32, track: u64, time_ns: u64, title: Option<[&str; 2]>) {
        let event = TrackEvent {
            kind,
            track_uuid: track,
            category_iid: title.map(|[category, _]| self.id(Role::Category, category)),
            name_iid: title.map(|[_, name]| self.id(Role::Name, name)),
            debug_annotations: std::mem::take(&mut self.annotations),
        };
        let mut packet = TracePacket {
            timestamp: Some(time_ns),
            track_event: Some(event),
            interned_data: self.new_texts.take(),
            sequence_flags: NEEDS_INCREMENTAL_STATE,
            ..TracePacket::default()
        };
        self.packet(&mut packet);
        self.annotations = packet.track_event.unwrap_or_default().debug_annotations;
        self.annotations.clear();
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        self.flush();
        self.failure.map_or_else(|| self.output.flush(), Err)
    }

    fn id(&mut self, role: Role, text: &str) -> u64 {
        let ids = &mut self.ids[role as usize];
        if let Some(number) = ids.find(text) {
            return *ids.value(number);
        }
        self.last_id += 1;
        let iid = self.last_id;
        if ids.number(text, text.len(), || (text.into(), iid)).is_none() {
            ids.clear();
        }
        let new_texts = self.new_texts.get_or_insert_default();
        let list = match role {
            Role::Category => &mut new_texts.event_categories,
            Role::Name => &mut new_texts.event_names,
            Role::AnnotationName => &mut new_texts.debug_annotation_names,
            Role::AnnotationValue => &mut new_texts.debug_annotation_string_values,
        };
        list.push(InternedString { iid, text: Some(printable(text)) });
        iid
    }

    fn packet(&mut self, packet: &mut TracePacket) {
        packet.trusted_packet_sequence_id = 1;
        // A trace is its packets, each as field 1.
        self.buffer.push(1 << 3 | 2);
        let _ = prost::Message::encode_length_delimited(packet, &mut self.buffer);
        if self.buffer.len() >= FLUSH_AT_BYTES {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if self.failure.is_none() {
            self.failure = self.output.write_all(&self.buffer).err();
        }
        self.buffer.clear();
    }
}
