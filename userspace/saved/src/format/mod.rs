//! The records of a snapshot, which our own note in a core has too. docs/snapshots.md describes
//! each field. Old files must open for ever, so fields are only added, and are then optional.

mod field;
mod launch;
mod process;
mod reader;
mod space;
mod thread;

use serde::Serialize;

pub(crate) use self::{
    field::Hex,
    process::opening_records,
    reader::Records,
    space::{MAX_RECORD_MEMORY, MappingRecord, MemoryRecord, ModuleRecord},
    thread::{MAX_FRAMES, SavedStack, ThreadRecord},
};

const FORMAT: &str = "acctrace-snapshot";
/// Rises only when a reader of the older version would misread a record.
const VERSION: u64 = 1;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Record<'a> {
    Header(process::Header),
    Process(process::ProcessRecord),
    Launch(launch::LaunchRecord<'a>),
    Module(ModuleRecord),
    Thread(ThreadRecord),
    Mapping(MappingRecord),
    Memory(MemoryRecord),
    End,
}

impl Record<'_> {
    pub(crate) fn append_to(&self, lines: &mut Vec<u8>) {
        serde_json::to_writer(&mut *lines, self).expect("every record has a JSON form");
        lines.push(b'\n');
    }
}
