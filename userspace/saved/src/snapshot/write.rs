//! Names a capture's frames, and writes it all as a snapshot.

use std::{collections::HashMap, ops::Range, path::Path};

use acctrace_symbols::{AddressSpace, Machine as _, Mapping};

use crate::{
    About, Capture, Destination, SavedError, Written,
    format::{
        MAX_FRAMES, MAX_RECORD_MEMORY, MappingRecord, MemoryRecord, ModuleRecord, Record,
        ThreadRecord, opening_records,
    },
    library::Headers,
};

const BUFFER_BYTES: usize = 256 << 10;

/// Reads debug information and waits for the disk, so let the process run on first.
pub fn write_snapshot(
    capture: &Capture,
    about: &About,
    destination: Destination,
) -> Result<Written, SavedError> {
    let space = capture.space();
    let (modules, ids) = modules(space);
    let threads = capture.threads.all().iter().map(|saved| {
        ThreadRecord::new(saved).with_stack(capture.stack(saved.thread.tid, MAX_FRAMES))
    });
    let mappings = (space.mappings().iter())
        .map(|mapping| MappingRecord::new(mapping, ids.get(&file_of(mapping)).copied()));
    let memory = capture.pages.runs().flat_map(|(start, bytes)| {
        (bytes.chunks(MAX_RECORD_MEMORY).enumerate()).map(move |(index, part)| {
            MemoryRecord::new(start + (index * MAX_RECORD_MEMORY) as u64, part)
        })
    });
    // What matters most comes first, and so survives truncation.
    let records = (opening_records(about).chain(modules.into_iter().map(Record::Module)))
        .chain(threads.map(Record::Thread))
        .chain(mappings.map(Record::Mapping))
        .chain(memory.map(Record::Memory))
        .chain([Record::End]);
    let (mut lines, mut length) = (Vec::new(), 0);
    for record in records {
        record.append_to(&mut lines);
        if lines.len() >= BUFFER_BYTES || matches!(record, Record::End) {
            destination.write_at(length, &lines)?;
            length += lines.len() as u64;
            lines.clear();
        }
    }
    destination.finish(length, capture.threads.all().len())?.commit()
}

type MappedFile<'a> = (u64, &'a Path);

fn file_of(mapping: &Mapping) -> MappedFile<'_> {
    (mapping.inode, &mapping.path)
}

/// The files that have code, and their ids.
fn modules(space: &AddressSpace) -> (Vec<ModuleRecord>, HashMap<MappedFile<'_>, u64>) {
    let of_files = || space.mappings().iter().filter(|mapping| mapping.inode != 0);
    let mut spans = HashMap::<_, Range<u64>>::new();
    for mapping in of_files() {
        spans.entry(file_of(mapping)).or_insert(mapping.range.clone()).end = mapping.range.end;
    }
    let (mut records, mut ids) = (Vec::new(), HashMap::new());
    for code in of_files().filter(|mapping| mapping.executable) {
        let Some(span) = spans.remove(&file_of(code)) else { continue };
        let module = space.module_at(code.range.start);
        let headers = module.and_then(|module| Headers::of_bytes(module.elf().bytes()));
        let id = records.len() as u64 + 1;
        records.push(ModuleRecord::new(id, &code.path, span, headers));
        ids.insert(file_of(code), id);
    }
    (records, ids)
}
