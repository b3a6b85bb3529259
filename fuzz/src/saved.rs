//! Host cores, snapshots, and the programs that they name.

use std::fs;

use acctrace_debugger::commands::Session;
use acctrace_helper::Host;
use acctrace_saved::{Capture, Destination, Opened, write_snapshot};
use acctrace_signature::image::number;
use acctrace_symbols::ModuleCache;

use crate::{
    Form, Target,
    properties::{ask_all, assert_inert},
    scratch,
    subject::Subject,
};

pub const HOST_CORE: Target = Target { form: Form::Binary, seeds: cores, run: read_core };
pub const SNAPSHOT: Target = Target { form: Form::Text, seeds: snapshots, run: read_saved };
pub const DEBUG_INFO: Target = Target {
    form: Form::Binary,
    seeds: || vec![Subject::C.files().program.clone()],
    run: read_program,
};

const FIRST_SNAPSHOT: &str = include_str!("../../tests/snapshots/version-1.jsonl");
const ABOUT_THE_PROCESS: [&str; 9] = [
    "info launch",
    "info threads",
    "thread apply all bt 4",
    "info registers",
    "print $ymm0",
    "info frame",
    "info sharedlibrary",
    "x/4xg $sp",
    "x/2i $pc",
];
const ABOUT_THE_PROGRAM: [&str; 8] = [
    "bt full",
    "up",
    "print *cell",
    "print per_thread",
    "ptype point",
    "info line kinds",
    "info line plain.c:99",
    "info symbol $pc",
];

const PT_LOAD: u64 = 1;
const PT_NOTE: u64 = 4;
const HEADER_BYTES: usize = 64;
const SEGMENT_BYTES: usize = 56;
const KEPT_OF_SEGMENT: usize = 1024;
const KEPT_OF_STACK: usize = 6 << 10;
const STACKS: u64 = 0x7fff_fff0_0000;

fn note(owner: &str, kind: u32, contents: &[u8]) -> Vec<u8> {
    let sizes = [owner.len() as u32 + 1, contents.len() as u32, kind].map(u32::to_le_bytes);
    let mut note = [sizes.as_flattened(), owner.as_bytes(), b"\0"].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note.extend(contents);
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// gdb's core with more notes, and so little memory that changes hit what is parsed.
fn slim_core(more_notes: &[u8]) -> Vec<u8> {
    let whole = &Subject::C.files().core;
    let field = |at: usize, width| number(whole, at, width).unwrap();
    let (table, count) = (field(32, 8) as usize, field(56, 2) as usize);
    let mut core = [&whole[..HEADER_BYTES], &whole[table..][..count * SEGMENT_BYTES]].concat();
    core[32..48].copy_from_slice(&(HEADER_BYTES as u128).to_le_bytes());
    core[60..64].fill(0);
    for index in 0..count {
        let at = table + index * SEGMENT_BYTES;
        let (address, size) = (field(at + 16, 8), field(at + 32, 8) as usize);
        let contents = &whole[field(at + 8, 8) as usize..][..size];
        let (skipped, kept) = match field(at, 4) {
            PT_NOTE => (0, [contents, more_notes].concat()),
            PT_LOAD if (STACKS..1 << 47).contains(&address) => {
                (size - KEPT_OF_STACK, contents[size - KEPT_OF_STACK..].into())
            }
            _ => (0, contents[..size.min(KEPT_OF_SEGMENT)].into()),
        };
        let (skipped, header) = (skipped as u64, HEADER_BYTES + index * SEGMENT_BYTES);
        let extent = field(at + 40, 8) - skipped;
        let fields = [core.len() as u64, address + skipped, 0, kept.len() as u64, extent];
        core[header + 8..][..40].copy_from_slice(fields.map(u64::to_le_bytes).as_flattened());
        core.extend(kept);
    }
    core
}

/// Plain, with acctrace's note, and with an AMDGPU note of one agent and one queue.
fn cores() -> Vec<Vec<u8>> {
    let is_kept = |line: &&str| !line.contains(r#""type":"m"#);
    let snapshot = String::from_utf8(own_snapshot()).unwrap();
    let records = String::from_iter(snapshot.split_inclusive('\n').filter(is_kept));
    let amd = [1_u32, 0, 0, 0, 8, 0, 1, 8, 1, 8, 0, 0, 0, 0, 0, 0].map(u32::to_le_bytes);
    let ours = note("ACCTRACE", 0x4143_4354, records.as_bytes());
    [Vec::new(), ours, note("AMDGPU", 33, amd.as_flattened())].map(|it| slim_core(&it)).into()
}

fn read_core(input: &[u8]) -> bool {
    let is_opened = read_saved(input);
    let path = scratch::path("input").display().to_string();
    let starts =
        (1..4).filter_map(|index| number(input, HEADER_BYTES + index * SEGMENT_BYTES + 16, 8));
    let addresses = Vec::from_iter(starts.chain([0, u64::MAX - 3]));
    let _ = acctrace_hip::helper::fuzzing::read_core(&path, Host::gone().unwrap(), &addresses);
    is_opened
}

fn own_snapshot() -> Vec<u8> {
    let Opened { machine, about, .. } = Subject::C.open();
    let capture = Capture::take(&*machine, &[about.tid], &Default::default()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let destination = Destination::prepare(&folder.path().join("snapshot")).unwrap();
    fs::read(write_snapshot(&capture, &about, destination).unwrap().path).unwrap()
}

fn snapshots() -> Vec<Vec<u8>> {
    let lines = Vec::from_iter(FIRST_SNAPSHOT.lines());
    let short = [&lines[..4], &lines[11..15], &lines[lines.len() - 2..]].concat().join("\n");
    vec![own_snapshot(), short.into(), FIRST_SNAPSHOT.into()]
}

fn read_saved(input: &[u8]) -> bool {
    let Some(opened) = Subject::C.open_file(&scratch::file("input", input)) else { return false };
    opened.warnings.iter().for_each(assert_inert);
    assert!(opened.machine.threads().iter().any(|thread| thread.tid == opened.about.tid));
    for mapping in opened.machine.space().mappings().iter().take(16) {
        let _ = opened.machine.read_memory(mapping.range.end.wrapping_sub(8), &mut [0; 64]);
    }
    ask_all(&mut Session::saved(opened), &ABOUT_THE_PROCESS);
    true
}

/// ELF, call frames, DWARF, types and locations, as the program of a sound core.
fn read_program(input: &[u8]) -> bool {
    let mut options = Subject::C.options();
    options.program = Some(scratch::file("input", input));
    let opened = acctrace_saved::open(&scratch::path("C.core"), &options, &ModuleCache::default());
    opened.is_ok_and(|it| {
        ask_all(&mut Session::saved(it), &ABOUT_THE_PROGRAM) == ABOUT_THE_PROGRAM.len()
    })
}
