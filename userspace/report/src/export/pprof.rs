//! The profile as pprof's `profile.proto`, of which these are the few messages used.

use std::io::{self, BufWriter, Write};

use flate2::{Compression, write::GzEncoder};
use prost::Message;

use super::{
    printable,
    profile::{Profile, ROOT},
};

/// Protobuf joins messages that follow one another, so a profile is written in small parts.
#[derive(Message)]
struct Part {
    #[prost(message, optional, tag = "1")]
    sample_type: Option<ValueType>,
    #[prost(message, optional, tag = "2")]
    sample: Option<Sample>,
    #[prost(message, optional, tag = "3")]
    mapping: Option<Mapping>,
    #[prost(message, optional, tag = "4")]
    location: Option<Location>,
    #[prost(message, optional, tag = "5")]
    function: Option<Function>,
    #[prost(string, optional, tag = "6")]
    string: Option<String>,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    kind: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// The leaf comes first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
}

/// It tells pprof not to look for a binary to take names from.
#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, optional, tag = "4")]
    line: Option<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint64, tag = "2")]
    line: u64,
}

/// It has no system name, which pprof would simplify until template instances look alike.
#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

pub(super) fn write(profile: &Profile, output: impl Write) -> io::Result<()> {
    let mut output = BufWriter::new(GzEncoder::new(output, Compression::fast()));
    let mut put = |part: Part| output.write_all(&part.encode_to_vec());
    for text in profile.texts.iter().map(|(text, ())| &**text).chain(["runs", "count"]) {
        put(Part { string: Some(printable(text)), ..Part::default() })?;
    }
    let kind = profile.texts.len() as u64;
    put(Part {
        sample_type: Some(ValueType { kind, unit: kind + 1 }),
        mapping: Some(Mapping { id: 1, has_functions: true }),
        ..Part::default()
    })?;
    for (id, (frame, ())) in (1..).zip(profile.frames.iter()) {
        let line = Some(Line { function: id, line: frame.line.into() });
        put(Part {
            location: Some(Location { id, mapping: 1, line }),
            function: Some(Function { id, name: frame.name.into(), file: frame.file.into() }),
            ..Part::default()
        })?;
    }
    for (leaf, &runs) in profile.nodes.iter().filter(|(_, runs)| **runs > 0) {
        let path = std::iter::successors(Some(leaf), |node| {
            (node.parent != ROOT).then(|| profile.nodes.key(node.parent as usize))
        });
        let locations = path.map(|node| u64::from(node.frame) + 1).collect();
        put(Part { sample: Some(Sample { locations, values: vec![runs] }), ..Part::default() })?;
    }
    output.into_inner()?.finish()?.flush()
}
